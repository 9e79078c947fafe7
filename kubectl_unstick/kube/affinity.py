"""The nodes that can reach a volume. The scheduler's words for this vary, so we match them."""

from __future__ import annotations

import re
from typing import NamedTuple

from kubectl_unstick.cluster.view import View
from kubectl_unstick.model.kinds import NODE
from kubectl_unstick.model.objects import Json, Object, selects

_NAME = "metadata.name"
# Drivers of local disks have their own labels, such as topology.topolvm.io/node.
_ONE_NODE = re.compile(r"(^metadata\.|[/.](node|host)-?)(name|id)?$", re.I)
_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")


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
    terms = [
        [*(term.get("matchExpressions") or []), *(term.get("matchFields") or [])]
        for term in volume.get("spec.nodeAffinity.required.nodeSelectorTerms", [])
    ]
    rules = [rule for term in terms for rule in term]
    if not rules or any(rule["operator"] not in _OPERATORS for rule in rules):
        return None
    nodes = await _labels_of_nodes(view)
    if nodes is None or any(_matches(term, labels) for term in terms for labels in nodes):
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


def _matches(rules: list[Json], labels: dict[str, str]) -> bool:
    return bool(rules) and selects({"matchExpressions": rules}, labels)


def _is_gone(rule: Json, nodes: list[dict[str, str]]) -> bool:
    return not any(_matches([rule], labels) for labels in nodes)


def _values(rules: list[Json]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(value for rule in rules for value in rule["values"]))


async def _labels_of_nodes(view: View) -> list[dict[str, str]] | None:
    """A node's name counts as one more label, so that one test serves for matchFields too."""
    return await view.once(
        "node labels", lambda: view.try_pick(NODE, lambda node: {**node.labels, _NAME: node.name})
    )
