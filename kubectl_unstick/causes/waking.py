"""A controller that has failed backs off, for up to many minutes. An annotation wakes it."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.causes.case import Case
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import OUR_NAME, Object
from kubectl_unstick.model.steps import Action, Step, step_on
from kubectl_unstick.model.times import format_time
from kubectl_unstick.model.writes import Change, Edit

_WOKEN = f"{OUR_NAME}/woken"


def wake(case: Case, obj: Object) -> Step:
    stamp = f"{format_time(case.view.now)} #{len(case.past.applied) + 1}"
    if obj.annotations:
        change = Change.of(obj, ("metadata", "annotations", _WOKEN), stamp)
    else:
        change = Change.of(obj, ("metadata", "annotations"), {_WOKEN: stamp})
    return step_on(obj, Action.WAKE, "wake its controller", Edit((change,)), "adds an annotation")


def just_exempted(case: Case) -> bool:
    return case.past.last(Action.EXEMPT) > case.past.last(Action.WAKE)


def after_exemption(case: Case, plan: Plan) -> Plan:
    """Wakes the controllers whose removal of a finalizer a webhook may have refused."""

    def change(finding: Finding) -> Finding:
        removals = (step for step in finding.expects if step.action is Action.REMOVE_FINALIZERS)
        held = next((step.seen for step in removals if step.seen and step.seen.deleting), None)
        if held is None or finding.state is not State.WAITING or finding.children:
            return finding
        return replace(finding, steps=[*finding.steps, wake(case, held)])

    return plan.changed(change) if just_exempted(case) else plan
