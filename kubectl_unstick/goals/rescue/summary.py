"""What a rescue tells the user: at once, while they can still act, and at the end."""

from __future__ import annotations

from collections import defaultdict

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import content_of
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.cleanup import Destruction, destroyed_outside
from kubectl_unstick.goals.rescue import restore
from kubectl_unstick.goals.rescue.capture import account_of
from kubectl_unstick.goals.rescue.saved import Part, SavedNamespace
from kubectl_unstick.kube.storage import BY_CLAIM_KIND
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.kinds import CONFIG_MAP, DEPLOYMENT, SCALABLE, SECRET
from kubectl_unstick.model.objects import OUR_NAME, Json, Object, Ref, dig
from kubectl_unstick.model.options import Commands, Options
from kubectl_unstick.model.text import Advice, count, some

_MANY = 20


async def alerts(
    context: CheckContext, namespace: Object | None, saved: SavedNamespace
) -> list[Advice]:
    """For the first round. Later ones would only repeat them, with other numbers."""
    if context.earlier_goal is not None or saved.restored_uid:
        return []
    found = await _outside(context, namespace) if namespace and namespace.deleting else []
    return found + [Advice(f"already lost: {each}") for each in saved.lost]


async def _outside(context: CheckContext, namespace: Object) -> list[Advice]:
    """What we cannot stop: controllers that clean up outside the cluster as their objects go."""
    content = await content_of(context.view, namespace.name)
    # Retain has made claims and snapshots safe.
    objects = [obj for obj in content.objects if obj.finalizers and obj.kind not in BY_CLAIM_KIND]
    found = await side_by_side(destroyed_outside(context, obj) for obj in objects)
    by_controller: dict[object, list[tuple[Ref, Destruction]]] = defaultdict(list)
    for obj, destructions in zip(objects, found):
        for each in destructions:
            by_controller[each.workload or each.finalizer].append((obj.ref, each))
    return [_alert(context, listed) for listed in by_controller.values()]


def _alert(context: CheckContext, listed: list[tuple[Ref, Destruction]]) -> Advice:
    first = listed[0][1]
    names = (
        f"{ref} ({', '.join(each.identifiers)})" if each.identifiers else str(ref)
        for ref, each in listed
    )
    who = first.workload.described if first.workload else f"the controller of {first.finalizer}"
    will = "will" if all(each.certain for _, each in listed) else "may"
    text = (
        f"{who} {will} now destroy what it manages outside the cluster for"
        f" {some(list(dict.fromkeys(names)), _MANY)}. We cannot prevent that"
    )
    if first.workload and first.workload.kind in SCALABLE:
        stop = context.commands.kubectl("scale", *first.workload.words, "--replicas=0")
        return Advice(f"{text}. To stop that controller, run this now", stop)
    return Advice(f"{text}. Stop that controller now, or protect those resources at their provider")


def where_it_is(saved: SavedNamespace, options: Options) -> list[Advice]:
    told = _where_secrets_are(saved, options)
    if saved.disk_failed:
        text = (
            "no temporary folder can be written either, so we cannot keep the workloads. To save"
            " them, run this now in another terminal too, with --backup-dir"
        )
        return [Advice(text), *told]
    if saved.root not in (None, options.backup_dir):
        text = f"saved a copy in {saved.folder} instead. If this run is cut off, go on with"
        return [Advice(text, _again(saved, options)), *told]
    return told


def _again(saved: SavedNamespace, options: Options) -> str:
    is_usual = saved.root == options.backup_dir
    flags = options.backup_flags if is_usual else [f"--backup-dir={saved.root}"]
    return options.commands.unstick("ns", saved.name, "--rescue", "--yes", *flags)


def _where_secrets_are(saved: SavedNamespace, options: Options) -> list[Advice]:
    names = [each.name for each in saved.objects(SECRET)]
    if not names:
        return []
    if saved.folder is None:
        text = f"these Secrets are only in memory, so do not stop this run: {some(names, _MANY)}"
        return [Advice(text)]
    fate = (
        "The copies stay (--save-secrets)"
        if options.intent.save_secrets
        else "Each copy is removed once its Secret is back"
    )
    file = saved.folder / Part.SECRETS.value
    return [Advice(f"saved {count(len(names), 'Secret')} in {file}, for you alone to read. {fate}")]


async def result(context: CheckContext, namespace: Object, saved: SavedNamespace) -> Plan:
    """Exit 0 needs proof that nothing is lost. Records the rescue as finished."""
    target = namespace.ref.by_name
    applied = {step.action for step in context.earlier.applied}
    if not saved.restored_uid:
        await _count_losses(context, saved)
        saved.restored_uid = namespace.uid
    elif applied and Action.CREATE not in applied:
        return Plan(target, result="its objects have their field managers and owners again")
    elif not (applied or saved.lost or saved.maybe_lost or saved.differing):
        return Plan(target, result="not being deleted; nothing to rescue")
    claims = await side_by_side(
        context.view.get(each.ref) for each, _ in restore.saved_claims(saved)
    )
    bound = sum(each.phase == "Bound" for each in claims if each)
    state = f"is Active, with {count(bound, 'claim')} Bound"
    notes = [f"Lost: {each}" for each in saved.lost]
    notes += [f"May be lost: {each}" for each in saved.maybe_lost]
    notes += _differences(saved)
    if tokens := [str(each.ref) for each in saved.objects(SECRET) if account_of(each)]:
        notes.append(f"The old tokens no longer work. Hand out the new ones from {some(tokens)}")
    if saved.lost or saved.differing:
        return Plan(target, result=f"rescued in part: it {state}", notes=notes, exit=Exit.STUCK)
    if saved.maybe_lost:
        text = f"{target} {state}, but we cannot prove that nothing was lost"
        return Plan(target, result=text, notes=notes, exit=Exit.CANNOT_TELL)
    return Plan(target, result=f"rescued: it {state}", notes=notes)


async def _count_losses(context: CheckContext, saved: SavedNamespace) -> None:
    lost, maybe_lost = await restore.lost_volumes(context, saved)
    refs = [Ref(SECRET, saved.name, name) for name in sorted(saved.missing_secrets)]
    there = await side_by_side(map(context.view.get, refs))
    if names := ", ".join(str(ref) for ref, obj in zip(refs, there) if not obj):
        lost.append(f"{names}: the data is not among the files of run {saved.earlier_run}")
    if saved.disk_failed and (rest := saved.of(Part.REST, Part.BY_HAND)):
        lost.append(f"{_names(rest)}, which we could not save")
    saved.lost += lost
    saved.maybe_lost += maybe_lost


def _differences(saved: SavedNamespace) -> list[str]:
    notes = []
    for kind, part in ((SECRET, Part.SECRETS), (CONFIG_MAP, Part.STATE)):
        copies = [each for each in saved.objects(kind) if str(each.ref) in saved.differing]
        spares = (f"{kind.type}/{restore.spare_name(saved, each.name)}" for each in copies)
        where = (
            f"{saved.folder / part.value}. To put it back, delete the new object and run this again"
            if saved.folder
            else ", ".join(spares)
        )
        if copies:
            notes.append(
                f"Somebody else has created {_names([each.raw for each in copies])} again, and the"
                f" data differs. A rescued disk may need the old data, which is in {where}"
            )
    return notes


def next_steps(saved: SavedNamespace, options: Options) -> list[str]:
    """What is left for the user, once the state is back."""
    rest, by_hand = saved.of(Part.REST), saved.of(Part.BY_HAND)
    if saved.folder is None:
        unsaved = [] if saved.disk_failed else rest + by_hand
        return [f"Not saved, because of --no-backup: {_names(unsaved)}"] if unsaved else []
    notes = []
    if by_hand:
        notes.append(
            f"These have run already, or an owner may make them again: {_names(by_hand)}."
            f" So they are saved apart, in {saved.folder / Part.BY_HAND.value}"
        )
    owned = [
        f"{ref} ({owner['kind']} {owner['name']})"
        for ref, metadata in saved.metadata.items()
        for owner in metadata["ownerReferences"]
        if ref.kind in (SECRET, CONFIG_MAP) and owner.get("controller")
    ]
    again = _again(saved, options)
    if owned:
        notes.append(
            Advice(
                f"An owner may refuse its object until it gets it back: {some(owned, _MANY)}. If"
                " you create the owners in another way, run this afterwards",
                again,
            )
        )
    notes += _paused(options.commands, saved)
    if rest:
        # Client-side apply would overwrite last-applied-configuration, and fails on large objects.
        file = str(saved.folder / Part.REST.value)
        apply = options.commands.kubectl(
            "apply", "--server-side", f"--field-manager={OUR_NAME}", "-f", file
        )
        notes.append(
            Advice(
                f"No workload was started. To create the rest ({count(len(rest), 'object')}),"
                " with its old field managers and owners",
                f"{apply} && {again}",
            )
        )
    return notes


def _paused(commands: Commands, saved: SavedNamespace) -> list[str]:
    return [
        Advice(
            f"deployment/{name} is paused, so it gets no pods until you resume it",
            commands.kubectl("rollout", "resume", f"deployment/{name}", "-n", saved.name),
        )
        for each in saved.of(Part.REST)
        if each["kind"] == DEPLOYMENT.name and dig(each, ("spec", "paused"))
        for name in [each["metadata"]["name"]]
    ]


def _names(manifests: list[Json]) -> str:
    return some([f"{each['kind'].lower()}/{each['metadata']['name']}" for each in manifests], _MANY)
