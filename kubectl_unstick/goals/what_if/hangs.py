"""What will hold a deletion, in the cluster as it will be by then."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from kubectl_unstick.checks.dependents import deletions
from kubectl_unstick.checks.finalizers import removal
from kubectl_unstick.checks.pods import BY_KUBELET
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.controllers import catalogue
from kubectl_unstick.controllers.cleanup import with_status
from kubectl_unstick.controllers.clues import Clues
from kubectl_unstick.controllers.deletion_protection import deletion_protection
from kubectl_unstick.controllers.inventory import inventory
from kubectl_unstick.controllers.operators import controller_of
from kubectl_unstick.controllers.verdict import ControllerState
from kubectl_unstick.kube.crds import crd_of
from kubectl_unstick.kube.owners import ORPHAN, foreign_finalizers
from kubectl_unstick.kube.storage import claim_ref, users_of
from kubectl_unstick.kube.webhooks import called_for, is_leftover
from kubectl_unstick.model import kinds
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.config import EXTERNAL
from kubectl_unstick.model.errors import ForbiddenError
from kubectl_unstick.model.findings import Finding, State, walk
from kubectl_unstick.model.forecast import Prediction
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.steps import Risk, Step
from kubectl_unstick.model.text import Advice, some
from kubectl_unstick.safety.admission.probes import Reason, Refusal, refusals
from kubectl_unstick.safety.fallout.aftermath import Aftermath, meant_to_write

# These hold an object only because something else stays.
_STAYS = (Cause.CLAIM_USER, Cause.VOLUME_USER, Cause.ATTRIBUTES_CLASS_IN_USE)
_UNSURE = (Cause.CONTROLLER_UNKNOWN, Cause.TOO_DEEP)


class Hang(NamedTuple):
    prediction: Prediction
    # What mends it beforehand, and the objects that must go while their controller still runs.
    before: Sequence[str] = ()
    delete_first: Sequence[Ref] = ()
    # What our own fix needs, if that is the way out.
    risks: frozenset[Risk] | None = None


async def hangs_of(
    context: CheckContext, targets: Sequence[Object], aftermath: Aftermath
) -> list[Hang]:
    going = list(aftermath.gone.values())
    # The checks read one object after another. Asked for together, they come in one list.
    await side_by_side(
        with_status(context, obj) for obj in going if obj.finalizers or obj.kind == kinds.POD
    )
    findings = await _diagnose(context, going)
    held = [await _hang(context, aftermath, *each) for each in _holders(aftermath, findings)]
    hopeless = {
        it.prediction.ref for it in held if it and it.prediction.cause is Cause.CONTROLLER_GONE
    }
    found = [
        *held,
        *await _by_controllers(context, aftermath, [it for it in going if it.ref not in hopeless]),
        *await _by_admission(context, aftermath, targets, going),
        *await _by_lost_apis(aftermath, going),
        *[each for obj in going for each in await _by_deadlock(context, aftermath, obj)],
    ]
    # The server removes a pod that is deleted by force, and waits for no kubelet.
    forced = {obj.ref for obj in targets if context.intent.pasted.force}
    unique = {
        each.prediction[:3]: each
        for each in found
        if each and not (each.prediction.ref in forced and each.prediction.cause in BY_KUBELET)
    }
    return sorted(unique.values(), key=lambda each: not each.prediction.certain)


async def _diagnose(context: CheckContext, going: list[Object]) -> list[Finding]:
    # What orphans its dependents is no reason for them to go. These hold more than dependents.
    holders = (kinds.NAMESPACE, kinds.CLAIM, kinds.POD)
    taking = (obj for obj in going if ORPHAN not in obj.finalizers or obj.kind in holders)
    assuming = replace(context, planned_deletions=frozenset(obj.uid for obj in taking))
    findings = []
    for obj in going:
        # The view has noted what could not be read, and the other objects may tell more.
        with suppress(ApiError):
            findings += await assuming.follow_deletion(obj)
    return findings


def _holders(
    aftermath: Aftermath, findings: Iterable[Finding], above: Finding | None = None
) -> Iterator[tuple[Finding, Finding]]:
    """Each finding that does not clear by itself, after the one that tells of it best."""
    for each in findings:
        holds = each.state in (State.FIXABLE, State.BLOCKED) or each.cause is Cause.DEAD_APISERVICE
        goes = aftermath.goes(each.ref)
        if holds and above and each.cause in _STAYS:
            yield replace(above, detail=f"{above.detail}, which stays"), each
        elif holds and (goes or (above and each.cause.is_outage)):
            yield each, each
        yield from _holders(aftermath, each.children, each if goes else None)


async def _hang(
    context: CheckContext, aftermath: Aftermath, told: Finding, holder: Finding
) -> Hang | None:
    cause, ref = holder.cause, told.ref
    obj = aftermath.gone.get(ref.by_name)
    if obj and cause is Cause.CONTROLLER_UNKNOWN and await _passes(context, obj, holder.finalizer):
        return None
    if obj and cause is Cause.CONTROLLER_GONE:
        # The check passes over a stopped workload whose namespace goes. It can still be started.
        today = await controller_of(context, obj, holder.finalizer)
        if today.state is ControllerState.STOPPED:
            cause = Cause.CONTROLLER_STOPPED
            told = holder = replace(holder, cause=cause, detail=today.detail, advice=today.advice)
        elif await aftermath.lost_controller(obj, holder.finalizer):
            # It is there today, so this is told as a race, and the way round needs no force.
            return None
    # The garbage collector breaks a cycle by itself, unless both were deleted at once.
    if cause is Cause.OWNER_CYCLE and holder.since is None:
        return None
    if cause is Cause.NODE_DOWN and holder.held_by in aftermath.nodes:
        return None
    out_of_sight = holder.finalizer and catalogue.row_for(ref.kind, holder.finalizer).managed
    named = told.held_by if told.finalizer and told is holder else ""
    prediction = Prediction(
        ref,
        told.cause,
        ": ".join(filter(None, (named, told.detail))),
        certain=not (cause in _UNSURE or (cause is Cause.CONTROLLER_GONE and out_of_sight)),
        evidence=told.evidence,
    )
    if cause in (Cause.CONTROLLER_STOPPED, Cause.DEAD_APISERVICE) or not holder.steps:
        return Hang(prediction, before=_mending(context, holder))
    risks = (risk for _, each in walk([holder]) for step in each.steps for risk in step.risks)
    return Hang(prediction, risks=frozenset(risks))


async def _passes(context: CheckContext, obj: Object, finalizer: str) -> bool:
    """Whether a controller that we cannot name is no reason to expect a hang."""
    if (await inventory(context.view)).unread:
        # That is told as such.
        return True
    if context.intent.config.rule_for(finalizer).controller == EXTERNAL:
        return True
    meant = await meant_to_write(context.view, obj)
    return Clues.of(obj, finalizer).is_native and bool(meant) and all(it.ready for it in meant)


def _mending(context: CheckContext, holder: Finding) -> Sequence[str]:
    if holder.cause is Cause.DEAD_APISERVICE:
        delete = context.commands.kubectl("delete", *holder.ref.words)
        return [Advice(f"restore the backend of {holder.ref}, or else delete it", delete)]
    if holder.cause is Cause.CONTROLLER_STOPPED:
        subject = f"the controller of {holder.finalizer} must run"
        return [
            Advice(f"{subject}; {each.text}", each.command) if isinstance(each, Advice) else each
            for each in holder.advice
        ]
    return holder.advice


async def _by_controllers(
    context: CheckContext, aftermath: Aftermath, going: list[Object]
) -> list[Hang]:
    """A controller that goes together with its objects may get to them first, or may not."""
    found = []
    for obj in going:
        for name in foreign_finalizers(obj):
            if lost := await aftermath.lost_controller(obj, name):
                detail = f"{lost.prediction.detail} in the same deletion"
                race = lost.prediction._replace(detail=detail, certain=False)
                found.append(Hang(race, delete_first=[obj.ref]))
        whole = await with_status(context, obj) if foreign_finalizers(obj) else None
        if said := whole and deletion_protection(whole):
            detail = f"it says that its deletion is protected ({said})"
            prediction = Prediction(obj.ref, Cause.FINALIZER_PROTECTED, detail, certain=False)
            found.append(Hang(prediction, [f"switch off the protection of {obj.ref.described}"]))
    return found


async def _by_admission(
    context: CheckContext, aftermath: Aftermath, targets: Sequence[Object], going: list[Object]
) -> list[Hang]:
    """Tries each delete, and each removal of finalizers, as a dry run."""
    asked = deletions(targets)
    writes = deletions(going) + [removal(obj, obj.finalizers) for obj in going if obj.finalizers]
    # A dry run shows a webhook that we may not list, too.
    with only_for_detail():
        refused = await refusals(context, asked, writes)
    untried = [step for step, refusal in refused.items() if refusal.reason is Reason.FORBIDDEN]
    if untried:
        refused.update(await refusals(replace(context, mode=Mode.READ), (), untried))
    own = set(asked)
    found = [await _refused(context, *each, own=each[0] in own) for each in refused.items()]
    for step in writes if await aftermath.lost_backends() else ():
        for hook in await called_for(context.view, step):
            configuration = hook.configuration.ref
            if hook.fails_closed and await aftermath.lost_backend(hook.backend):
                detail = f"webhook {hook.name} must answer for it, but {hook.backend} stops too"
                race = Prediction(step.ref, Cause.BACKEND_GOES, detail, certain=False)
                # One that stays is told of among what breaks.
                first = context.commands.kubectl("delete", *configuration.words)
                before = [Advice("delete the webhook before its backend", first)]
                found.append(Hang(race, before if aftermath.goes(configuration) else ()))
    return list(filter(None, found))


async def _refused(
    context: CheckContext, step: Step, refusal: Refusal, *, own: bool
) -> Hang | None:
    """`own` is for a write of the user's. A rule may treat a controller better than it does us."""
    reason, hooks = refusal.reason, refusal.hooks
    if reason is Reason.FORBIDDEN:
        if any(hook.fails_closed for hook in await called_for(context.view, step)):
            error = ForbiddenError(refusal.said)
            context.view.note_unread(f"the webhooks' answer for {step.ref.kind.plural}", "", error)
        return None
    is_dead = reason is Reason.DEAD_WEBHOOK
    is_denial = reason in (Reason.LIVE_WEBHOOK, Reason.POLICY) and step.action is Action.DELETE
    if not (is_dead or is_denial or own):
        return None
    by = f"webhook {some([hook.name for hook in hooks])}" if hooks else "the server"
    write = "delete" if step.action is Action.DELETE else "removal of its finalizers"
    detail = f"{by} refuses the {write}: {refusal.said}"
    if is_dead:
        detail = f"{by} does not answer, so the {write} fails"
    before: list[str] = []
    for hook in hooks if is_dead else ():
        remove = (*hook.configuration.ref.words, "--remove", "--yes", "--allow", "webhook")
        before.append(
            Advice("remove the webhook, whose Service has gone", context.commands.unstick(*remove))
            if await is_leftover(context.view, hook.configuration)
            else f"restore {hook.backend}, which webhook {hook.name} calls"
        )
    evidence = [refusal.said] if is_dead and refusal.said else []
    return Hang(
        Prediction(step.ref, reason.value, detail, is_dead or own, evidence=evidence),
        before or [f"lift what makes {by} refuse it"],
    )


async def _by_lost_apis(aftermath: Aftermath, going: list[Object]) -> list[Hang]:
    """A namespace needs every APIService, and a custom object its conversion webhook."""
    lost = {each.prediction.ref.by_name for each in await aftermath.lost_backends()}
    apis = sorted(str(it) for it in lost if it.kind == kinds.API_SERVICE and not aftermath.goes(it))
    found = []
    for obj in going if lost else ():
        if obj.kind == kinds.NAMESPACE and apis:
            detail = f"it cannot finish once {some(apis)} has lost its backend"
            found.append(Hang(Prediction(obj.ref, Cause.BACKEND_GOES, detail, certain=False)))
        elif crd_of(obj.kind) in lost:
            detail = "the conversion webhook of its kind stops in the same deletion"
            race = Prediction(obj.ref, Cause.BACKEND_GOES, detail, certain=False)
            found.append(Hang(race, delete_first=[obj.ref]))
    return found


async def _by_deadlock(context: CheckContext, aftermath: Aftermath, obj: Object) -> list[Hang]:
    """A claim or a volume that waits for its user, while the user waits for it."""
    if obj.kind not in (kinds.CLAIM, kinds.VOLUME):
        return []
    whole = await context.view.get(obj.ref) or obj
    users = (
        [pod.ref for pod in await users_of(context.view, obj.ref) or []] if obj.namespace else []
    )
    users += filter(None, [claim_ref(whole)] if whole.phase == "Bound" else [])
    blocked = {each["uid"] for each in obj.owners if each.get("blockOwnerDeletion")}
    in_foreground, found = context.intent.pasted.cascade == "foreground", []
    cause = Cause.CLAIM_IN_USE if obj.namespace else Cause.VOLUME_BOUND
    for user in users:
        if not in_foreground and obj.ref in aftermath.fallout.causes(user):
            detail = f"used by {user}, which is deleted only once this has gone"
        elif in_foreground and user.uid in blocked and not await _is_ephemeral(context, obj, user):
            detail = f"used by {user}, which in the foreground waits until this has gone"
        else:
            continue
        # Its namespace deletes both, whatever owns them.
        if aftermath.goes(user) and not aftermath.goes(Ref(kinds.NAMESPACE, "", user.namespace)):
            prediction = Prediction(obj.ref, cause, detail, certain=not in_foreground)
            delete = context.commands.kubectl("delete", *user.words, "--ignore-not-found")
            found.append(Hang(prediction, [Advice("delete its user first", delete)]))
    return found


async def _is_ephemeral(context: CheckContext, claim: Object, user: Ref) -> bool:
    """Kubernetes lets such a claim go as soon as its pod has stopped."""
    pod = await context.view.get(user)
    volumes = pod.get("spec.volumes", []) if pod else []
    return any("ephemeral" in it and f"{user.name}-{it['name']}" == claim.name for it in volumes)
