"""A release that Flux manages is upgraded by Flux, so our advice must go through it."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from kubectl_unstick.checks.helm import manifests
from kubectl_unstick.checks.helm.records import Record, UnreadableRecordError
from kubectl_unstick.checks.helm.releases import Release
from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.managed_fields import FLUX_MANAGER
from kubectl_unstick.model.errors import CannotTellError, UsageError
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, Ref, dig
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.text import Advice

_API = "helm.toolkit.fluxcd.io"


class Flux(NamedTuple):
    """With no name, we could not find its HelmRelease."""

    namespace: str = ""
    name: str = ""
    suspended: bool = False

    def advice(self, commands: Commands, then: str) -> list[str]:
        told = f"Flux manages this release. {then}"
        if not self.name:
            find = _command(commands, "get", "helmreleases", "-A")
            return [told, Advice("To find its HelmRelease", find)]
        target = ("helmrelease", self.name, "-n", self.namespace)
        if self.suspended:
            resume = _command(commands, "resume", *target)
            return [told, Advice("Its HelmRelease is suspended. To let Flux go on", resume)]
        reconcile = _command(commands, "reconcile", *target, "--reset")
        return [told, Advice("To make Flux try now, even if its retries are used up", reconcile)]


def _command(commands: Commands, *words: str) -> str:
    """flux takes kubectl's connection flags."""
    return "flux" + commands.kubectl(*words).removeprefix("kubectl")


def wrote(record: Record) -> bool:
    return any(each.get("manager") == FLUX_MANAGER for each in record.obj.writers)


async def managing(view: View, release: Release) -> Flux | None:
    labelled = None
    if _API in str(release.latest.payload.get("manifest")):
        with suppress(UnreadableRecordError, CannotTellError, UsageError):
            heads = (entry.head for entry in await manifests.entries(view, release.latest))
            labelled = named_by(dig(head, ("metadata", "labels")) for head in heads)
    if not (wrote(release.latest) or labelled):
        return None
    found = await (helm_release(view, labelled) if labelled else _search(view, release))
    if found:
        return Flux(found.namespace, found.name, found.get("spec.suspend") is True)
    return (labelled or Flux()) if wrote(release.latest) else None


def named_by(label_sets: Iterable[Any]) -> Flux | None:
    """Flux labels each object with its HelmRelease, whose name may differ from the release's."""
    for labels in label_sets:
        namespace, name = (dig(labels, (f"{_API}/{key}",)) for key in ("namespace", "name"))
        if namespace and name:
            return Flux(str(namespace), str(name))
    return None


async def helm_release(view: View, flux: Flux) -> Object | None:
    kind = await _kind(view)
    return (await view.get(Ref(kind, flux.namespace, flux.name)) or None) if kind else None


def storage_namespace(helm_release: Object) -> str:
    return str(helm_release.get("spec.storageNamespace") or helm_release.namespace)


async def _kind(view: View) -> Kind | None:
    return (await view.api_resources()).find(f"{_API}/v2", "HelmRelease")


async def _search(view: View, release: Release) -> Object | None:
    async def index() -> dict[tuple[str, str], Object]:
        kind = await _kind(view)
        listed = await view.objects(kind) if kind else None
        return {(storage_namespace(obj), _release_name(obj)): obj for obj in listed or []}

    return (await view.once("helmreleases", index)).get((release.ref.namespace, release.ref.name))


def _release_name(helm_release: Object) -> str:
    default = "-".join(filter(None, (helm_release.get("spec.targetNamespace"), helm_release.name)))
    return str(helm_release.get("spec.releaseName") or default)
