"""What must hold for every plan, tried on many that a fixed seed chooses."""

import asyncio
import re
from types import SimpleNamespace

from kubectl_unstick.model import kinds
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Consent
from kubectl_unstick.model.results import Report, Status
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.run.consent import refusal
from kubectl_unstick.run.loop import apply_round
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Result
from support.dice import subset

RELEASING = [
    Action.EXEMPT,
    Action.WAKE,
    Action.SET_CLAIM_REF,
    Action.UNBLOCK_OWNER,
    Action.SCALE_DOWN,
    Action.DELETE,
    Action.TAINT,
    Action.REOPEN,
    Action.REMOVE_FINALIZERS,
    Action.FINALIZE,
]


def random_step(dice, actions, risks=()):
    """There are few objects, so that findings and targets often share a step."""
    ref = Ref(kinds.VOLUME, "", dice.choice("abc"))
    return Step(dice.choice(actions), ref, "", risks=frozenset(risks))


def plan_of(dice, steps):
    """A plan with these steps scattered over a tree of findings."""
    ref, findings = Ref(kinds.NAMESPACE, "", "target"), []
    for step in dice.sample(steps, len(steps)):
        children = [findings.pop() for _ in range(dice.randint(0, len(findings)))]
        findings.append(
            Finding(ref, Cause.UNKNOWN, State.FIXABLE, "", "", children=children, steps=[step])
        )
    return Plan(ref, findings)


def test_plan_goes_ahead_exactly_when_every_risk_is_allowed(dice):
    for _ in range(2000):
        steps = [
            random_step(dice, RELEASING[:3], subset(dice, Risk, 0.1))
            for _ in range(dice.randint(1, 6))
        ]
        consent = Consent(yes=dice.random() < 0.8, allowed=frozenset(subset(dice, Risk, 0.7)))
        missing = {risk.value for step in steps for risk in step.risks - consent.allowed}

        said = refusal(plan_of(dice, steps), consent, will_ask=False)

        assert bool(said) == bool(missing or not consent.yes)
        assert set(re.split("[ ,]", said)) & {risk.value for risk in Risk} == missing


def test_nothing_can_release_a_volume_until_retain_has_been_applied(dice):
    client = SimpleNamespace(now=lambda: 0)
    session = SimpleNamespace(report=Report(), cluster=SimpleNamespace(client=client))
    outcomes = [Status.APPLIED] * 6 + [Status.STALE, Status.FAILED, Status.UNKNOWN]
    applied, released = set(), []

    async def play_round():
        def steps():
            retains = [random_step(dice, [Action.RETAIN]) for _ in range(dice.randint(0, 2))]
            return retains + [random_step(dice, RELEASING) for _ in range(4)]

        plans = [plan_of(dice, steps()) for _ in range(dice.randint(1, 3))]

        async def apply(stage):
            for step in (step for step in stage if step.action is not Action.RETAIN):
                needed = (each for plan in plans if step in plan.steps for each in plan.steps)
                assert {each for each in needed if each.action is Action.RETAIN} <= applied
                released.append(step)
            results = {step: Result(dice.choice(outcomes)) for step in stage}
            applied.update(step for step in stage if results[step].status is Status.APPLIED)
            return results

        applied.clear()
        targets = [Target(plan.target) for plan in plans]
        for target, plan in zip(targets, plans):
            target.plan = plan
        await apply_round(session, SimpleNamespace(apply=apply), targets)

    for _ in range(500):
        asyncio.run(play_round())
    assert released
