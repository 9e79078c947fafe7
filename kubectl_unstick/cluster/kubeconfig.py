"""Asks kubectl which cluster, user and namespace it would use."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.text import excerpt, suggestion, without_password

_SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
# A kuberc can change the default of any flag that we do not give.
_VIEW_FLAGS = (
    *("--output=json", "--minify=false", "--flatten=false", "--raw=false", "--merge=true"),
    "--kubeconfig=",
)


class Endpoint(NamedTuple):
    kubectl: str
    flags: tuple[str, ...]
    context: str
    server: str
    namespace: str
    # As the kubeconfig names it.
    user: str
    # The `exec` section of that user: a program that kubectl runs to log in.
    login_plugin: Json | None

    @property
    def has_path(self) -> bool:
        url = self.server if "://" in self.server else f"//{self.server}"
        return bool(urlsplit(url).path.strip("/"))

    @property
    def login_may_prompt(self) -> bool:
        return self.login_plugin is not None and self.login_plugin.get("interactiveMode") != "Never"


def read(connection: Sequence[tuple[str, str]]) -> Json:
    """The merged kubeconfig, without its secrets."""
    files = [f"--{flag}={value}" for flag, value in connection if flag in ("kubeconfig", "kuberc")]
    command = [find_kubectl(), "config", "view", *_VIEW_FLAGS, *files]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=False)
    try:
        config: Json = json.loads(done.stdout)
    except ValueError:
        said = excerpt(done.stderr.decode(errors="replace")).removeprefix("error: ")
        raise UnstickError(f"kubectl cannot read the kubeconfig: {said}") from None
    return config


def contexts(config: Json) -> list[str]:
    return list(_entries(config, "context"))


def resolve(
    connection: Sequence[tuple[str, str]], namespace: str, config: Json | None = None
) -> Endpoint:
    """Pass the `config` that `read` gave, to resolve many contexts with one call of kubectl."""
    given = dict(connection)
    config = config or read(connection)
    name = given.get("context") or config.get("current-context", "")
    context = _entry(config, "context", name)
    _entry(config, "user", given.get("user", ""))
    user = given.get("user") or context.get("user", "")
    cluster_name = given.get("cluster") or ("" if "server" in given else context.get("cluster", ""))
    server = given.get("server") or _entry(config, "cluster", cluster_name).get("server")
    namespace = namespace or context.get("namespace", "")
    if not server:
        server = _own_cluster()
        namespace = namespace or os.environ.get("POD_NAMESPACE", "")
        namespace = namespace or (_SERVICE_ACCOUNT / "namespace").read_text().strip()
    # Pinned, so that `kubectl config use-context` in another shell cannot move a restarted proxy.
    pinned = [*connection, ("context", name)] if name else connection
    return Endpoint(
        kubectl=find_kubectl(),
        flags=tuple(f"--{flag}={value}" for flag, value in pinned),
        context=name,
        server=without_password(server),
        namespace=namespace or "default",
        user=user,
        login_plugin=(_entries(config, "user").get(user) or {}).get("exec"),
    )


def find_kubectl() -> str:
    found = shutil.which(os.environ.get("KUBECTL_PATH") or "kubectl") or shutil.which("kubectl")
    if not found:
        raise UnstickError("kubectl is not on PATH; install it, or name it in KUBECTL_PATH")
    return found


def _entries(config: Json, section: str) -> dict[str, Json]:
    return {each["name"]: each[section] for each in config.get(f"{section}s") or []}


def _entry(config: Json, section: str, name: str) -> Json:
    entries = _entries(config, section)
    if name and name not in entries:
        hint = suggestion(name, entries) or f"; see kubectl config get-{section}s"
        raise UnstickError(f'the kubeconfig has no {section} "{name}"{hint}')
    return entries.get(name) or {}


def _own_cluster() -> str:
    """Inside a pod kubectl uses the service account. Elsewhere it would dial localhost:8080."""
    host = os.environ.get("KUBERNETES_SERVICE_HOST")
    port = os.environ.get("KUBERNETES_SERVICE_PORT")
    if not (host and port and (_SERVICE_ACCOUNT / "token").exists()):
        raise UnstickError(
            "no kubeconfig names a cluster to use; set KUBECONFIG,"
            " or pass --kubeconfig or --context"
        )
    return f"https://{host}:{port}"
