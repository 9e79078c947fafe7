"""What `helm uninstall` would do: the deletion of a release's objects, between its hooks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.checks.helm import hooks, manifests
from kubectl_unstick.checks.helm.releases import UNINSTALLED, Release, owns, read
from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals.what_if.deletion import of_deleting
from kubectl_unstick.kube.binding import node_demands, nodes_fitting
from kubectl_unstick.kube.references import needs_of
from kubectl_unstick.model import kinds
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import NotFoundError
from kubectl_unstick.model.forecast import Forecast, Prediction
from kubectl_unstick.model.objects import Json, Object, Ref, dig
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import Advice, some
from kubectl_unstick.model.writes import Create
from kubectl_unstick.safety.admission.probes import Reason, refusals

_NO_NODE = "no node fits"
_STORES = (kinds.CLAIM, kinds.VOLUME, kinds.NAMESPACE)


async def forecast(context: CheckContext, targets: Sequence[Ref]) -> Forecast:
    releases = []
    for ref in targets:
        if release := await read(context.view, ref, context.intent.helm_driver):
            releases.append(release)
        elif not context.ignore_not_found:
            raise NotFoundError(f"{ref.described} not found")
    # After `helm uninstall --keep-history`, only the records are left to delete.
    installed = [each for each in releases if each.latest.status != UNINSTALLED]
    with_hooks = [] if context.intent.no_hooks else installed
    objects, notes = [], []
    for release in with_hooks:
        known = await hooks.hooks_of(context, release.latest)
        due = [hook for hook in known if hook.events & hooks.DELETE_EVENTS]
        # Helm deletes a hook's object before it creates it again, or once it has succeeded.
        objects += [
            hook.live
            for hook in due
            if hook.live and hook.live.kind in _STORES and hook.policies != {"hook-failed"}
        ]
        if work := [hook.title for hook in due if hook.title.startswith(("job/", "pod/"))]:
            notes.append(
                f"We cannot see what these hooks do, or whether they succeed: {some(work)}"
            )
    for release in installed:
        live = await manifests.live(
            context.view, await manifests.entries(context.view, release.latest)
        )
        going = [obj for entry, obj in live if not entry.keep]
        objects += going
        if kept := [str(obj.ref) for entry, obj in live if entry.keep]:
            notes.append(f"Not deleted by helm, because of {manifests.KEEP_POLICY}: {some(kept)}")
        if others := [str(obj.ref) for obj in going if not owns(release.owner, obj)]:
            notes.append(f"Not the release's any more, so only some helms delete: {some(others)}")
    question = f"uninstalling {some([each.ref.described for each in releases]) or 'nothing'}"
    answer, freeing = await of_deleting(context, question, objects)
    # They are not named on the command line, so a Namespace or a CRD among them is taken along.
    along = [
        Prediction(obj.ref, Cause.TAKEN_ALONG, "it is in the release's manifest")
        for obj in objects
        if obj.kind in (kinds.NAMESPACE, kinds.CRD) and not obj.deleting
    ]
    gone = {ref.by_name for ref in (*answer.rest, *(each.ref for each in answer.destroyed))}
    told = {each.ref for each in along}
    commands, stuck = [], []
    for release in releases:
        failing = await _failing_hooks(context, release, gone) if release in with_hooks else []
        commands.append(_command(context, release, hooks_fail=bool(failing)))
        stuck += failing
    return replace(
        answer,
        targets=[each.ref for each in releases],
        destroyed=[*answer.destroyed, *along],
        rest=[ref for ref in answer.rest if ref not in told],
        hangs=[*stuck, *answer.hangs],
        way=[*answer.way, *commands, *freeing] if answer.way or freeing or stuck else [],
        notes=[*notes, *answer.notes],
    )


def _command(context: CheckContext, release: Release, *, hooks_fail: bool) -> Advice:
    flags = [
        *context.intent.pasted.words,
        *["--no-hooks"] * (hooks_fail or context.intent.no_hooks),
    ]
    command = release.helm(context.commands, "uninstall", release.ref.name, *flags)
    text = "do the work of its hooks yourself, and uninstall without them"
    return Advice(text if hooks_fail else "uninstall it", command)


async def _failing_hooks(
    context: CheckContext, release: Release, gone: set[Ref]
) -> list[Prediction]:
    record, found = release.latest, []
    known = {hook.title: hook for hook in await hooks.hooks_of(context, record)}
    made: set[Ref | None] = set()
    for event in ("pre-delete", "post-delete"):
        entries = [
            entry
            for hook in record.hooks
            if event in (hook.get("events") or ())
            for entry in await manifests.entries_in(context.view, record, hook.get("manifest"))
        ]
        made.update(entry.ref for entry in entries)
        for entry in entries:
            if entry.ref is None:
                ref, why = release.ref, f"the server has no kind for {entry.title}"
            elif known[str(entry.ref)].blocks_retry:
                ref, why = entry.ref, "an earlier run left it, and helm cannot replace it"
            else:
                by_then = gone if event == "post-delete" else set()
                hook = Object(entry.ref.kind, entry.content)
                ref, why = entry.ref, await _cannot_start(context, entry.ref, hook, made, by_then)
                if not (why or known[str(ref)].live):
                    why = await _refused(context, ref, entry.content, "it", by_then)
            if why:
                # An autoscaler may bring a node.
                certain = not why.startswith(_NO_NODE)
                found.append(
                    Prediction(ref, Cause.HELM_DELETE_HOOK, f"{event} hook: {why}", certain)
                )
    return found


async def _cannot_start(
    context: CheckContext, ref: Ref, hook: Object, made: set[Ref | None], gone: set[Ref]
) -> str:
    """`made` is what the hooks bring along themselves."""
    pod = {kinds.JOB: hook.get("spec.template"), kinds.POD: hook.raw}.get(ref.kind)
    spec = dig(pod, ("spec",))
    if not isinstance(spec, dict):
        return ""
    account = Ref(kinds.SERVICE_ACCOUNT, ref.namespace, spec.get("serviceAccountName") or "default")
    placed = Object(kinds.POD, {"metadata": {"namespace": ref.namespace}, "spec": spec})
    for need in (account, *needs_of(placed, kinds.CONFIG_MAP, kinds.SECRET, kinds.CLAIM)):
        if need in gone and need not in made:
            return f"it needs {need}, which helm has deleted by then"
        if need not in made and await context.view.get(need, whole=False) is None:
            return f"it needs {need}, which does not exist"
    with only_for_detail():
        for demand, terms in node_demands(placed).items():
            fitting = await nodes_fitting(context.view, terms)
            if fitting == set() and await context.view.objects(kinds.NODE, whole=False):
                return f"{_NO_NODE} {demand}"
    metadata = {"name": ref.name, "labels": dig(pod, ("metadata", "labels"))}
    # The hooks' own account does not exist yet, and the server would look no further.
    spec = {**spec, "serviceAccountName": "default"} if account in made else spec
    manifest = {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}
    why = await _refused(
        context, Ref(kinds.POD, ref.namespace, ref.name), manifest, "its pod", gone
    )
    return "" if account in made and re.search("service.?account", why, re.I) else why


async def _refused(
    context: CheckContext, ref: Ref, manifest: Json, what: str, gone: set[Ref]
) -> str:
    """By today's cluster, so not if the namespace, quota or webhook will have changed by then."""
    step = Step(Action.CREATE, ref, "create", write=Create(manifest))
    with only_for_detail():
        refusal = (await refusals(context, [step], ())).get(step)
    if refusal is None or refusal.reason in (Reason.FORBIDDEN, Reason.NO_NAMESPACE):
        return ""
    goes = any(hook.configuration.ref.by_name in gone for hook in refusal.hooks)
    has_room = gone and "exceeded quota" in refusal.said
    return "" if goes or has_room else f"{what} is refused: {refusal.said}"
