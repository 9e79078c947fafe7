"""A pod that fits no node: from the scheduler's reasons to the setting behind each."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fractions import Fraction
from typing import NamedTuple

from kubectl_unstick.checks.workloads.containers import Trouble
from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.kube.binding import quantity
from kubectl_unstick.kube.pods import containers_in, is_finished
from kubectl_unstick.model.kinds import NODE, POD
from kubectl_unstick.model.objects import Json, Object, dig, selects
from kubectl_unstick.model.text import excerpt, some

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_MOST_REASONS = 2


class _Node(NamedTuple):
    labels: dict[str, str]
    taints: list[Json]
    allocatable: Json


class _Reason(NamedTuple):
    text: str
    cure: str


async def trouble(view: View, pod: Object) -> Trouble:
    if gates := ", ".join(gate["name"] for gate in pod.get("spec.schedulingGates", [])):
        what = f"it may not be scheduled until scheduling gate {gates} is removed"
        return Trouble(f"scheduling gate {gates}", what, "look at the controller of that gate")
    # "0/3 nodes are available: 1 A, 2 B. preemption: ..."
    said = pod.condition("PodScheduled").get("message", "")
    listed = re.split(r"\.(?: |$)", said.partition("available: ")[2] or said)[0]
    parts = re.split(r", (?=\d+ )", listed)
    with only_for_detail():
        found = [
            await explain(view, pod, match)
            for pattern, explain in _REASONS
            for part in parts
            if (match := re.search(pattern, part))
        ]
    # What we cannot explain comes first: it is rarer than a taint on the control plane.
    rest = [part for part in parts if not any(re.search(row[0], part) for row in _REASONS)]
    unknown = [_Reason(excerpt(each, 200), "") for each in rest if each]
    reasons = list(dict.fromkeys([*unknown, *found]))[:_MOST_REASONS]
    # One node can lack several resources, but it has no other second objection.
    same_nodes = all(each.text.startswith("Insufficient") for each in reasons)
    what = ("; " if same_nodes else "; on other nodes, ").join(each.text for each in reasons)
    cure = reasons[0].cure if reasons else ""
    return Trouble("the scheduler", f"no node fits it{what and ': '}{what}", cure)


async def _too_big(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    name = said[1]
    asked = _request(pod, name)
    sizes = [each.allocatable.get(name, "0") for each in await _candidates(view, pod)]
    largest = max(sizes, key=quantity, default="")
    room = "more than any node has free"
    if largest and quantity(largest) < sum(map(quantity, asked), Fraction()):
        room = f"but the largest node has {_readable(largest)}"
    cure = f"lower the {name} request in {{template}}, or add a node with room"
    if largest == "0" and "/" in name:
        room, cure = "but no node has any", f"add a node with {name}, or start its device plugin"
    text = f"Insufficient {name}: it requests {' + '.join(asked) or 'some'}, {room}"
    return _Reason(text, cure)


def _request(pod: Object, name: str) -> list[str]:
    """The amounts that add up to it. Init containers run in turn, so the largest may decide."""
    path = ("resources", "requests", name)
    if whole := dig(pod.get("spec"), path):
        return [whole]
    together, in_turn = [], []
    for each in containers_in(pod.get("spec", {})):
        alone = each in pod.get("spec.initContainers", []) and not each.get("restartPolicy")
        if amount := dig(each, path):
            if alone:
                in_turn.append([amount])
            else:
                together.append(amount)
    return max(together, *in_turn, [], key=lambda each: sum(map(quantity, each), Fraction()))


def _readable(amount: str) -> str:
    return f"{int(quantity(amount) / 2**20)}Mi" if amount.endswith("Ki") else amount


async def _port_taken(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    ours = _host_ports(pod)

    def pick(other: Object) -> tuple[str, set[str]] | None:
        shared = _is_placed(other) and ours & _host_ports(other)
        return (other.ref.described, shared) if shared else None

    holders = await view.once(("host ports", *sorted(ours)), lambda: view.pick(POD, pick)) or []
    ports = sorted({port for _, shared in holders for port in shared} or ours)
    by = f" by {some([name for name, _ in holders], 1)}" if holders else ""
    text = f"its hostPort {', '.join(ports)} is taken{by}"
    return _Reason(text, "remove or change the hostPort in {template}, or add a node")


def _host_ports(pod: Object) -> set[str]:
    ports = (
        port for each in containers_in(pod.get("spec", {})) for port in each.get("ports") or []
    )
    return {f"{it['hostPort']}/{it.get('protocol', 'TCP')}" for it in ports if it.get("hostPort")}


async def _kept_apart(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    terms = _terms(pod, "podAntiAffinity")
    others = [each for each in await _neighbours(view, pod) if _selected(terms, each)]
    names = some([str(each.ref) for each in others], 1) or "other pods"
    text = f"its podAntiAffinity ({_spelled(terms)}) keeps it away from {names}"
    return _Reason(text, "make that rule a preferred one in {template}, or add a node")


async def _kept_out(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    others = await _neighbours(view, pod)
    names = [str(each.ref) for each in others if _selected(_terms(each, "podAntiAffinity"), pod)]
    text = f"the podAntiAffinity of {some(names, 1) or 'another pod'} keeps it out"
    return _Reason(text, "relax that rule, or add a node")


async def _lacks_company(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    text = f"its podAffinity ({_spelled(_terms(pod, 'podAffinity'))}) finds no pod to join"
    return _Reason(text, "start that pod, or correct the rule in {template}")


async def _uneven(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    rules = ", ".join(
        f"maxSkew {each.get('maxSkew')} over {each.get('topologyKey')}"
        for each in pod.get("spec.topologySpreadConstraints", [])
        if each.get("whenUnsatisfiable") != "ScheduleAnyway"
    )
    why = "name a label that nodes lack" if "missing" in said.string else "cannot be met"
    cure = "correct them in {template}, or set whenUnsatisfiable: ScheduleAnyway"
    return _Reason(f"its topologySpreadConstraints ({rules}) {why}", cure)


async def _not_selected(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    labels = _selector({"matchLabels": pod.get("spec.nodeSelector", {})})
    terms = pod.get(f"spec.affinity.nodeAffinity.{_REQUIRED}.nodeSelectorTerms", [])
    rules = [labels and f"nodeSelector {labels}"]
    rules += [f"nodeAffinity {' or '.join(map(_selector, terms))}"] if terms else []
    text = f"its {' and '.join(filter(None, rules)) or 'node selector'} does not match"
    return _Reason(text, "correct that in {template}, or label a node")


async def _tainted(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    """Newer schedulers do not say which taint it is."""
    taints = [
        f"{taint['key']}{'=' * bool(taint.get('value'))}{taint.get('value', '')}:{taint['effect']}"
        for node in await _candidates(view, pod)
        for taint in node.taints
        if taint["effect"] != "PreferNoSchedule" and not _tolerates(pod, taint)
    ]
    # Few pods are meant for the control plane.
    names = sorted(set(taints), key=lambda name: (name.startswith("node-role."), name))
    text = f"it does not tolerate taint {some(names, 2) or said[1] or 'of the nodes'}"
    if names and names[0].startswith("node.kubernetes.io/"):
        return _Reason(text, "Kubernetes sets that taint on a node that is unwell: mend the node")
    return _Reason(text, "add a toleration to {template}, or remove the taint")


def _tolerates(pod: Object, taint: Json) -> bool:
    return any(
        each.get("key", "") in ("", taint["key"])
        and each.get("effect", "") in ("", taint["effect"])
        and (each.get("operator") == "Exists" or each.get("value", "") == taint.get("value", ""))
        for each in pod.get("spec.tolerations", [])
    )


async def _cordoned(view: View, pod: Object, said: re.Match[str]) -> _Reason:
    return _Reason("the nodes are cordoned", "uncordon a node, or add one")


# The scheduler gives each node's first objection, so a later filter's is nearer to the truth.
_REASONS = (
    ("existing pods anti-affinity", _kept_out),
    ("match pod anti-affinity", _kept_apart),
    ("match pod affinity", _lacks_company),
    ("topology spread", _uneven),
    (r"Insufficient (\S+)", _too_big),
    ("free ports", _port_taken),
    ("node affinity/selector", _not_selected),
    (r"taint(?: (\{.*\}))?", _tainted),
    ("were unschedulable", _cordoned),
)


async def _candidates(view: View, pod: Object) -> list[_Node]:
    """The nodes that its nodeSelector allows, or all if that is none."""

    def pick(node: Object) -> _Node:
        return _Node(node.labels, node.get("spec.taints", []), node.get("status.allocatable", {}))

    nodes = await view.once("nodes to schedule on", lambda: view.pick(NODE, pick)) or []
    selector = {"matchLabels": pod.get("spec.nodeSelector", {})}
    return [each for each in nodes if selects(selector, each.labels)] or nodes


async def _neighbours(view: View, pod: Object) -> list[Object]:
    return list(filter(_is_placed, await view.objects(POD, pod.namespace) or []))


def _is_placed(pod: Object) -> bool:
    return bool(pod.get("spec.nodeName")) and not is_finished(pod)


def _terms(pod: Object, kind: str) -> list[Json]:
    return list(pod.get(f"spec.affinity.{kind}.{_REQUIRED}", []))


def _selected(terms: Iterable[Json], pod: Object) -> bool:
    return any("labelSelector" in it and selects(it["labelSelector"], pod.labels) for it in terms)


def _spelled(terms: Iterable[Json]) -> str:
    return "; ".join(
        f"{_selector(each.get('labelSelector') or {})} per {each.get('topologyKey')}"
        for each in terms
    )


def _selector(selector: Json) -> str:
    rules = [f"{key}={value}" for key, value in (selector.get("matchLabels") or {}).items()]
    for rule in (*(selector.get("matchExpressions") or []), *(selector.get("matchFields") or [])):
        values = f" ({','.join(rule['values'])})" if rule.get("values") else ""
        rules.append(f"{rule['key']} {rule['operator']}{values}")
    return ",".join(rules)
