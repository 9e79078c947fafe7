"""From what contrib/k9s.yaml passes on, to the words and flags that kubectl would take."""

from __future__ import annotations

import os
from collections.abc import Sequence

from kubectl_unstick.cluster import kubeconfig
from kubectl_unstick.model.errors import UsageError

# What k9s gives for a value that it does not have.
_NONE = ("", "n/a")


def target(word: str) -> str:
    """Its Helm view has no API group, so TYPE.GROUP/NAME is `helm./NAME` there."""
    return word.replace("./", "/", 1) if word.lower().startswith("helm./") else word


def connection(given: Sequence[tuple[str, str]], user: str, groups: str) -> list[tuple[str, str]]:
    """`user` is k9s's --as, or else its --user, or else the user of the context."""
    # It hands $KUBECONFIG on in the flag, which takes no list of files.
    files = os.environ.get("KUBECONFIG", "")
    flags = [each for each in given if each != ("kubeconfig", files) or os.pathsep not in files]
    if user in _NONE:
        return flags
    if groups not in _NONE:
        return [*flags, ("as", user), *(("as-group", group) for group in groups.split(","))]
    config = kubeconfig.read(flags)
    if user == kubeconfig.resolve(flags, "", config).user:
        return flags
    if any(each["name"] == user for each in config.get("users") or []):
        raise UsageError(
            f'k9s acts as "{user}", and does not tell whether by --as or by --user. Give k9s a'
            " context that has this user, or run the command in a shell"
        )
    return [*flags, ("as", user)]
