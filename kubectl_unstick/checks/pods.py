"""A pod that its kubelet has not confirmed stopped."""

from __future__ import annotations

import re
from dataclasses import replace

from kubectl_unstick.cluster.view import only_for_detail
from kubectl_unstick.context import CheckContext, until_deleted
from kubectl_unstick.kube.events import conditions, events_of, warnings
from kubectl_unstick.kube.nodes import Health, Node, node_named, pods_on
from kubectl_unstick.kube.pods import awaits_kubelet, is_finished, is_ready
from kubectl_unstick.kube.webhooks import called_for
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import DAEMON_SET
from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.steps import Risk, step_on
from kubectl_unstick.model.text import Advice, compact, excerpt, shell, some
from kubectl_unstick.model.times import format_duration, format_time
from kubectl_unstick.model.waits import WaitFor
from kubectl_unstick.model.writes import Delete

# What a deletion with zero grace does not wait for.
BY_KUBELET = (Cause.NODE_DOWN, Cause.NODE_PLUGIN, Cause.POD_NOT_STOPPING)
# `scan` names a pod that has been stopping for this long.
_LONG_WAIT = 15 * 60
_MAY_BE_SECRET = re.compile(r"pass|pwd|token|secret|key|auth|://\S+@|\s-[apu]", re.I)
_SPARES_NODES = re.compile(r"![^=,]*system:node")
# How the kubelet tells of a plugin's failure, how it names the plugin, and what only the pod of
# such a plugin mounts from its node.
_PLUGINS = {
    "network": (
        r"destroy network|teardown (pod|network)|KillPodSandboxError.*\bcni\b",
        r'plugin type=\\?"([\w.-]+)',
        "/cni/",
    ),
    "storage": (
        r"UnmountVolume|UnmountDevice|NodeUnpublishVolume|NodeUnstageVolume",
        r"(?:kubernetes\.io/csi/|driver name )([\w.-]+)",
        "/plugins_registry",
    ),
}


async def explain(context: CheckContext, pod: Object) -> list[Finding]:
    if not awaits_kubelet(pod):
        return []
    node = await node_named(context.view, pod.get("spec.nodeName", ""))
    at_once = step_on(pod, Action.DELETE, "delete with zero grace", Delete(grace=0))
    left = (pod.deleted_at or 0) - context.view.now
    finding = Finding(
        pod.ref,
        Cause.NODE_MISSING,
        State.WAITING,
        str(node.ref),
        f"{node}; Kubernetes collects the pod in about a minute",
        pod.deleted_at,
        expects=[at_once],
        wait=context.wait_for(WaitFor.GRACE_PERIOD, pod.deleted_at),
    )
    if node.health is Health.MISSING:
        return [replace(finding, wait=None)]
    if (node.health is Health.UNREAD or node.may_answer) and pod.deleting and left <= 0:
        detail = f"its kubelet has not confirmed that it has stopped, and {node}"
        finding = replace(
            finding,
            cause=Cause.UNREAD,
            state=State.BLOCKED,
            detail=detail,
            wait=None,
            beyond_rights=True,
        )
        since = None if context.earlier.applied else pod.deleted_at
        return [finding.unless(context.wait_for(WaitFor.CONTROLLER, since))]
    if node.may_be_off:
        step = replace(
            at_once,
            consequence="if the node still runs it, two copies may write to one disk",
            risks=frozenset({Risk.NODE_DOWN}),
            waits_for=until_deleted(pod) or ("its grace period ends" if left > 0 else ""),
        )
        detail = f"{node}, so nothing confirms that the pod has stopped"
        advice = [f"make sure that the machine of node {node.ref.name} is off, or bring it back"]
        return [
            replace(
                finding,
                cause=Cause.NODE_DOWN,
                state=State.FIXABLE,
                detail=detail,
                advice=advice,
                steps=[step],
                expects=[],
            )
        ]
    if not pod.deleting:
        return []
    if left > 0:
        return [_in_grace(context, pod, finding, left)]
    finding = replace(
        finding,
        cause=Cause.POD_NOT_STOPPING,
        state=State.BLOCKED,
        detail=f"{node}, but its kubelet has not confirmed that the pod has stopped",
        evidence=await warnings(context.view, pod),
        advice=[f"read the logs of the kubelet and the container runtime on {node.ref.name}"],
    )
    with only_for_detail():
        finding = await _overdue(context, pod, node, finding)
    wait = context.wait_for(WaitFor.CONTROLLER, None if context.earlier.applied else pod.deleted_at)
    return [finding.unless(wait)]


# A long grace period


def _in_grace(context: CheckContext, pod: Object, finding: Finding, left: float) -> Finding:
    running, when = _running(pod), format_duration(left)
    detail = f"not stuck: its grace period ends in {when}"
    finding = replace(finding, cause=Cause.GRACE_PERIOD, held_by="its grace period", detail=detail)
    if running:
        finding = replace(
            finding,
            detail=f"{_what_runs(running)}; it is killed in {when}",
            evidence=[f"the grace period ends at {format_time(pod.deleted_at or 0)}"],
            advice=[_end_it(pod)],
        )
    waited = pod.get("metadata.deletionGracePeriodSeconds") - left
    if waited < _LONG_WAIT or context.purpose is not Purpose.SURVEY:
        return finding
    note = f"{pod.ref.described} has been stopping for {format_duration(waited)}: {finding.detail}"
    return replace(finding, caveat=note)


def _running(pod: Object) -> list[Json]:
    """Its containers, and the sidecars that are stopped only after those."""
    for key in ("container", "initContainer"):
        statuses = pod.get(f"status.{key}Statuses", [])
        if names := {each["name"] for each in statuses if "running" in each.get("state", {})}:
            return [each for each in pod.get(f"spec.{key}s", []) if each["name"] in names]
    return []


def _what_runs(containers: list[Json]) -> str:
    """The kubelet does not report that a hook has returned, so it can be either."""
    told = []
    for container in containers:
        hook = dig(container, ("lifecycle", "preStop"))
        maybe = f", perhaps in its preStop hook ({_action_of(hook)})" if hook else ""
        told.append(f"container {container['name']} still runs{maybe}")
    return "; ".join(told)


def _action_of(hook: Json) -> str:
    if command := dig(hook, ("exec", "command")):
        line = shell(*command)
        return f"{shell(command[0])} ..." if _MAY_BE_SECRET.search(line) else excerpt(line, 120)
    if seconds := dig(hook, ("sleep", "seconds")):
        return f"sleep {seconds}"
    return f"GET {str(dig(hook, ('httpGet', 'path')) or '/').partition('?')[0]}"


def _end_it(pod: Object) -> str:
    return (
        f"wait, or end the process on node {pod.get('spec.nodeName')}. Deleting the pod again"
        " does not hurry the kubelet, and a forced deletion leaves the process running"
    )


# Past its grace period, on a node that is on


async def _overdue(context: CheckContext, pod: Object, node: Node, finding: Finding) -> Finding:
    """The best reason that we can show. `finding` blames the kubelet, for want of one."""
    if node.answers and node.obj:
        return replace(
            finding,
            detail=f"{node}, so the pod's containers may still run",
            evidence=[*conditions(node.obj), *finding.evidence],
            advice=[f"mend what the kubelet of {node.ref.name} reports, or turn the machine off"],
        )
    grace = pod.get("metadata.deletionGracePeriodSeconds")
    began = (pod.deleted_at or 0) - grace
    said = [e.text for e in await events_of(context.view, pod) if e.warning and e.time >= began]
    for text in said:
        for kind, (failure, _, _) in _PLUGINS.items():
            if re.search(failure, text, re.I):
                return await _plugin_fails(context, node, finding, kind, text)
    if killing := [text for text in said if text.startswith("event FailedKillPod")]:
        return replace(finding, detail=f"its kubelet cannot stop it: {killing[0]}")
    running, first = _running(pod), pod.get("spec.terminationGracePeriodSeconds", 0)
    if running and grace < first and (left := began + first - context.view.now) > 0:
        detail = (
            f"{_what_runs(running)}. Its grace period was cut to {grace}s, but a kubelet can keep"
            f" to the first one, which ends within {format_duration(left)}"
        )
        return replace(finding, detail=detail, advice=[_end_it(pod)])
    return await _suspect_webhooks(context, finding) if is_finished(pod) else finding


async def _plugin_fails(
    context: CheckContext, node: Node, finding: Finding, kind: str, said: str
) -> Finding:
    _, naming, mount = _PLUGINS[kind]
    named = re.search(naming, said)
    plugin = f"{kind} plugin {named[1]}" if named else f"{kind} plugin"
    advice: list[str] = [f"look at the {plugin} on {node.ref.name}; we found no pod of it there"]
    if agent := await _pod_of_plugin(context, node, named[1] if named else "", mount):
        its = f"the plugin's pod there is {agent.ref}, {'' if is_ready(agent) else 'not '}Ready"
        advice = [
            Advice(f"{its}. Read its log", context.commands.kubectl("logs", *agent.ref.words)),
            Advice(
                "a restart often mends it, for example by renewing its token",
                context.commands.kubectl("delete", *agent.ref.words),
            ),
        ]
    return replace(
        finding,
        cause=Cause.NODE_PLUGIN,
        held_by=f"{plugin} on {node.ref}",
        detail=f"the {plugin} fails on node {node.ref.name}: {said}",
        evidence=[line for line in finding.evidence if line != said],
        advice=[*advice, f"do not force the pod: that leaves its {kind} set up on the node"],
    )


async def _pod_of_plugin(context: CheckContext, node: Node, name: str, mount: str) -> Object | None:
    """The DaemonSet's pod there that has the plugin's name, and the mounts of such a plugin."""
    # The network plugin cilium-cni comes from the DaemonSet cilium. A driver's name is a domain.
    word = name if "." in name else name.partition("-")[0]

    def likeness(pod: Object) -> int:
        has_name = bool(word) and (word in pod.name or word in compact(pod.get("spec")))
        mounts = mount in compact(pod.get("spec.volumes", []))
        # A node has one network, but many drivers.
        return 2 * has_name + (mounts and (has_name or "." not in word))

    pods = await pods_on(context.view, node.ref.name) or []
    agents = [pod for pod in pods if pod.controller.get("kind") == DAEMON_SET.name]
    return max(filter(likeness, agents), key=likeness, default=None)


async def _suspect_webhooks(context: CheckContext, finding: Finding) -> Finding:
    """Our dry run is not the kubelet's request, and a webhook can tell the two apart."""
    hooks = [
        hook
        for hook in await called_for(context.view, finding.expects[0])
        if not _SPARES_NODES.search(compact(hook.conditions))
    ]
    hooks = [hook for hook in hooks if "system:node" in compact(hook.conditions)] or hooks
    if not hooks:
        return finding
    names = some([f"webhook {hook.name}" for hook in hooks], 3)
    detail = (
        "its containers have stopped, but the kubelet's final delete has not gone through."
        f" We suspect {names}, which sees that delete and may refuse only the kubelet"
    )
    advice = [
        f"to be sure, look for the refusal in the kubelet's log. Then let the group system:nodes"
        f" past {some(list(dict.fromkeys(str(hook.configuration.ref) for hook in hooks)), 3)}"
    ]
    return replace(finding, detail=detail, advice=advice)
