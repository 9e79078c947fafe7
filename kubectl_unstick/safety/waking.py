"""A controller that has failed backs off, for up to many minutes. An annotation wakes it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.times import format_time
from kubectl_unstick.model.writes import Change, Edit

_WOKEN = f"{OUR_NAME}/woken"


def wake(context: CheckContext, obj: Object) -> Step:
    stamp = f"{format_time(context.view.now)} #{len(context.progress.applied) + 1}"
    if obj.annotations:
        change = Change.of(obj, ("metadata", "annotations", _WOKEN), stamp)
    else:
        change = Change.of(obj, ("metadata", "annotations"), {_WOKEN: stamp})
    return step_on(obj, Action.WAKE, "wake its controller", Edit((change,)), "adds an annotation")


def wake_command(context: CheckContext, ref: Ref) -> str:
    """The same, for the user to run."""
    stamp = f"{_WOKEN}={format_time(context.view.now)}"
    return context.commands.kubectl("annotate", *ref.words, "--overwrite", stamp)


def just_exempted(context: CheckContext) -> bool:
    return context.progress.last(Action.EXEMPT) > context.progress.last(Action.WAKE)


def after_exemption(context: CheckContext, plan: Plan) -> Plan:
    """Wakes the controllers whose removal of a finalizer a webhook may have refused."""

    def change(finding: Finding) -> Finding:
        removals = (step for step in finding.expects if step.action is Action.REMOVE_FINALIZERS)
        held = next((step.seen for step in removals if step.seen and step.seen.deleting), None)
        if held is None or finding.state is not State.WAITING or finding.children:
            return finding
        return replace(finding, steps=[*finding.steps, wake(context, held)])

    return plan.changed(change) if just_exempted(context) else plan
