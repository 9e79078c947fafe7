"""What `kubectl delete` would destroy, hang on and break, and an order that works."""

from __future__ import annotations

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals.what_if import losses
from kubectl_unstick.goals.what_if.hangs import Hang, hangs_of
from kubectl_unstick.kube.crds import crd_of
from kubectl_unstick.kube.nodes import slow_to_stop
from kubectl_unstick.kube.owners import FOREGROUND, ORPHAN
from kubectl_unstick.kube.storage import VOLUME_KINDS
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotFoundError
from kubectl_unstick.model.forecast import Forecast
from kubectl_unstick.model.kinds import CRD, NAMESPACE, POD
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, allow_flag
from kubectl_unstick.model.text import Advice, count
from kubectl_unstick.safety.fallout.aftermath import Aftermath, Break
from kubectl_unstick.safety.fallout.cascade import Fallout, fallout_of_deleting

_POLICY_FINALIZERS = {"foreground": [FOREGROUND], "orphan": [ORPHAN]}
_BY_FORCE = "--force removes no finalizer. A pod that it removes may go on running on its node."


async def forecast(context: CheckContext, targets: Sequence[Ref]) -> Forecast:
    found = [required(each) for each in await side_by_side(map(context.view.get, targets))]
    for ref, obj in zip(targets, found):
        if obj is None and not context.ignore_not_found:
            raise NotFoundError(f"{ref.described} not found")
    objects = list(filter(None, found))
    what = objects[0].ref.described if len(objects) == 1 else count(len(objects), "object")
    answer, freeing = await of_deleting(context, f"deleting {what}", objects)
    if context.intent.pasted.force:
        answer = replace(answer, notes=[*answer.notes, _BY_FORCE])
    # The way may have deleted some by then.
    flags, commands = [*context.intent.pasted.words, "--ignore-not-found"], []
    groups = _named_together(obj.ref for obj in objects)
    for words in groups:
        # It must get past a hang to free it, and past what waits for a later command.
        wait = ["--wait=false"] * bool(freeing or words != groups[-1])
        commands.append(
            Advice("delete it", context.commands.kubectl("delete", *words, *flags, *wait))
        )
    return replace(answer, way=[*answer.way, *commands, *freeing] if answer.way or freeing else [])


async def of_deleting(
    context: CheckContext, question: str, objects: Sequence[Object]
) -> tuple[Forecast, list[Advice]]:
    """Its way ends before the deletion. The second result is what comes after that."""
    objects = [_with_policy(obj, context.intent.pasted.cascade) for obj in objects]
    context.view.remember(objects)
    fallout = await fallout_of_deleting(context, objects)
    aftermath = Aftermath(context, fallout)
    (destroyed, notes), hangs, breaks = await asyncio.gather(
        losses.of(context, fallout), hangs_of(context, objects, aftermath), aftermath.breaks()
    )
    pods = await side_by_side(
        context.view.get(obj.ref) for obj in aftermath.gone.values() if obj.kind == POD
    )
    grace = context.intent.pasted.grace_period
    notes += [said for pod in pods if pod and (said := slow_to_stop(pod, grace))][:3]
    told = {each.ref.by_name for each in destroyed}
    answer = Forecast(
        question,
        [obj.ref for obj in objects],
        destroyed,
        [obj.ref for ref, obj in aftermath.gone.items() if ref not in told],
        [each.prediction for each in hangs],
        [each.prediction for each in breaks],
        notes=notes,
        unread=sorted(fallout.unread),
    )
    # The way starts with Retain, so the volumes stay, and so does all that they own.
    context = replace(
        context, intent=context.intent._replace(delete_volumes=False), walk=context.walk.afresh()
    )
    retained = await fallout_of_deleting(context, objects) if fallout.volumes else fallout
    spared, aftermath = fallout.deleted.keys() - retained.deleted, Aftermath(context, retained)
    if any(ref.kind not in VOLUME_KINDS for ref in spared):
        hangs, breaks = await hangs_of(context, objects, aftermath), await aftermath.breaks()
    hangs = [each for each in hangs if each.prediction.ref not in spared]
    way = await _preparation(context, fallout, hangs, breaks)
    return replace(answer, way=way), _freeing(context, aftermath, hangs)


def _with_policy(obj: Object, policy: str) -> Object:
    """With the finalizers that the server leaves on it. It ignores the policy for a CRD."""
    if obj.kind == CRD:
        return obj
    others = [name for name in obj.finalizers if name not in (FOREGROUND, ORPHAN)]
    metadata = {**obj.raw["metadata"], "finalizers": others + _POLICY_FINALIZERS.get(policy, [])}
    return Object(obj.kind, {**obj.raw, "metadata": metadata}, obj.whole)


async def _preparation(
    context: CheckContext,
    fallout: Fallout,
    hangs: list[Hang],
    breaks: list[Break],
) -> list[str]:
    """What to do before the deletion, while controllers and backends still run."""
    early = [ref for each in hangs for ref in each.delete_first]
    stranded = [each.prediction.ref for each in breaks if each.finalizer]
    callers = [
        each.prediction.ref for each in breaks if each.prediction.cause is Cause.BACKEND_GOES
    ]
    # To delete those that would have stayed can reach further volumes.
    objects = await side_by_side(context.view.get(ref, whole=False) for ref in stranded)
    further = await fallout_of_deleting(context, [obj for obj in objects if obj])

    def deleting(why: str, refs: list[Ref]) -> list[Advice]:
        return [
            Advice(why, context.commands.kubectl("delete", *words, "--ignore-not-found"))
            for words in _named_together(refs)
        ]

    return [
        *await losses.retaining(context, fallout.volumes | further.volumes),
        *dict.fromkeys(advice for each in hangs for advice in each.before),
        *deleting("delete these while their controller still runs, and wait", early),
        *deleting(
            "these would stay without a controller. If you need them, stop here."
            " If not, delete them now, and wait",
            stranded,
        ),
        *deleting(
            "delete what would call a backend that has gone",
            [ref for ref in callers if ref.kind != CRD],
        ),
        *(
            f"give {ref} another conversion webhook, or delete it with all its objects"
            for ref in callers
            if ref.kind == CRD
        ),
    ]


def _freeing(context: CheckContext, aftermath: Aftermath, hangs: list[Hang]) -> list[Advice]:
    """What cannot be mended beforehand is ours to free, with all the guards of a plan."""
    needs: dict[Ref, set[Risk]] = {}
    for hang in hangs:
        ref = hang.prediction.ref.by_name
        if hang.risks is not None:
            around = (Ref(NAMESPACE, "", ref.namespace), crd_of(ref.kind))
            target = next((each for each in around if each in aftermath.gone), ref)
            needs.setdefault(target, set()).update(hang.risks)
    # Whether to overrule a controller is for the user to say, once it does hang.
    consent = allow_flag(
        {risk for each in needs.values() for risk in each} - {Risk.LIVE_CONTROLLER}
    )
    return [
        Advice("free what hangs", context.commands.unstick(*words, "--wait", "--yes", *consent))
        for words in _named_together(needs)
    ]


def _named_together(refs: Iterable[Ref]) -> list[tuple[str, ...]]:
    """The arguments that name them to kubectl, for each namespace. One may wait for another."""
    scopes = defaultdict(list)
    for ref in dict.fromkeys(each.by_name for each in refs):
        scopes[ref.scope].append(ref)
    return [
        (listed[0].kind.type, *(ref.name for ref in listed), *scope)
        if len({ref.kind for ref in listed}) == 1
        else (*(f"{ref.kind.type}/{ref.name}" for ref in listed), *scope)
        for scope, listed in scopes.items()
    ]
