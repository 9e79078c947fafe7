"""A cluster in memory, under the real client and view, for tests that need no control plane.

    settings = world.add(objects.held("settings", "shop"), deleting=True)
    plan = world.plan(settings)
    result = world.command("why cm settings -n shop")

It only stores. No controller runs, and every dry run succeeds unless `refuse` says otherwise.
"""

import asyncio
import copy
import time
from dataclasses import replace

from kubectl_unstick.checks.registry import explain
from kubectl_unstick.cluster.client import Client
from kubectl_unstick.cluster.view import Cluster
from kubectl_unstick.context import CheckContext, Mode, Walk
from kubectl_unstick.model.findings import Standing, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands, Intent, Purpose
from kubectl_unstick.model.steps import EarlierSteps
from kubectl_unstick.planning.planner import make_plan, planner_for
from kubectl_unstick.planning.survey import survey
from support.memory_clock import ago
from support.memory_server import Server

__all__ = ["Memory", "ago"]


def causes(plan):
    return [finding.cause.slug for finding in plan.chain]


def steps(plan):
    return [(step.action.slug, step.ref.name) for step in plan.steps]


def ready_steps(plan):
    """Those of this round. The others wait for something."""
    return [each for each, step in zip(steps(plan), plan.steps) if step.ready]


def risks(plan):
    return {risk.value for risk in plan.risks}


def is_blocked(plan):
    """Whether it ends with "no safe fix", so that nothing is written."""
    return bool(plan.having(State.BLOCKED))


def written(plan, action):
    """The fields that the plan's one step of this action sets, as {"spec.replicas": 0}."""
    (step,) = (step for step in plan.steps if step.action.slug == action)
    changes = (change for change in step.write.changes if not change.is_guard)
    return {".".join(map(str, change.path)): change.after for change in changes}


class Memory(Server):
    def __init__(self):
        super().__init__()
        self.unread = {}
        # What earlier rounds did for the target, and the copies that earlier runs saved.
        self.earlier = EarlierSteps()
        self.saved = []

    def plan(self, target, planner=None, mode=Mode.PROBE, **intent):
        """The whole plan for a manifest or a Ref. `intent` holds flags, such as rescue=True."""
        ref = target if isinstance(target, Ref) else self.ref(target)
        planner = planner or planner_for([f"--{flag}" for flag, given in intent.items() if given])
        return self.run(lambda context: make_plan(planner, context, ref), mode, **intent)

    def applied(self, plan, seconds_ago=0):
        """Later plans know that these steps were applied. It changes no object."""
        self.earlier = self.earlier.plus(plan.steps, time.time() - seconds_ago)

    def scan(self, namespace=""):
        """The names of the objects that `scan` finds stuck, before it groups them."""

        async def stuck(context):
            context = replace(context, purpose=Purpose.SURVEY)
            plans = [
                await make_plan(planner_for(()), replace(context, walk=Walk(explain)), ref)
                for ref in await survey(context.view, namespace)
            ]
            return [plan for plan in plans if plan.standing(context.view.now) is Standing.STUCK]

        return sorted(plan.target.name for plan in self.run(stuck, Mode.READ))

    def run(self, work, mode=Mode.PROBE, **intent):
        """The result of `await work(context)`."""

        async def in_context():
            view = Cluster(_Client(self)).view()
            self.unread = view.unread
            context = CheckContext(view, Intent(**intent), Commands(), mode, Walk(explain), "run")
            return await work(replace(context, earlier=self.earlier, saved=self._copies_of))

        return asyncio.run(in_context())

    def _copies_of(self, ref):
        return [Object(ref.kind, each) for each in self.saved if self.ref(each) == ref.by_name]


class _Client(Client):
    def __init__(self, memory):
        super().__init__(None, None, print)
        self._memory = memory
        self.minor_version = 34

    async def _retrying(self, method, url, headers, *_):
        reply = copy.deepcopy(self._memory.answer(method, url))
        if "PartialObjectMetadata" in headers["Accept"]:
            return {"items": [{"metadata": obj["metadata"]} for obj in reply["items"]]}
        return reply
