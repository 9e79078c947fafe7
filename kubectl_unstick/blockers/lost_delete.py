"""The server deletes in two writes: it marks an object, then removes it. The second can be lost."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.events import own_words, warnings
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import WORKLOADS
from kubectl_unstick.model.objects import Object
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.writes import Delete


async def explain(context: CheckContext, obj: Object) -> list[Finding]:
    if not obj.deleting or obj.finalizers or obj.get("metadata.deletionGracePeriodSeconds"):
        return []
    # The namespace controller sends its own deletes again. The garbage collector does not.
    if not context.is_target and obj.namespace and await context.is_ending(obj.namespace):
        return []
    whole = await context.view.whole(obj)
    if whole is None:
        return []
    finding = Finding(
        obj.ref,
        Cause.LOST_DELETE,
        State.WAITING,
        "a lost delete",
        "it has no finalizer and no grace period left, but the server has not removed it",
        obj.deleted_at,
        [*own_words(whole), *await warnings(context.view, obj)],
    )
    # The server may be between its two writes.
    if context.is_young(obj.deleted_at):
        return [finding]
    risks = [Risk.IN_USE] if obj.kind in WORKLOADS else []
    step = step_on(obj, Action.DELETE, "delete it again", Delete(), "it is removed", risks)
    return [replace(finding, state=State.FIXABLE, steps=[step])]
