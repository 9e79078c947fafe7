"""A controller that has failed backs off, for up to many minutes. An annotation wakes it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import NAMESPACE
from kubectl_unstick.model.objects import OUR_NAME, Object, Ref
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.times import format_time
from kubectl_unstick.model.writes import Change, Edit

_WOKEN = f"{OUR_NAME}/woken"


def wake(context: CheckContext, obj: Object) -> Step:
    stamp = f"{format_time(context.view.now)} #{len(context.earlier.applied) + 1}"
    if obj.annotations:
        change = Change.of(obj, ("metadata", "annotations", _WOKEN), stamp)
    else:
        change = Change.of(obj, ("metadata", "annotations"), {_WOKEN: stamp})
    return step_on(obj, Action.WAKE, "wake its controller", Edit((change,)), "adds an annotation")


def wake_command(context: CheckContext, ref: Ref) -> str:
    """The same, for the user to run."""
    stamp = f"{_WOKEN}={format_time(context.view.now)}"
    return context.commands.kubectl("annotate", *ref.words, "--overwrite", stamp)


def with_due_wakes(context: CheckContext, plan: Plan) -> Plan:
    """A check may always ask for a wake-up. This keeps those that would add something."""
    earlier, last = context.earlier, context.earlier.last(Action.WAKE)
    if earlier.last(Action.EXEMPT) > last:
        return plan.changed(lambda finding: _after_exemption(context, finding))
    if not last:
        return plan

    def is_due(step: Step) -> bool:
        # The namespace controller acts 5s after a change. Any other may have been woken just
        # before its exemption took effect.
        pause = 6 * len(earlier.of(Action.WAKE)) if step.ref.kind == NAMESPACE else 3
        return context.view.now >= last + pause

    return plan.changed(
        lambda each: replace(each, steps=[it for it in each.steps if not it.optional or is_due(it)])
    )


def _after_exemption(context: CheckContext, finding: Finding) -> Finding:
    """Wakes a controller whose removal of a finalizer a webhook may have refused."""
    removals = (step for step in finding.expects if step.action is Action.REMOVE_FINALIZERS)
    held = next((step.seen for step in removals if step.seen and step.seen.deleting), None)
    if held is None or finding.state is not State.WAITING or finding.children:
        return finding
    return replace(finding, steps=[*finding.steps, wake(context, held)])
