"""The template that makes a pod: where to correct it, and what its latest revision changed."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

from kubectl_unstick.checks.workloads import chain
from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.owners import ancestors
from kubectl_unstick.kube.pods import containers_in, is_ready
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding
from kubectl_unstick.model.kinds import (
    DAEMON_SET,
    DEPLOYMENT,
    JOB,
    NODE,
    POD,
    REPLICA_SET,
    STATEFUL_SET,
    Kind,
)
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.text import Advice, prefixed, some

_CONTROLLER_REVISION = Kind("apps", "v1", "ControllerRevision", "controllerrevisions")
_REVISION = "deployment.kubernetes.io/revision"
_HASH = "controller-revision-hash"
_OF_THE_TEMPLATE = (
    Cause.CONTAINER_FAILING,
    Cause.POD_STALLED,
    Cause.UNSCHEDULABLE,
    Cause.UNEXPLAINED,
)


async def advice(context: CheckContext, obj: Object, cure: str) -> list[str]:
    """The cure, aimed at the top of the object's owners, since a change further down is undone."""
    if "{template}" not in cure:
        return [cure] if cure else []
    with only_for_detail():
        above = await ancestors(context.view, obj) if chain.in_detail(context) else []
    top = obj
    for each in above:
        top = each if each.uid == top.controller.get("uid") and each.kind != NODE else top
    if top.controller and top.controller.get("kind") != NODE.name:
        # We have not read what is above it.
        return [cure.replace("{template}", f"the template that makes {top.ref}")]
    if release := top.annotations.get("meta.helm.sh/release-name"):
        return [cure.replace("{template}", f"{top.ref} (Helm release {release})")]
    if top.kind in (POD, JOB):
        # Neither can be edited.
        return [cure.replace("{template}", f"the manifest of {top.ref}")]
    edit = context.commands.kubectl("edit", *top.ref.words)
    return [Advice(cure.replace("{template}", str(top.ref)), edit)]


async def with_undo(
    context: CheckContext, workload: Object, pods: Sequence[Object], findings: list[Finding]
) -> list[Finding]:
    """If the pods that fail are all of the new revision, and an older one still serves."""
    refs = {each.ref for each in findings if each.cause in _OF_THE_TEMPLATE}
    failing = [pod for pod in pods if pod.ref in refs]
    # kubectl refuses to undo a paused rollout.
    if not (failing and chain.in_detail(context)) or workload.get("spec.paused"):
        return findings
    with only_for_detail():
        serving = await _serving_revision(context, workload, failing)
    changed = list(_changes(serving[1], workload.get("spec.template"))) if serving else []
    if not (serving and changed):
        return findings
    news = f"only the new revision fails. It changed {some(changed, 3)}"
    # One who asks about the release is offered `helm rollback`, which keeps its records true.
    if not context.is_target and "meta.helm.sh/release-name" in workload.annotations:
        return [_led_by(news, each) if each.ref in refs else each for each in findings]
    undo = Advice(
        f"{news}. To go back",
        context.commands.kubectl(
            "rollout", "undo", *workload.ref.words, f"--to-revision={serving[0]}"
        ),
    )
    return [
        replace(each, advice=[undo, *each.advice]) if each.ref in refs else each
        for each in findings
    ]


def _led_by(news: str, finding: Finding) -> Finding:
    """The answer shows only the first advice."""
    first = prefixed(f"{news}; ", finding.advice[0]) if finding.advice else news
    return replace(finding, advice=[first, *finding.advice[1:]])


async def _serving_revision(
    context: CheckContext, workload: Object, failing: Sequence[Object]
) -> tuple[int, Json] | None:
    """Its number and its template."""
    if workload.kind == DEPLOYMENT:
        listed = await context.view.objects(REPLICA_SET, workload.namespace) or []
        owned = sorted(
            (it for it in listed if it.controller.get("uid") == workload.uid), key=_number
        )
        old = [each for each in owned[:-1] if each.get("status.readyReplicas")]
        if old and all(pod.controller.get("uid") == owned[-1].uid for pod in failing):
            return _number(old[-1]), old[-1].get("spec.template", {})
    elif workload.kind == STATEFUL_SET and workload.get("status.readyReplicas"):
        current, new = (workload.get(f"status.{name}Revision") for name in ("current", "update"))
        if current != new and {it.labels.get(_HASH) for it in failing} == {new}:
            return await _stored(context, workload, current)
    elif workload.kind == DAEMON_SET:
        # Its status names no revision, so its pods must.
        def pick(pod: Object) -> Object | None:
            return pod if pod.controller.get("uid") == workload.uid and is_ready(pod) else None

        serving = await context.view.pick(POD, pick, workload.namespace) or []
        hashes = {pod.labels.get(_HASH) for pod in serving if pod not in failing}
        if len(hashes) == 1 and hashes.isdisjoint(pod.labels.get(_HASH) for pod in failing):
            return await _stored(context, workload, f"{workload.name}-{hashes.pop()}")
    return None


async def _stored(context: CheckContext, workload: Object, name: str) -> tuple[int, Json] | None:
    found = await context.view.get(Ref(_CONTROLLER_REVISION, workload.namespace, name))
    return (found.get("revision"), found.get("data.spec.template", {})) if found else None


def _number(replica_set: Object) -> int:
    text = replica_set.annotations.get(_REVISION, "")
    return int(text) if text.isdecimal() else 0


def _changes(old: Json, new: Json) -> Iterator[str]:
    """Only an image is quoted: env, commands and arguments may hold secrets."""
    before, after = old.get("spec", {}), new.get("spec", {})
    were, are = (_by_name(containers_in(spec)) for spec in (before, after))
    for name in _differing(were, are):
        if not (name in were and name in are):
            yield f"container {name} ({'added' if name in are else 'removed'})"
            continue
        was, now, of = were[name], are[name], f" of {name}" if len(are) > 1 else ""
        for field in _differing(was, now):
            if field == "image":
                yield f"image{of} (was {was.get(field)})"
            elif field == "env":
                names = _differing(*(_by_name(each.get(field) or []) for each in (was, now)))
                yield f"env {some(names, 3)}{of}"
            else:
                yield f"{field}{of}"
    yield from (each for each in _differing(before, after) if not each.endswith("ontainers"))
    marks = [each.get("metadata", {}).get("annotations") or {} for each in (old, new)]
    yield from (f"annotation {name}" for name in _differing(*marks))


def _by_name(listed: Sequence[Json]) -> Json:
    return {each["name"]: each for each in listed}


def _differing(old: Json, new: Json) -> list[str]:
    return [key for key in {**old, **new} if old.get(key) != new.get(key)]
