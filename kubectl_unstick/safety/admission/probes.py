"""Finds, by dry run, the writes that the server would refuse."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.kube.webhooks import Webhook, all_webhooks, called_for, reaches
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.kinds import ADMISSION_POLICY, NAMESPACE
from kubectl_unstick.model.objects import Json, Object, Ref, dig
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import excerpt
from kubectl_unstick.model.writes import Edit, Finalize

# More alike writes than this are sampled, unless a webhook or a policy looks at them.
_FEW = 20
_FAILED_CALL = re.compile(r'failed calling webhook "([^"]+)"')
_DENIED = re.compile(r'admission webhook "([^"]+)" denied')
_BY_POLICY = re.compile(r"""AdmissionPolicy '|policy ['"].+['"] denied request""")
_UNDONE = (
    "the write succeeds, but is undone at once: by a MutatingAdmissionPolicy,"
    " or by a webhook that we cannot list"
)


class Reason(Enum):
    DEAD_WEBHOOK = Cause.DEAD_WEBHOOK
    LIVE_WEBHOOK = Cause.LIVE_WEBHOOK
    POLICY = Cause.ADMISSION_POLICY
    SCHEMA = Cause.SCHEMA_RULE
    NO_NAMESPACE = Cause.LEFTOVERS
    # By RBAC. It is an error or a caveat, and never a finding.
    FORBIDDEN = Cause.UNKNOWN
    OTHER = Cause.WRITE_REFUSED


BY_ADMISSION = (Reason.DEAD_WEBHOOK, Reason.LIVE_WEBHOOK, Reason.POLICY)


class Refusal(NamedTuple):
    reason: Reason
    said: str
    hooks: tuple[Webhook, ...] = ()


async def refusals(
    context: CheckContext, ours: Sequence[Step], theirs: Sequence[Step]
) -> dict[Step, Refusal]:
    """`theirs` are the writes of controllers.

    Static admission cannot be listed, so one of each kind is tried even if nothing is in sight.
    """
    alike: dict[tuple[object, ...], list[Step]] = defaultdict(list)
    own = set(ours)
    for step in dict.fromkeys([*ours, *theirs]):
        hooks = await called_for(context.view, step)
        group = alike[step.ref.kind, step.action, hooks]
        if hooks or step in own or not group or await has_policy(context, step):
            group.append(step)
    found = await side_by_side(_group(context, steps) for steps in alike.values())
    return {step: refusal for group in found for step, refusal in group.items()}


async def verdict(context: CheckContext, step: Step) -> Refusal | None:
    """For a write that others will make. Unlike `refusals`, it takes no silence for a yes."""
    # The dry run is the proof. The webhooks only give a refusal its name.
    with only_for_detail():
        hooks = await called_for(context.view, step)
        predicted = await _with_other_dead(context, [], hooks)
    if context.mode is Mode.READ:
        return Refusal(Reason.DEAD_WEBHOOK, "", predicted) if predicted else None
    try:
        await context.view.probe(step.request)
    except ApiError as error:
        # The object has gone, or another has its name.
        if error.not_found or error.code == 409:
            return None
        refusal = await _classify(context, step, hooks, error)
        return refusal or Refusal(Reason.OTHER, excerpt(error.message))
    return None


def read_admission_ahead(view: View, plan: Plan) -> None:
    """Starts the lists that `refusals` will need for this plan."""
    theirs = [step for finding in plan.chain for step in finding.expects]
    if theirs or any(step.write for step in plan.steps):
        view.read_ahead(all_webhooks)
    if len(theirs) > 1:
        view.read_ahead(_policy_rules)


async def has_policy(context: CheckContext, step: Step) -> bool:
    rules = await _policy_rules(context.view)
    return bool(rules) and reaches(rules, step)


async def _policy_rules(view: View) -> list[Json]:
    async def read() -> list[Json]:
        lists = await side_by_side(
            view.objects(kind)
            for kind in (await view.api_resources()).served
            if kind.group == ADMISSION_POLICY.group and kind.name.endswith("AdmissionPolicy")
        )
        policies = (policy for listed in lists for policy in listed or [])
        return [
            rule
            for each in policies
            for rule in each.get("spec.matchConstraints.resourceRules", [])
        ]

    return await view.once("policy rules", read)


async def _group(context: CheckContext, steps: list[Step]) -> dict[Step, Refusal]:
    hooks = await called_for(context.view, steps[0])
    if context.mode is Mode.READ:
        predicted = await _predict(context, steps[0], hooks)
        return dict.fromkeys(steps, predicted) if predicted else {}

    async def tried(some: list[Step]) -> dict[Step, Refusal]:
        found = await side_by_side(_probe(context, step, hooks) for step in some)
        return {step: refusal for step, refusal in zip(some, found) if refusal}

    if len(steps) <= _FEW and not hooks:
        return await tried(steps)
    refused = await tried(steps[:1])
    first = refused.get(steps[0])
    # A dead webhook can take 30s to time out, and fails for all that it is called for.
    if (
        first
        and first.reason is Reason.DEAD_WEBHOOK
        and not any(hook.conditions for hook in first.hooks[:1])
    ):
        return dict.fromkeys(steps, first)
    if first or hooks or context.probe_all or await has_policy(context, steps[0]):
        refused.update(await tried(steps[1:]))
    return refused


async def _probe(context: CheckContext, step: Step, hooks: tuple[Webhook, ...]) -> Refusal | None:
    try:
        reply = await context.view.probe(step.request)
    except ApiError as error:
        return await _classify(context, step, hooks, error)
    mutating = tuple(hook for hook in hooks if hook.mutates)
    if not _is_undone(step, Object(step.ref.kind, reply)):
        return None
    if mutating:
        return Refusal(
            Reason.LIVE_WEBHOOK, "the write succeeds, but the webhook undoes it", mutating
        )
    return Refusal(Reason.POLICY, _UNDONE)


def _is_undone(step: Step, reply: Object) -> bool:
    if isinstance(step.write, Finalize):
        return not step.write.holds(reply)
    # The server may add defaults to a structure that we write, and keeps managedFields itself.
    return isinstance(step.write, Edit) and any(
        not Edit((change,)).holds(reply)
        and (_is_plain(change.after) or dig(reply.raw, change.path) == change.before)
        for change in step.write.changes
        if "managedFields" not in change.path
    )


def _is_plain(value: object) -> bool:
    return not any(isinstance(each, dict) for each in (value if type(value) is list else [value]))


async def _classify(
    context: CheckContext, step: Step, hooks: tuple[Webhook, ...], error: ApiError
) -> Refusal | None:
    said = excerpt(error.message)
    if failed := _FAILED_CALL.search(error.message):
        named = [hook for hook in hooks if hook.name == failed[1]]
        # Names repeat between configurations.
        culprits = [hook for hook in named if hook.backend.address in error.message] or named
        # A server that answers on one path with an error may work on the others.
        silent = 'Post "' in error.message
        dead = await _with_other_dead(context, culprits, hooks, whole_backend=silent)
        return Refusal(Reason.DEAD_WEBHOOK, said, dead)
    if "does not support dry run" in error.message:
        return None
    if denied := _DENIED.search(error.message):
        return Refusal(
            Reason.LIVE_WEBHOOK, said, tuple(hook for hook in hooks if hook.name == denied[1])
        )
    if _BY_POLICY.search(error.message):
        return Refusal(Reason.POLICY, said)
    if error.forbidden:
        return Refusal(Reason.FORBIDDEN, said)
    if (
        error.not_found
        and dig(error.status, ("details", "kind")) == NAMESPACE.plural != step.ref.kind.plural
    ):
        return Refusal(Reason.NO_NAMESPACE, said)
    # The object has changed, which the write itself will notice, or the server is unwell.
    if error.stale or error.fate_unknown or error.code in (401, 429):
        return None
    mutating = tuple(hook for hook in hooks if hook.mutates)
    custom = not step.ref.kind.built_in
    if error.code == 422 and custom and (not mutating or "<nil>: Invalid value" in error.message):
        return Refusal(Reason.SCHEMA, said)
    if error.code == 422 and mutating:
        return Refusal(Reason.LIVE_WEBHOOK, f"the webhook spoils the write: {said}", mutating)
    return Refusal(Reason.OTHER, said)


async def _with_other_dead(
    context: CheckContext,
    culprits: list[Webhook],
    hooks: tuple[Webhook, ...],
    *,
    whole_backend: bool = True,
) -> tuple[Webhook, ...]:
    """A dry run shows one at a time. The first plan should show all that we can foresee."""
    backends = {hook.backend for hook in culprits if whole_backend}
    others = [
        hook
        for hook in hooks
        if hook.fails_closed
        and (hook.backend in backends or await hook.backend.trouble(context.view))
    ]
    return tuple(dict.fromkeys(culprits + others))


async def _predict(context: CheckContext, step: Step, hooks: tuple[Webhook, ...]) -> Refusal | None:
    """Without a dry run: from missing Services, and from what the namespace controller reports."""
    namespace = (
        await context.view.get(Ref(NAMESPACE, "", step.ref.namespace))
        if hooks and step.ref.namespace
        else None
    )
    reported = (
        " ".join(each.get("message", "") for each in namespace.conditions) if namespace else ""
    )
    dead = await _with_other_dead(
        context, [hook for hook in hooks if hook.name in _FAILED_CALL.findall(reported)], hooks
    )
    if dead:
        return Refusal(Reason.DEAD_WEBHOOK, "", dead)
    denying = tuple(hook for hook in hooks if hook.name in _DENIED.findall(reported))
    return Refusal(Reason.LIVE_WEBHOOK, excerpt(reported), denying) if denying else None
