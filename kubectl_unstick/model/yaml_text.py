"""YAML that kubectl reads back as the same values."""

from __future__ import annotations

import re

import yaml


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


# PyYAML leaves `1e3`, `0o7` and `y` bare, and Go reads those as numbers and booleans.
_Dumper.add_implicit_resolver(  # type: ignore[no-untyped-call]
    "tag:yaml.org,2002:float",
    re.compile(r"^(?:[-+.]?[0-9][0-9a-fA-FoOxX_.+-]*|[yYnN])$"),
    list("-+.0123456789yYnN"),
)


def as_yaml(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, width=2**30)
