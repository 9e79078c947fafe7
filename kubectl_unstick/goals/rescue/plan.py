"""The plan of `ns --rescue`. A deletion cannot be cancelled, so it is helped to its end first.

Every round starts from the cluster and from what was saved, so any later run can finish the job.
"""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import content_of, only_for_detail, required
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.goals.rescue import restore, summary
from kubectl_unstick.goals.rescue.capture import capture
from kubectl_unstick.goals.rescue.restore import later
from kubectl_unstick.goals.rescue.saved import SavedNamespace
from kubectl_unstick.goals.rescue.volumes import volumes_of
from kubectl_unstick.kube import owners
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotFoundError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import CLAIM, POD, WORKLOADS
from kubectl_unstick.model.objects import OUR_NAME, Json, Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import count, some
from kubectl_unstick.model.waits import NO_PROGRESS, Wait, WaitFor
from kubectl_unstick.model.writes import Change, Edit, Request
from kubectl_unstick.safety.admission.probes import refusals
from kubectl_unstick.safety.fallout.ownership import is_going
from kubectl_unstick.safety.retain import protection

_IS_BACK = "the namespace is back"
# How long a controller that may be at work gets. A cloud takes minutes to delete a database.
_TIME_TO_FINISH = {Cause.CONTROLLER_UNKNOWN: NO_PROGRESS, Cause.CONTROLLER_RUNNING: 1800.0}
_MANAGERS = ("metadata", "managedFields")


async def plan(context: CheckContext, target: Ref, saved: SavedNamespace | None = None) -> Plan:
    namespace = required(await context.view.get(target.by_name))
    saved = saved or await capture(context.view, target.name)
    if not (saved.manifests or saved.ambiguous_claims):
        if namespace is None:
            raise NotFoundError(
                f"{target} not found, and no volume or saved copy names it. If the name is right,"
                " its objects and its data are lost; only a backup can bring them back"
            )
        return Plan(target, result="not being deleted; nothing to rescue")
    volumes = {volume for _, volume in restore.saved_claims(saved) if not saved.restored_uid}
    saved.is_back = namespace is not None and not namespace.deleting
    if namespace and saved.is_back:
        findings = await restore.missing(context, namespace, saved)
        if all(each.state is State.LEFT for each in findings):
            handing_back, refused = await _hand_back(context, saved)
            findings = handing_back or findings
            if not findings:
                done = await summary.result(context, namespace, saved)
                return replace(done, notes=[*done.notes, *refused])
    else:
        # If somebody deletes it once more, no Secret counts as back.
        saved.verified = set()
        findings = await _bring_back(context, target, namespace, saved)
        volumes |= {each.ref.by_name for each in await volumes_of(context.view, target.name)}
    # A volume that we may not read is told of with its claim.
    kept = [each for each in await protection(context, volumes) if not each.needs_flag]
    return Plan(
        target,
        [*findings, *kept],
        goal="its claims are Bound" if volumes else "all is back",
        at_any_age=True,
        alerts=await summary.alerts(context, namespace, saved),
    )


def saving(namespace: Ref, saved: SavedNamespace) -> Step:
    consequence = f"{count(len(saved.manifests), 'object')} to disk, with any Secrets"
    return Step(Action.SAVE, namespace, "save what is left", consequence)


async def _bring_back(
    context: CheckContext, target: Ref, namespace: Object | None, saved: SavedNamespace
) -> list[Finding]:
    old = restore.old_namespace(saved)
    create = restore.creation(old, "with its old labels" if saved.uid else "")
    planned = [
        create.after("it has gone") if namespace else await _with_leftovers(context, create),
        *await restore.reservations(context, saved, _IS_BACK),
        *(later(restore.creation(each), _IS_BACK) for each in restore.content(saved)),
    ]
    planned += [
        later(_managers_step(step.ref), _IS_BACK)
        for step in planned
        if step.action is Action.CREATE and _old_managers(saved.metadata.get(step.ref, {}))
    ]
    if not context.earlier:
        planned.append(saving(target, saved))
    finding = Finding(
        namespace.ref if namespace else target.by_name,
        Cause.DELETED_BY_MISTAKE,
        State.FIXABLE,
        "a deletion by mistake",
        "a deletion cannot be cancelled, so we create it again" if namespace else "it has gone",
        namespace.deleted_at if namespace else None,
        evidence=[f"run {saved.earlier_run} saved it"] if saved.earlier_run else [],
        steps=planned,
    )
    if namespace is None:
        return [finding]
    # Only its labels tell which webhooks look at it, so this must be asked while it is there.
    foreseen = await restore.foreseen_exemptions(context, saved, _IS_BACK)
    return [finding, *foreseen, *await _deletion(context, namespace)]


async def _deletion(context: CheckContext, namespace: Object) -> list[Finding]:
    """What holds it. While it may still finish by itself, we only wait for what has a risk."""
    holders = Plan(namespace.ref, await context.follow_deletion(namespace))
    intent, now = context.intent, context.view.now
    moved = max((each.grace_ends or each.since or 0 for each in holders.chain), default=0)
    slow = [_TIME_TO_FINISH.get(each.cause, 0) for each in holders.chain]
    due = moved + max([intent.stuck_after, *(slow if intent.older_than is None else [])])
    stuck = holders.having(State.BLOCKED, State.LEFT) or any(
        step.risks and step.ready for step in holders.steps
    )
    # A dry run shows all that may be needed.
    if (stuck and due <= now) or context.mode is Mode.PROBE:
        return list(holders.findings)

    def wait(finding: Finding) -> Finding:
        risky = finding.needs_flag or any(step.risks for step in finding.steps)
        if not (risky or finding.state in (State.BLOCKED, State.LEFT)):
            return finding
        rest = Wait(WaitFor.CONTROLLER, due) if due > now else None
        return replace(finding, state=State.WAITING, steps=(), needs_flag="", wait=rest)

    return list(holders.changed(wait).findings)


async def _with_leftovers(context: CheckContext, create: Step) -> Step:
    """A namespace that was forced away has left its content in etcd, and that comes to life."""
    left = (await content_of(context.view, create.ref.name)).objects
    running = [str(obj.ref) for obj in left if obj.kind in WORKLOADS and not obj.deleting]
    if not running:
        return create
    consequence = f"its leftovers start again: {some(running)}"
    return replace(create, consequence=consequence, risks=frozenset({Risk.IN_USE}))


async def _hand_back(
    context: CheckContext, saved: SavedNamespace
) -> tuple[list[Finding], list[str]]:
    """Gives each object that is back its owners and field managers. Notes tell of refusals.

    No creation can do it: owners have new uids, and the server gives every field to the creator.
    """

    async def steps(ref: Ref, old: Json) -> list[Step]:
        # Its API may be served by a workload of this very namespace.
        with only_for_detail():
            obj = await context.view.get(ref)
            if obj and not obj.deleting and str(ref) not in saved.differing:
                owned = await _give_to_owners(context, obj, old)
                # Our entry shows that we, or the command that we print, have written it.
                return owned + (_give_to_managers(obj, old) if owned or _is_ours(obj) else [])

        return []

    found = await side_by_side(steps(*each) for each in saved.metadata.items())
    planned = [step for listed in found for step in listed]
    refused = await refusals(context, planned, ())
    findings = [
        restore.fixable(step.ref, "it was created again", [step])
        for step in planned
        if step not in refused
    ]
    notes = [
        f"Could not {step.summary}, so its own tools may refuse {step.ref}: {refusal.said}"
        for step, refusal in refused.items()
    ]
    return findings, notes


async def _give_to_owners(context: CheckContext, obj: Object, old: Json) -> list[Step]:
    added = []
    for reference in old["ownerReferences"]:
        owner = await owners.owner(context.view, obj, reference | {"uid": ""})
        if not owner or await is_going(context, owner, if_unread=False):
            continue
        has_it = any(each["uid"] == owner.uid for each in obj.owners)
        # A pod owns a claim only in order to take it along.
        dooms = obj.kind == CLAIM and owner.kind == POD
        if not (has_it or dooms or (obj.controller and reference.get("controller"))):
            added.append({**reference, "uid": owner.uid})
    write = Edit((Change.of(obj, ("metadata", "ownerReferences"), [*obj.owners, *added]),))
    names = some([f"{each['kind']} {each['name']}" for each in added])
    step = step_on(obj, Action.RELABEL, "give it back to its owner", write, names)
    return [step] if added else []


def _give_to_managers(obj: Object, old: Json) -> list[Step]:
    def key(entry: Json) -> tuple[object, ...]:
        return tuple(map(entry.get, ("manager", "operation", "subresource")))

    others = [each for each in obj.writers if each.get("manager") != OUR_NAME]
    entries = [each for each in _old_managers(old) if key(each) not in map(key, others)] + others
    write = _SetManagers((Change.of(obj, _MANAGERS, entries),))
    return [replace(_managers_step(obj.ref), write=write, seen=obj)] if _old_managers(old) else []


def _is_ours(obj: Object) -> bool:
    return any(each.get("manager") == OUR_NAME for each in obj.writers)


def _old_managers(old: Json) -> list[Json]:
    return [
        each
        for each in old.get("managedFields", [])
        if each.get("manager") != OUR_NAME and each.get("subresource") != "status"
    ]


def _managers_step(ref: Ref) -> Step:
    # By name, so that consent to the first plan covers the new object.
    consequence = "the next upgrade works as before"
    return Step(Action.REPAIR_MANAGERS, ref.by_name, "put back its field managers", consequence)


class _SetManagers(Edit):
    """It does not test the old entries, which change with each status of a starting workload."""

    def request(self, ref: Ref, current: Object | None) -> Request:
        assert current is not None
        method, path, same_object = Edit(()).request(current.ref, current)
        return Request(method, path, [*same_object, self.changes[0].operations()[-1]])

    def applies(self, current: Object) -> bool:
        return True

    def holds(self, current: Object | None) -> bool:
        return current is None or not _is_ours(current)
