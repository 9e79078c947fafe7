"""Whether a volume fits a claim, and which nodes can reach it. Kubernetes' own words are vague."""

from __future__ import annotations

import re
from fractions import Fraction
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.kube.storage import claim_ref
from kubectl_unstick.model.findings import Unread
from kubectl_unstick.model.kinds import NODE, VOLUME
from kubectl_unstick.model.objects import Json, Object, selects
from kubectl_unstick.model.text import compact

_SUFFIXES = {
    "": Fraction(1),
    "m": Fraction(1, 1000),
    **{letter: Fraction(1000**power) for power, letter in enumerate("kMGTPE", 1)},
    **{f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)},
}
_NAME = "metadata.name"
_AFFINITY = "spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution"
# Drivers of local disks have their own labels, such as topology.topolvm.io/node.
_ONE_NODE = re.compile(r"(^metadata\.|[/.](node|host)-?)(name|id)?$", re.I)
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


def quantity(text: str) -> Fraction:
    found = re.fullmatch(r"(.*?\d\.?)([A-Za-z]*)", text)
    return Fraction(found[1]) * _SUFFIXES.get(found[2], 1) if found else Fraction(0)


def class_of(obj: Object) -> str:
    legacy = obj.annotations.get("volume.beta.kubernetes.io/storage-class")
    return str(legacy or obj.get("spec.storageClassName", ""))


def mismatches(claim: Object, volume: Object, *, reserved: bool = False) -> list[str]:
    """For a volume that is reserved for the claim, Kubernetes checks neither class nor selector."""
    found = []
    asked, size = (
        claim.get("spec.resources.requests.storage", "0"),
        volume.get("spec.capacity.storage", "0"),
    )
    if quantity(asked) > quantity(size):
        found.append(f"size: the claim asks for {asked}, the volume has {size}")
    modes = [each.get("spec.accessModes", []) for each in (claim, volume)]
    if not set(modes[0]) <= set(modes[1]):
        found.append(_differs("access mode", *map(",".join, modes)))
    for name, path in (
        ("volume mode", "spec.volumeMode"),
        ("attributes class", "spec.volumeAttributesClassName"),
    ):
        if claim.get(path, "") != volume.get(path, ""):
            found.append(_differs(name, claim.get(path), volume.get(path)))
    if reserved:
        return found
    if class_of(claim) != class_of(volume):
        found.append(_differs("storage class", class_of(claim), class_of(volume)))
    if not selects(claim.get("spec.selector"), volume.labels):
        found.append("selector: the volume's labels do not match it")
    return found


def _differs(field: str, asked: str, has: str) -> str:
    return f"{field}: the claim asks for {asked or 'none'}, the volume has {has or 'none'}"


class FreeVolumes(NamedTuple):
    fitting: list[Object]
    # The nearest few, of the claim's own class if that has any. Each has its mismatches.
    nearest: list[tuple[list[str], Object]]


async def free_volumes(view: View, claim: Object) -> FreeVolumes:
    """Claims that ask for the same are compared once."""

    async def compare() -> FreeVolumes:
        volumes = await view.objects(VOLUME) or []
        free = (each for each in volumes if each.phase == "Available" and not claim_ref(each))
        pairs = sorted(
            ((mismatches(claim, each), each) for each in free), key=lambda it: len(it[0])
        )
        same_class = [pair for pair in pairs if class_of(pair[1]) == class_of(claim)]
        return FreeVolumes([each for unfit, each in pairs if not unfit], (same_class or pairs)[:3])

    return await view.once(("free volumes", class_of(claim), compact(claim.get("spec"))), compare)


class Pin(NamedTuple):
    """Where a volume can be used, when no node is there."""

    # "node", "zone", "region" or a label's key.
    what: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.what} {' or '.join(self.values)}".strip()

    @property
    def is_node(self) -> bool:
        return self.what == "node"


async def lost_pin(view: View, volume: Object) -> Pin | None:
    """None if some node can reach the volume, or if we cannot tell."""
    terms = list(map(_rules_of, volume.get("spec.nodeAffinity.required.nodeSelectorTerms", [])))
    rules = [rule for term in terms for rule in term]
    if not rules or any(rule["operator"] not in _OPERATORS for rule in rules):
        return None
    nodes = await _labels_of_nodes(view)
    if isinstance(nodes, Unread) or any(
        _matches(term, labels) for term in terms for labels in nodes
    ):
        return None
    named = [rule for rule in rules if rule["operator"] == "In"]
    hosts = [rule for rule in named if _ONE_NODE.search(rule["key"])]
    names = {labels[_NAME] for labels in nodes}
    # A node that is only labelled wrongly has not gone.
    if hosts and all(_is_gone(rule, nodes) and names.isdisjoint(rule["values"]) for rule in hosts):
        return Pin("node", _values(hosts))
    unmet = next((rule for rule in named if _is_gone(rule, nodes)), None)
    if unmet is None:
        return Pin("the labels in its nodeAffinity", ())
    place = re.search("(zone|region)$", unmet["key"])
    same = [rule for rule in named if rule["key"] == unmet["key"]]
    return Pin(place[0] if place else f"label {unmet['key']} =", _values(same))


def node_demands(pod: Object) -> dict[str, list[Json]]:
    """The node selector terms of each thing that limits where it runs."""
    selector = [
        {"key": key, "operator": "In", "values": [value]}
        for key, value in pod.get("spec.nodeSelector", {}).items()
    ]
    return {
        "its nodeSelector": [{"matchExpressions": selector}] if selector else [],
        "its node affinity": pod.get(f"{_AFFINITY}.nodeSelectorTerms", []),
    }


async def nodes_fitting(view: View, node_selector_terms: list[Json]) -> set[str] | None:
    """Their names. None if any node will do, or if we cannot tell."""
    terms = list(map(_rules_of, node_selector_terms))
    if not terms or any(rule["operator"] not in _OPERATORS for term in terms for rule in term):
        return None

    async def find() -> set[str]:
        nodes = await _labels_of_nodes(view) or []
        return {labels[_NAME] for labels in nodes for term in terms if _matches(term, labels)}

    return await view.once(("nodes fitting", str(terms)), find)


def _rules_of(term: Json) -> list[Json]:
    return [*(term.get("matchExpressions") or []), *(term.get("matchFields") or [])]


def _matches(rules: list[Json], labels: dict[str, str]) -> bool:
    return bool(rules) and selects({"matchExpressions": rules}, labels)


def _is_gone(rule: Json, nodes: list[dict[str, str]]) -> bool:
    return not any(_matches([rule], labels) for labels in nodes)


def _values(rules: list[Json]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for rule in rules for value in rule["values"]))


async def _labels_of_nodes(view: View) -> list[dict[str, str]] | Unread:
    """A node's name counts as one more label, so that one test serves for matchFields too."""
    return await view.once(
        "node labels", lambda: view.pick(NODE, lambda node: {**node.labels, _NAME: node.name})
    )
