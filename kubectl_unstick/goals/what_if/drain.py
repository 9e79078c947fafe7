"""What `kubectl drain` would refuse, lose and interrupt on one node. It is no scheduler."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.checks.nodes import evictions
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, required
from kubectl_unstick.context import CheckContext
from kubectl_unstick.goals.what_if import losses
from kubectl_unstick.kube import owners, storage
from kubectl_unstick.kube.binding import node_demands, nodes_fitting
from kubectl_unstick.kube.nodes import node_named, pods_on
from kubectl_unstick.kube.pods import awaits_kubelet, is_finished, is_ready, pods_selected
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import CannotTellError, NotFoundError
from kubectl_unstick.model.findings import Finding, walk
from kubectl_unstick.model.forecast import Forecast, Prediction
from kubectl_unstick.model.kinds import CLAIM, SERVICE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Pasted
from kubectl_unstick.model.steps import allow_flag
from kubectl_unstick.model.text import Advice, prefixed, some
from kubectl_unstick.safety.fallout.cascade import fallout_of_deleting

_NO_SCHEDULER = (
    "Capacity is not checked: we do not know whether other nodes have room for its pods."
)


async def forecast(context: CheckContext, targets: Sequence[Ref]) -> Forecast:
    (ref,), view = targets, context.view
    node, answer = required(await view.get(ref)), Forecast(f"draining {ref}", [ref])
    if node is None and context.ignore_not_found:
        return replace(answer, targets=[])
    if node is None:
        raise NotFoundError(f"{ref} not found")
    try:
        outlook = await evictions.outlook(context, node)
    except CannotTellError:
        # The view has noted what it was.
        return answer
    flags, bare = context.intent.pasted, []
    if flags.force:
        detail = "--force deletes it, and no controller creates it again"
        bare = [
            Prediction(it.ref, it.cause, detail)
            for it in outlook.blockers
            if it.cause is Cause.BARE_POD
        ]
        outlook.blockers = [each for each in outlook.blockers if each.cause is not Cause.BARE_POD]
    waits = flags.grace_period != 0 and flags.skip_wait_for_delete_timeout <= 0
    needed = _needed(flags, required(await pods_on(view, node.name, flags.pod_selector)))
    assumed = [each for each in needed.words if each not in flags.words]
    running = [pod for pod in outlook.pods if not (pod.deleting or is_finished(pod))]
    fallout = await fallout_of_deleting(context, filter(storage.claim_names, running))
    volumes, _ = await losses.of(context, fallout)
    scratch = list(filter(None, map(_scratch_data, running)))
    pinned = list(filter(None, await side_by_side(_pinned(view, node, pod) for pod in running)))
    silenced = await _silenced(view, node, running)

    destroyed = [*volumes, *scratch, *bare]
    told = {each.ref for each in destroyed}
    notes = [*outlook.doubts, *outlook.remarks]
    if assumed:
        notes.append(f"We assume {' '.join(assumed)}: without that, kubectl refuses this node.")
    answer = replace(
        answer,
        targets=[node.ref],
        destroyed=destroyed,
        rest=[pod.ref for pod in outlook.pods if pod.ref not in told],
        hangs=[
            *map(_hang, outlook.blockers),
            *await _if_down(view, node, running if waits else []),
        ],
        breaks=[*pinned, *silenced],
        notes=[*notes, _NO_SCHEDULER],
        unread=["the server's answer to an eviction"] if outlook.is_unproven else [],
    )
    before = [
        *await losses.retaining(context, fallout.volumes),
        *(f"copy what you need out of {each.ref.described}" for each in scratch),
        *(f"let {each.ref.described} run elsewhere, or accept its downtime" for each in pinned),
        *(f"give {each.ref.described} a pod on another node" for each in silenced),
    ]
    if not (before or answer.hangs):
        return answer
    return replace(answer, way=[*before, *_draining(context, node, outlook, needed)])


def _needed(flags: Pasted, pods: list[Object]) -> Pasted:
    """With the two flags that every drain is taken to have, where kubectl would ask for them."""
    running = [pod for pod in pods if not is_finished(pod)]
    daemons = any(map(evictions.is_daemon, running))
    volumes = (
        it for pod in running if not evictions.stays(pod) for it in pod.get("spec.volumes", [])
    )
    scratch = any("emptyDir" in each for each in volumes)
    return flags._replace(
        ignore_daemonsets=flags.ignore_daemonsets or daemons,
        delete_emptydir_data=flags.delete_emptydir_data or scratch,
    )


def _hang(blocker: Finding) -> Prediction:
    below = [each for _, each in walk(blocker.children)]
    held = [str(each.ref) for each in below if each.cause is Cause.BUDGETED_POD]
    detail = f"{blocker.held_by}: {blocker.detail}" if blocker.finalizer else blocker.detail
    return Prediction(
        blocker.ref,
        blocker.cause,
        f"{detail}; it holds {some(held)}" if held else detail,
        # It waits only for pods that are starting.
        certain=blocker.cause is not Cause.NOT_READY,
        evidence=[*blocker.evidence, *(f"{each.ref}: {each.detail}" for each in below)],
    )


async def _if_down(view: View, node: Object, pods: list[Object]) -> list[Prediction]:
    state = await node_named(view, node.name)
    detail = f"{state}, so nothing would confirm that its pods have stopped"
    is_held = state.down and any(map(awaits_kubelet, pods))
    return [Prediction(node.ref, Cause.NODE_DOWN, detail)] if is_held else []


def _draining(
    context: CheckContext, node: Object, outlook: evictions.Outlook, flags: Pasted
) -> list[str]:
    commands, chain = context.commands, [each for _, each in walk(outlook.blockers)]
    way: list[str] = [
        prefixed(f"{each.ref.described}: ", advice) for each in chain for advice in each.advice
    ]
    if steps := [step for each in chain for step in each.steps]:
        consent = allow_flag(risk for step in steps for risk in step.risks)
        way += [
            Advice("cordon it", commands.kubectl("cordon", node.name)),
            Advice("clear the way", commands.unstick("node", node.name, "--yes", *consent)),
        ]
    bare = [pod for pod in outlook.pods if not (pod.controller or is_finished(pod))]
    force = flags.force or bool(bare) or any(each.cause is Cause.BARE_POD for each in chain)
    words = flags._replace(ignore_daemonsets=True, force=force).words
    return [*dict.fromkeys(way), Advice("drain it", commands.kubectl("drain", node.name, *words))]


def _scratch_data(pod: Object) -> Prediction | None:
    """What is only in memory would not outlive a reboot either."""
    names = [
        volume["name"]
        for volume in pod.get("spec.volumes", [])
        if "emptyDir" in volume and not (volume["emptyDir"] or {}).get("medium")
    ]
    detail = f"the data in emptyDir {some(names)} goes with the pod"
    return Prediction(pod.ref, Cause.EMPTY_DIR, detail) if names else None


async def _pinned(view: View, node: Object, pod: Object) -> Prediction | None:
    """Whether its replacement could run on this node alone."""
    if not pod.controller:
        return None
    demands = node_demands(pod)
    for name in sorted(storage.claim_names(pod)):
        claim = await view.get(Ref(CLAIM, pod.namespace, name))
        # An ephemeral claim is made anew, wherever the new pod is.
        lasts = claim and claim.controller.get("uid") != pod.uid
        if volume := claim and lasts and await storage.volume_of(view, claim):
            demands[str(volume.ref)] = volume.get(
                "spec.nodeAffinity.required.nodeSelectorTerms", []
            )
    pins = [by for by, terms in demands.items() if await nodes_fitting(view, terms) == {node.name}]
    owner = await owners.owner(view, pod, pod.controller)
    if owner and owner.get("spec.template.spec.nodeName"):
        pins.append("the nodeName in its template")
    detail = f"{' and '.join(pins)} ties it to this node, so it cannot run anywhere else"
    return Prediction(pod.ref, Cause.PINNED_TO_NODE, detail) if pins else None


async def _silenced(view: View, node: Object, pods: list[Object]) -> list[Prediction]:
    """The Services that have no Ready pod but these."""
    leaving, found = {pod.uid for pod in pods}, []
    namespaces = sorted({pod.namespace for pod in pods if is_ready(pod)})
    for by_node in await side_by_side(_on_one_node(view, each) for each in namespaces):
        for service, ready in by_node.get(node.name, []):
            if leaving.issuperset(pod.uid for pod in ready):
                names = some([str(pod.ref) for pod in ready])
                detail = f"it has no Ready pod until a new one starts: all are here ({names})"
                found.append(Prediction(service, Cause.LAST_READY_POD, detail))
    return found


async def _on_one_node(view: View, namespace: str) -> dict[str, list[tuple[Ref, list[Object]]]]:
    """By node, the Services whose Ready pods are all there. Every node shares it."""

    async def index() -> dict[str, list[tuple[Ref, list[Object]]]]:
        found = defaultdict(list)
        for service in await view.objects(SERVICE, namespace) or []:
            labels = service.get("spec.selector")
            pods = await pods_selected(view, namespace, {"matchLabels": labels}) if labels else []
            ready = [pod for pod in pods or [] if is_ready(pod) and not pod.deleting]
            if len(nodes := {pod.get("spec.nodeName") for pod in ready}) == 1:
                found[nodes.pop()].append((service.ref, ready))
        return found

    return await view.once(("services on one node", namespace), index)
