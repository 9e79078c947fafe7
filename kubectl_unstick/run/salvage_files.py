"""The files in which `ns --rescue` keeps a namespace. docs/rescue.md describes them."""

from __future__ import annotations

import json
from pathlib import Path

from kubectl_unstick.model import go_yaml
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.history import PastRun
from kubectl_unstick.model.salvage import Part, Salvage
from kubectl_unstick.model.yaml_text import as_yaml
from kubectl_unstick.run.journal import Journal

# Written last, so that a folder with it is whole.
_INDEX = "index.json"


async def save(journal: Journal, name: str, salvage: Salvage, *, secrets: bool) -> None:
    if journal.folder is None:
        return
    parts = (part for part in Part if salvage.of(part) and (secrets or part is not Part.SECRETS))
    files = {part.value: "---\n".join(map(as_yaml, salvage.of(part))) for part in parts}
    index = {
        "namespaceUid": salvage.uid,
        "files": list(files),
        "secrets": salvage.secrets,
        "lost": salvage.lost,
        "doubtful": salvage.doubtful,
    }
    await journal.attach(_folder(name), files)
    await journal.attach(_folder(name), {_INDEX: json.dumps(index)})
    salvage.folder = str(journal.folder / _folder(name))


def load(runs: list[PastRun], name: str, uid: str) -> Salvage | None:
    """From the runs that were cut off, newest first. With `uid`, only of that very namespace."""
    salvage = None
    for run in runs:
        folder = run.folder / _folder(name)
        try:
            index = json.loads((folder / _INDEX).read_bytes())
        except (FileNotFoundError, ValueError):
            # It was cut off before it had saved.
            continue
        if (salvage or uid) and index["namespaceUid"] != (salvage.uid if salvage else uid):
            continue
        salvage = salvage or Salvage(
            index["namespaceUid"], {}, index["secrets"], index["lost"], index["doubtful"]
        )
        salvage.earlier_run = run.id
        for file in index["files"]:
            _read(folder / file, salvage)
    return salvage


def _folder(name: str) -> Path:
    return Path("rescued", name)


def _read(path: Path, salvage: Salvage) -> None:
    try:
        for manifest in filter(None, go_yaml.load_all(path.read_text(encoding="utf-8-sig"))):
            salvage.add(Part(path.name), manifest)
    except FileNotFoundError:
        # Secrets are the first thing that somebody would remove, and we name those that we lack.
        if path.name != Part.SECRETS.value:
            raise UnstickError(f"{path} is missing; the rescue needs it") from None
    except (OSError, ValueError, LookupError, TypeError, go_yaml.InvalidYamlError) as error:
        raise UnstickError(f"cannot read {path}, which the rescue needs: {error}") from None
