"""Puts back what holds state: the namespace, its Secrets, ConfigMaps and claims.

One object that cannot come back holds up no other.
"""

from __future__ import annotations

from dataclasses import replace

from kubectl_unstick.checks.storage.lost import recreate_claim
from kubectl_unstick.checks.storage.volumes import point_at
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals.rescue import storage
from kubectl_unstick.goals.rescue.capture import SERVICE_ACCOUNT, account_of
from kubectl_unstick.goals.rescue.saved import SavedNamespace
from kubectl_unstick.kube.storage import UNCLAIMED, claim_ref, policy, volume_ref
from kubectl_unstick.kube.webhooks import called_for
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import CLAIM, CONFIG_MAP, NAMESPACE, SECRET
from kubectl_unstick.model.objects import Json, Object, Ref
from kubectl_unstick.model.steps import Risk, Step, step_on
from kubectl_unstick.model.text import Advice, some
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.model.writes import Change, Create, Edit
from kubectl_unstick.safety.admission import exemptions
from kubectl_unstick.safety.admission.probes import refusals
from kubectl_unstick.safety.fallout.ownership import is_going

# Secrets come before the other content, because they may be nowhere but in memory.
_FIRST = {NAMESPACE: -2, SECRET: -1}


def creation(copy: Object, consequence: str = "") -> Step:
    # Secrets, and Helm's values, are never printed.
    command = "" if copy.kind == NAMESPACE else "# not shown: the request holds the object's data"
    step = Step(Action.CREATE, copy.ref, "create it again", consequence, Create(copy.raw))
    return replace(step, rank=_FIRST.get(copy.kind, 0), command=command)


def later(step: Step, event: str) -> Step:
    """Without its write, so that no dry run is sent for it in every round."""
    return replace(step, write=None, waits_for=event)


def old_namespace(saved: SavedNamespace) -> Object:
    bare = {"apiVersion": "v1", "kind": NAMESPACE.name, "metadata": {"name": saved.name}}
    return next(iter(saved.objects(NAMESPACE)), Object(NAMESPACE, bare))


def content(saved: SavedNamespace) -> list[Object]:
    """After a finished rescue only what differed, since the user may have deleted any other."""
    copies = [
        each for kind in (SERVICE_ACCOUNT, SECRET, CONFIG_MAP) for each in saved.objects(kind)
    ]
    return [each for each in copies if not saved.restored_uid or str(each.ref) in saved.differing]


async def missing(context: CheckContext, namespace: Object, saved: SavedNamespace) -> list[Finding]:
    """Once the namespace is back. Empty when all is back that can be."""
    findings = await _missing_content(context, saved)
    if not saved.restored_uid:
        findings += await _rebindings(context, saved)
        relabel = _relabelling(namespace, old_namespace(saved).raw)
        if relabel and not context.earlier.did(Action.RELABEL):
            findings.append(fixable(namespace.ref, "somebody else has created it again", relabel))
    findings = await _unrefused_first(context, namespace, findings)
    # What cannot come back ends the run, so it is told last.
    return [each for each in findings if each.state is not State.LEFT] or findings


def fixable(ref: Ref, detail: str, steps: list[Step]) -> Finding:
    return Finding(ref, Cause.DELETED_BY_MISTAKE, State.FIXABLE, "", detail, steps=steps)


async def _missing_content(context: CheckContext, saved: SavedNamespace) -> list[Finding]:
    """What somebody else has created meanwhile stays as they made it. Notes what differs."""
    view, copies = context.view, content(saved)
    there = await side_by_side(view.get(copy.ref) for copy in copies)
    created = {step.ref for step in context.earlier.of(Action.CREATE)}
    findings, differing = [], set(saved.differing)
    # Those that we no longer look at were verified before.
    verified = saved.secret_names - {copy.name for copy in copies if copy.kind == SECRET}
    for copy, obj in zip(copies, there):
        step = creation(copy)
        if not obj:
            account = Ref(SERVICE_ACCOUNT, saved.name, account_of(copy))
            if account.name and await view.get(account) is None:
                step = later(step, "its ServiceAccount is back")
            if obj is None or copy.ref not in created:
                findings.append(fixable(copy.ref, "it is saved", [step]))
        elif obj.deleting:
            finding = fixable(copy.ref, "it is saved", [later(step, "the old object has gone")])
            findings.append(replace(finding, children=await context.follow_deletion(obj)))
        elif going := await _about_to_go(context, obj):
            findings += going
        # Controllers fill in ConfigMaps, such as CA bundles, as soon as we have created them.
        elif _same_data(copy, obj) or (copy.kind == CONFIG_MAP and copy.ref in created):
            differing.discard(str(copy.ref))
            verified |= {copy.name} if copy.kind == SECRET else set()
        else:
            differing.add(str(copy.ref))
            findings += [] if saved.folder else await _keep_in_cluster(context, saved, copy)
    saved.differing, saved.verified = sorted(differing), verified
    return findings


def _same_data(copy: Object, obj: Object) -> bool:
    if account_of(copy):
        return bool(copy.get("data", {}).items() <= obj.get("data", {}).items())
    return all(copy.get(key, {}) == obj.get(key, {}) for key in ("data", "binaryData"))


def spare_name(saved: SavedNamespace, name: str) -> str:
    return f"{name[:230].rstrip('.-')}-rescued-{saved.uid[:5]}"


async def _keep_in_cluster(
    context: CheckContext, saved: SavedNamespace, copy: Object
) -> list[Finding]:
    """For want of a disk. Without its labels and type, so that no tool takes it for its own."""
    metadata = {"name": spare_name(saved, copy.name), "namespace": copy.namespace}
    data = {key: copy.raw[key] for key in ("data", "binaryData") if key in copy.raw}
    spare = Object(copy.kind, Object(copy.kind, {"metadata": metadata, **data}).manifest())
    step = replace(creation(spare), summary=f"keep the old data of {copy.ref}")
    is_kept = await context.view.get(spare.ref)
    return [] if is_kept else [fixable(spare.ref, f"{copy.ref} is back with other data", [step])]


async def _about_to_go(context: CheckContext, obj: Object) -> list[Finding]:
    """A leftover of a namespace that was forced away looks rescued, until its owner takes it."""
    if obj.deleting or not (obj.owners and await is_going(context, obj, if_unread=False)):
        return []
    detail = "it is about to go with its owner; we create it again after that"
    return [Finding(obj.ref, Cause.GOING, State.WAITING, "its owner", detail)]


async def _unrefused_first(
    context: CheckContext, namespace: Object, findings: list[Finding]
) -> list[Finding]:
    """Creates what the server takes, before a refusal of something else can end the run."""
    steps = [step for each in findings for step in each.steps if step.ready]
    refused = await refusals(context, [step for step in steps if step.action is Action.CREATE], ())
    others = any(step not in refused for step in steps)
    settling = context.wait_for(WaitFor.NEW_NAMESPACE, namespace.created_at)

    def change(finding: Finding) -> Finding:
        refusal = next((refused[step] for step in finding.steps if step in refused), None)
        if refusal is None or (refusal.hooks and not others):
            return finding
        if others or settling:
            steps = [
                later(step, "the server takes it") if step in refused else step
                for step in finding.steps
            ]
            return replace(finding, steps=steps)
        return replace(
            finding,
            cause=Cause.WRITE_REFUSED,
            state=State.LEFT,
            held_by="the server",
            detail="it could not be created again",
            evidence=[refusal.said],
            advice=["lift what refuses it, then run this again"],
            steps=[],
        )

    return list(map(change, findings))


async def foreseen_exemptions(
    context: CheckContext, saved: SavedNamespace, waits_for: str
) -> list[Finding]:
    """No dry run reaches a webhook before the namespace is back, so ask with the first plan."""
    secrets = list(map(creation, saved.objects(SECRET)))
    findings = []
    for hook in await called_for(context.view, secrets[0]) if secrets else ():
        trouble = await hook.backend.trouble(context.view) if hook.fails_closed else ""
        if trouble and context.view.minor_version >= exemptions.FIRST_MINOR_VERSION:
            refs = [step.ref for step in secrets]
            steps = await exemptions.exemption(context, hook, refs, Action.EXEMPT, Risk.WEBHOOK)
            finding = exemptions.dead_webhook(hook, trouble)
            findings.append(replace(finding, steps=[later(step, waits_for) for step in steps]))
    return findings


def _relabelling(namespace: Object, manifest: Json) -> list[Step]:
    """For a namespace that somebody else created again. What they wrote stays."""
    changes, keys = [], []
    for field in ("labels", "annotations"):
        now = namespace.get(f"metadata.{field}", {})
        missing = {
            key: value
            for key, value in manifest["metadata"].get(field, {}).items()
            if key not in now
        }
        keys += list(missing)
        if now:
            changes += [Change(("metadata", field, key), None, missing[key]) for key in missing]
        elif missing:
            changes.append(Change.of(namespace, ("metadata", field), missing))
    summary = "put back its labels and annotations"
    step = step_on(namespace, Action.RELABEL, summary, Edit(tuple(changes)), some(keys))
    return [step] if changes else []


def saved_claims(saved: SavedNamespace) -> list[tuple[Object, Ref]]:
    """Each with its volume."""
    return [(copy, volume) for copy in saved.objects(CLAIM) if (volume := volume_ref(copy))]


async def reservations(context: CheckContext, saved: SavedNamespace, waits_for: str) -> list[Step]:
    """While there is no namespace to create the claims in."""

    async def steps(copy: Object, ref: Ref) -> list[Step]:
        volume = await context.view.get(ref)
        holder = claim_ref(volume) if volume else None
        if not volume or (holder and holder.by_name != copy.ref):
            return []
        reserve = [point_at(volume, copy.ref)] if holder != copy.ref else []
        return [*reserve, (await recreate_claim(context, copy)).after(waits_for)]

    found = await side_by_side(steps(*pair) for pair in saved_claims(saved))
    return [step for listed in found for step in listed]


async def _rebindings(context: CheckContext, saved: SavedNamespace) -> list[Finding]:
    """Empty when every claim that can be is Bound."""
    found = await side_by_side(_rebinding(context, *pair) for pair in saved_claims(saved))
    findings = [finding for listed in found for finding in listed]
    for name, volumes in saved.ambiguous_claims.items():
        ref = Ref(CLAIM, saved.name, name)
        if required(await context.view.get(ref)) is None:
            choices = (context.commands.unstick("pv", each, "--rescue") for each in volumes)
            advice: list[str] = [Advice("if this is the right one", command) for command in choices]
            findings.append(_left(ref, "several volumes had a claim of this name", advice))
    return findings


async def _rebinding(context: CheckContext, copy: Object, ref: Ref) -> list[Finding]:
    volume, claim = await context.view.get(ref), required(await context.view.get(copy.ref))
    if isinstance(volume, Unread):
        advice = ["have an administrator run this command"]
        return [_left(copy.ref, f"we may not read its volume, {ref}", advice)]
    if volume is None and not _was_let_go(context, ref):
        return []
    if findings := storage.volume_findings(context, ref, volume, None):
        return findings
    holder = claim_ref(volume) if volume else None
    if holder and holder.by_name != copy.ref:
        detail = f"{ref} now belongs to claim {holder.namespace}/{holder.name}"
        return [_left(copy.ref, detail, [])]
    if claim and (doomed := await _about_to_go(context, claim)):
        return doomed
    from_copy = replace(context, saved=lambda _: [copy])
    # One claim that cannot come back must not hold up the others.
    return [
        replace(each, state=State.LEFT) if each.state is State.BLOCKED else each
        for each in await storage.claim_findings(from_copy, copy.ref, claim, volume)
    ]


def _was_let_go(context: CheckContext, volume: Ref) -> bool:
    """Only its object went: somebody had deleted it too, and its disk was kept."""
    copy = next(iter(context.saved(volume)), None)
    return copy is not None and copy.deleting and policy(copy) == "Retain"


async def lost_volumes(context: CheckContext, saved: SavedNamespace) -> tuple[list[str], list[str]]:
    """What is lost, and what may be."""
    lost, maybe_lost = [], []
    for copy, ref in saved_claims(saved):
        before = next((each for each in context.saved(ref) if policy(each) == "Delete"), None)
        if await context.view.get(ref) is None:
            lost.append(f"the data of {copy.ref}: {ref} has gone")
        elif before and before.phase in UNCLAIMED:
            maybe_lost.append(
                f"the data of {copy.ref}: {ref} was Released before we set Retain,"
                " so its driver may have destroyed the disk"
            )
    return lost, maybe_lost


def _left(claim: Ref, detail: str, advice: list[str]) -> Finding:
    return Finding(claim, Cause.DELETED_BY_MISTAKE, State.LEFT, "", detail, advice=advice)
