"""The plan that reverts a past run: each field that still holds our value, on the same uid."""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.view import only_for_detail, required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.storage import VOLUME_KINDS, policy, served
from kubectl_unstick.kube.webhooks import all_webhooks
from kubectl_unstick.model.actions import EXEMPTING, Action, Undo
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotFoundError, UnstickError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.history import PastRun, PastStep
from kubectl_unstick.model.kinds import API_SERVICE, RUN, VOLUME, WEBHOOK_CONFIGURATIONS
from kubectl_unstick.model.objects import Object, Ref, dig
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.text import count
from kubectl_unstick.model.writes import Change, Create, Edit
from kubectl_unstick.run.consent import check_cluster
from kubectl_unstick.run.history import mark_finished, saved_copy
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.unstick import unstick
from kubectl_unstick.safety.admission.exemptions import restoration
from kubectl_unstick.safety.retain import KEPT_BY, LABELS, unlabel, unlabelling, why_kept

# The kinds that a saved copy brings back whole, and what each then does.
_STATELESS = {
    API_SERVICE: "it holds every deleted namespace",
    **dict.fromkeys(WEBHOOK_CONFIGURATIONS, "it can refuse every write that it matches"),
}


class _IrreversibleError(Exception):
    pass


async def undo(session: Session) -> None:
    check_cluster(session)
    name = session.options.selection.words[0].lower()
    run, missing = None, None
    try:
        run = session.history.find(name)
    except NotFoundError as error:
        # The run may have been on another host, and still have left an exemption or a label here.
        missing = error
    if run and not run.cluster.same_as(session.identity):
        raise UnstickError(
            f"run {name} was on another cluster: context {run.context} ({run.cluster.server})"
        )
    if run and run.running:
        raise UnstickError(f"run {name} is still at work; stop it first")

    # Our own reverts can make a volume look safe while its claim is still about to go.
    kept: dict[Ref, str] = {}

    async def plan(context: CheckContext, target: Ref) -> Plan:
        findings, labelled = await _exemptions(context, name), await _labelled(context, name)
        if missing and not (findings or labelled or context.earlier):
            raise missing
        return await _plan(context, target, findings, labelled, run, kept)

    await unstick(session, plan, [Ref(RUN, "", name)])
    if run and session.report.run and session.report.exit_code == 0:
        mark_finished(run)


async def _exemptions(context: CheckContext, name: str) -> list[Finding]:
    exempted = {
        hook.configuration
        for hook in await all_webhooks(context.view)
        if name in hook.exempting_runs
    }
    return [
        Finding(
            obj.ref,
            Cause.ABANDONED_EXEMPTION,
            State.FIXABLE,
            f"run {name}",
            "its exemption is still there",
            steps=[restoration(obj, name)],
        )
        for obj in sorted(exempted, key=lambda obj: obj.name)
    ]


async def _labelled(context: CheckContext, name: str) -> list[Object]:
    volumes: list[Object] = []
    # Most runs keep nothing, and their user may have no right to list volumes.
    with only_for_detail():
        for kind in await served(context.view, VOLUME_KINDS):
            volumes += await context.view.objects(kind, labels=KEPT_BY) or []
    return [volume for volume in volumes if volume.labels[KEPT_BY] == name]


async def _plan(
    context: CheckContext,
    target: Ref,
    findings: list[Finding],
    labelled: list[Object],
    run: PastRun | None,
    kept: dict[Ref, str],
) -> Plan:
    for done in run.steps if run else ():
        if done.action in EXEMPTING:
            required(await context.view.objects(done.ref.kind))
    notes = [f"Run {run.id}: {run.problem}"] if run and run.problem else []
    for done in reversed(run.steps) if run else ():
        if not done.may_have_applied or done.action.undo is Undo.NOTHING:
            continue
        if done.action is Action.RETAIN and done.ref in kept:
            notes.append(kept[done.ref])
            continue
        try:
            step = await _reversal(context, done)
        except _IrreversibleError as why:
            notes.append(f'Cannot revert "{done.summary}" on {done.ref.described}: {why}')
            if done.action is Action.RETAIN:
                kept[done.ref] = notes[-1]
            continue
        if step:
            findings.append(
                Finding(
                    done.ref,
                    Cause.REVERTIBLE,
                    State.FIXABLE,
                    "",
                    f'the run did "{done.summary}"',
                    steps=[step],
                )
            )
    for volume in labelled:
        if any(each.ref == volume.ref for each in findings):
            continue
        retained = VOLUME_KINDS[volume.kind].policy(volume) == "Retain"
        if retained and await why_kept(context, volume):
            notes.append(f"{volume.ref} is still kept, so its label {KEPT_BY} stays")
        else:
            detail, steps = "its label says that the run kept it", [unlabel(volume)]
            findings.append(
                Finding(volume.ref, Cause.REVERTIBLE, State.FIXABLE, "", detail, steps=steps)
            )
    if findings:
        return Plan(target, findings, goal="", notes=notes)
    reverted = len(context.earlier.applied)
    return Plan(
        target,
        result=f"{count(reverted, 'step')} reverted" if reverted else "nothing to revert",
        notes=notes,
    )


async def _reversal(context: CheckContext, done: PastStep) -> Step | None:
    """None if it is already as it was."""
    if done.action.undo is Undo.RECREATE and done.ref.kind in _STATELESS:
        return await _recreation(context, done)
    if done.action.undo is Undo.RERUN:
        # Doing it again needs the diagnosis and the consent that it needed the first time.
        raise _IrreversibleError("run the first command again instead")
    if done.action.undo is not Undo.FIELDS:
        raise _IrreversibleError(
            "that is final" + (f"; a copy is in {done.saved}" if done.saved else "")
        )
    obj = required(await context.view.get(done.ref))
    if obj is None:
        raise _IrreversibleError(
            "the object has gone" + (f"; a copy is in {done.saved}" if done.saved else "")
        )
    made, unlabelled = done.changes, []
    if done.action is Action.RETAIN:
        # Our labels go with Retain, whatever has become of them.
        made, unlabelled = [each for each in made if each.path[:2] != LABELS], unlabelling(obj)
    backwards = Edit(tuple(Change(change.path, change.after, change.before) for change in made))
    if backwards.holds(obj):
        return None
    if not Edit(tuple(made)).holds(obj):
        raise _IrreversibleError("somebody has changed it since")
    changes = (*await _guards(context, done, obj), *(_back(obj, it) for it in made), *unlabelled)
    step = step_on(obj, Action.REVERT, f'revert "{done.summary}"', Edit(changes), "it is as it was")
    if done.action is Action.RETAIN:
        return replace(step, consequence="its data is destroyed once it is released")
    return (
        replace(step, command="# not shown: the patch holds the release's values")
        if done.action.holds_secrets
        else step
    )


def _back(obj: Object, change: Change) -> Change:
    if not isinstance(change.before or change.after, list):
        return Change.of(obj, change.path, change.before)
    # Others may have edited the list since, and their edits stay.
    before, after, now = change.before or [], change.after or [], dig(obj.raw, change.path) or []
    restored = [item for item in before if item in now or item not in after]
    return Change.of(
        obj, change.path, restored + [item for item in now if item not in before + after] or None
    )


async def _guards(context: CheckContext, done: PastStep, obj: Object) -> list[Change]:
    if done.action is Action.REMOVE_FINALIZERS and obj.deleting:
        raise _IrreversibleError("a deleting object accepts no new finalizer")
    if done.action is Action.RETAIN:
        return await _while_in_use(context, obj)
    if done.action is Action.SET_CLAIM_REF:
        if obj.phase == "Bound" or policy(obj) != "Retain":
            raise _IrreversibleError("its old claimRef would now release the volume")
        return [
            Change.guard(obj, "status", "phase"),
            Change.guard(obj, "spec", "persistentVolumeReclaimPolicy"),
        ]
    return []


async def _while_in_use(context: CheckContext, volume: Object) -> list[Change]:
    """Delete is safe only where nothing is about to release the volume or the snapshot."""
    if why := await why_kept(context, volume):
        raise _IrreversibleError(f"Delete would destroy its data: {why}")
    kind = VOLUME_KINDS[volume.kind]
    paths = (("status", "phase"),) if volume.kind == VOLUME else ()
    return [
        Change.guard(volume, *path)
        for path in (*paths, ("spec", kind.back_link), ("metadata", "deletionTimestamp"))
    ]


async def _recreation(context: CheckContext, done: PastStep) -> Step | None:
    if required(await context.view.get(done.ref.by_name)):
        return None
    copy = saved_copy(done)
    if copy is None:
        raise _IrreversibleError("its saved copy cannot be read")
    consequence = f"while its backend is down, {_STATELESS[done.ref.kind]}"
    return Step(
        Action.CREATE, done.ref.by_name, "create it again", consequence, Create(copy.manifest())
    )
