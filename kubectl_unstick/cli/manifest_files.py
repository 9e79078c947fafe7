"""Finds and reads what -f, -R and -k name."""

from __future__ import annotations

import glob
import os
import subprocess
from collections.abc import Iterator, Sequence

from kubectl_unstick.cluster.kubeconfig import find_kubectl
from kubectl_unstick.model.errors import UsageError
from kubectl_unstick.model.manifests import objects_in
from kubectl_unstick.model.options import Manifested
from kubectl_unstick.model.text import excerpt

_LARGEST = 16 * 2**20
_ENDINGS = (".json", ".yaml", ".yml")
_STDIN = "-"


def read(names: Sequence[str], kustomization: str | None, *, recursive: bool) -> list[Manifested]:
    if names and kustomization is not None:
        raise UsageError("-f and -k cannot go together")
    contents = _files(names, recursive) if names else _kustomized(kustomization or "")
    if sum(map(len, contents.values())) > _LARGEST:
        raise UsageError("the manifests may have at most 16 MiB in all")
    found = [each for file, content in contents.items() for each in objects_in(file, content)]
    if not found:
        raise UsageError(f"there is no object in {', '.join(names) or kustomization}")
    return found


def _files(names: Sequence[str], recursive: bool) -> dict[str, bytes]:
    contents, left = {}, _LARGEST + 1
    try:
        for path in dict.fromkeys(path for name in names for path in _paths(name, recursive)):
            with open(0 if path == _STDIN else path, "rb", closefd=path != _STDIN) as file:
                content = contents["stdin" if path == _STDIN else path] = file.read(left)
            left -= len(content)
    except OSError as error:
        raise UsageError(f'cannot read "{error.filename or "stdin"}": {error.strerror}') from None
    return contents


def _paths(name: str, recursive: bool) -> Iterator[str]:
    if name.startswith(("http://", "https://")):
        raise UsageError("-f takes no URL; download it, or pipe it into -f -")
    expanded = os.path.expanduser(name)
    exists = name == _STDIN or os.path.lexists(expanded)
    for path in [expanded] if exists else sorted(glob.glob(expanded)) or [expanded]:
        yield from _in_folder(path, recursive) if name != _STDIN and os.path.isdir(path) else [path]


def _in_folder(folder: str, recursive: bool) -> Iterator[str]:
    for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
        if entry.is_dir(follow_symlinks=False):
            yield from _in_folder(entry.path, recursive) if recursive else ()
        elif entry.name.endswith(_ENDINGS):
            yield entry.path


def _kustomized(folder: str) -> dict[str, bytes]:
    if not os.path.isdir(path := os.path.expanduser(folder)):
        raise UsageError(f'-k needs a folder, and "{folder}" is none')
    command = [find_kubectl(), "kustomize", os.path.abspath(path)]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    if done.returncode:
        said = excerpt(done.stderr.decode(errors="replace")).removeprefix("error: ")
        raise UsageError(f"kubectl kustomize {folder}: {said}")
    return {f"the output of kubectl kustomize {folder}": done.stdout}
