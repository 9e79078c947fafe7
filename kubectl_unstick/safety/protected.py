"""A team's `never`: a plan that would remove such a finalizer writes nothing at all."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.config import Config
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.writes import Edit, Finalize


def enforce_never(config: Config, plan: Plan) -> Plan:
    """It reads the writes themselves, so it covers every command and every check."""
    if not config.finalizers:
        return plan
    protected = {
        (step.ref, name): _protected(config, step.ref, name)
        for step in plan.steps
        for name in _removed_by(step)
        if config.rule_for(name).never
    }
    if not protected:
        return plan

    def block(finding: Finding) -> Finding:
        blocked = protected.pop((finding.ref, finding.finalizer), None)
        if blocked is None:
            return finding
        return replace(
            blocked,
            since=finding.since,
            evidence=[finding.detail, *finding.evidence],
            advice=list(dict.fromkeys([*blocked.advice, *finding.advice])),
            children=finding.children,
        )

    plan = plan.changed(block)
    return plan.plus(list(protected.values())).without_steps()


def _removed_by(step: Step) -> list[str]:
    if isinstance(step.write, Finalize):
        return list(step.write.remove)
    return [
        name
        for change in (step.write.changes if isinstance(step.write, Edit) else ())
        if change.path == ("metadata", "finalizers")
        for name in change.before or []
        if name not in (change.after or [])
    ]


def _protected(config: Config, ref: Ref, name: str) -> Finding:
    return Finding(
        ref,
        Cause.FINALIZER_PROTECTED,
        State.BLOCKED,
        f"finalizer {name}",
        "your team's rule says never to remove it",
        advice=[*config.rule_for(name).advice, f"the rule is in {config.path}"],
        finalizer=name,
    )
