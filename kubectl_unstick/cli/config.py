"""Finds and reads the config file."""

from __future__ import annotations

import os

from kubectl_unstick.model.config import Config
from kubectl_unstick.model.errors import UsageError

_LARGEST = 2**20


def load_config(given: str | None) -> Config:
    folder = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    default = f"{folder}/kubectl-unstick/config.yaml"
    path = os.path.expanduser(default if given is None else given)
    # A broken link is an error, because its rules may forbid what we are about to do.
    if given is None and not os.path.lexists(path):
        return Config()
    try:
        with open(path, "rb") as file:
            content = file.read(_LARGEST + 1)
    except OSError as error:
        raise UsageError(f'cannot read the config file "{path}": {error.strerror}') from None
    if len(content) > _LARGEST:
        raise UsageError(f"{path}: a config file may have at most 1 MiB")
    # Most runs have no file, and need not wait for the YAML parser to load.
    from kubectl_unstick.cli.config_format import parse_config

    return parse_config(path, content)
