"""A Terminating namespace: free its content, then its own finalizers, once it is proved empty."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.checks import apis, finalizers
from kubectl_unstick.checks.dependents import deletions
from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.inventory import inventory
from kubectl_unstick.kube.crds import stored_in
from kubectl_unstick.kube.events import conditions, events_in
from kubectl_unstick.kube.owners import FOREGROUND, foreign_finalizers
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, held_by_finalizer, walk
from kubectl_unstick.model.kinds import CLAIM, METRICS_GROUPS
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.text import count, some
from kubectl_unstick.model.writes import Change, Edit, Finalize
from kubectl_unstick.safety import waking

OWN_FINALIZER = "kubernetes"
# As the namespace controller lists one. We will have to look for its controller.
_FOREIGN_FINALIZER = re.compile(r"[:,] (?!\S*kubernetes\.io/)\S+[./]\S+ in \d+ resource")


def finalization(namespace: Object, names: Sequence[str]) -> Step:
    write = Finalize(tuple(namespace.get("spec.finalizers", [])), tuple(names))
    return step_on(namespace, Action.FINALIZE, f"finalize: remove {', '.join(names)}", write)


async def follow_content(context: CheckContext, content: Sweep) -> list[Finding]:
    # Objects that wait for others come first, so that those appear beneath them.
    first = sorted(
        content.objects, key=lambda obj: not (FOREGROUND in obj.finalizers or obj.kind == CLAIM)
    )
    held = finalizers.with_few_failures(await context.follow_deletions(first))
    return await apis.failed_conversions(context, content) + held


async def explain(context: CheckContext, namespace: Object) -> list[Finding]:
    remaining = namespace.condition("NamespaceFinalizersRemaining").get("message", "")
    if not context.earlier and _FOREIGN_FINALIZER.search(remaining):
        context.view.read_ahead(inventory)
        context.view.read_ahead(events_in, namespace.name)
    content = await stored_in(context.view, namespace.name)
    listed = namespace.get("spec.finalizers", [])
    children = await follow_content(context, content)
    children += apis.corruptions(namespace.ref, content)
    dead = await apis.dead_apis(context, content) if OWN_FINALIZER in listed or content.gaps else []
    own = await _own_finalizers(context, namespace, content)
    # An empty namespace whose `kubernetes` finalizer has gone waits only for its own finalizers.
    if not (content.objects or children or dead or OWN_FINALIZER in listed):
        return own
    complaints = [] if children or dead else _complaints(namespace)
    failures = [line for line in complaints if "Failure=True: " in line]
    finding = Finding(
        namespace.ref,
        Cause.NAMESPACE_CONTENT if content.objects else Cause.NAMESPACE_CONTROLLER,
        State.WAITING,
        count(len(content.objects), "object") if content.objects else "the namespace controller",
        "; ".join([*failures[:1], _summary(content)]),
        namespace.deleted_at,
        complaints,
        children=[*dead, *children],
    )
    if not namespace.deleting:
        return [finding, *own]
    if not listed:
        # With no spec.finalizers left, the controller no longer deletes anything.
        steps = [
            replace(each, consequence="it was being deleted") for each in deletions(content.objects)
        ]
        return [replace(finding, steps=steps), *own]
    expects = [*deletions(content.objects), *_controller_writes(namespace)]
    return [replace(finding, expects=expects, steps=_wake(context, namespace, finding, own)), *own]


def _summary(content: Sweep) -> str:
    if content.objects:
        return f"it still holds {some(sorted({obj.kind.plural for obj in content.objects}))}"
    return (
        "nothing is left that we can read"
        if content.gaps
        else "it is empty; its controller has yet to finish"
    )


def _complaints(namespace: Object) -> list[str]:
    return [line for line in conditions(namespace) if "=True: " in line]


async def _own_finalizers(
    context: CheckContext, namespace: Object, content: Sweep
) -> list[Finding]:
    listed = namespace.get("spec.finalizers", [])
    until_empty = "the namespace is empty" if content.objects else ""
    until_proved = until_empty or ("every kind has been read" if content.gaps else "")
    foreign = [name for name in listed if name != OWN_FINALIZER]
    findings = await finalizers.explain(context, namespace, foreign, until_proved, finalization)
    dead_metrics = any(group in METRICS_GROUPS for group, _ in content.dead_apis)
    if OWN_FINALIZER in listed and dead_metrics:
        findings.append(
            _past_metrics(namespace, until_proved or ("the others have gone" if foreign else ""))
        )
    names = foreign_finalizers(namespace)
    # While spec.finalizers has an entry, a patch cannot make the namespace vanish.
    findings += await finalizers.explain(
        context, namespace, names, until_empty if listed else until_proved
    )
    must_prove = any(step.waits_for == until_proved for each in findings for step in each.steps)
    forbidden = [
        kind.resource for kind, error in content.failed.items() if error.code in (403, 404)
    ]
    if must_prove and forbidden and not content.objects:
        detail = f"it cannot be proved empty: could not read {some(forbidden)}"
        advice = ["every kind must serve a version, and you must be allowed to list it"]
        findings.append(
            Finding(namespace.ref, Cause.UNREAD, State.LEFT, "unread kinds", detail, advice=advice)
        )
    return findings


def _past_metrics(namespace: Object, waits_for: str) -> Finding:
    step = replace(finalization(namespace, [OWN_FINALIZER]), consequence="nothing is left behind")
    return held_by_finalizer(
        namespace,
        OWN_FINALIZER,
        Cause.NAMESPACE_CONTROLLER,
        State.FIXABLE,
        "its controller cannot finish while a metrics API is down",
        steps=[step.after(waits_for)],
    )


def _controller_writes(namespace: Object) -> list[Step]:
    status = Edit((Change.guard(namespace, "status", "phase"),), "status")
    return [
        step_on(namespace, Action.FINALIZE, "update its status", status),
        finalization(namespace, [OWN_FINALIZER]),
    ]


def _wake(
    context: CheckContext, namespace: Object, content: Finding, own: list[Finding]
) -> list[Step]:
    """Its controller may sleep for 5 minutes. An annotation wakes it; a second DELETE does not."""
    below = [finding for _, finding in walk(content.children)]
    acting = any(step.ready for finding in below for step in finding.steps)
    awaited = any(each.grace_ends or (each.since and each.state is State.WAITING) for each in below)
    finishing = any(
        step.action is Action.FINALIZE and step.ready for each in own for step in each.steps
    )
    return [] if finishing or (awaited and not acting) else [waking.wake(context, namespace)]
