"""What names have in common: those of finalizers, API groups, field managers and workloads."""

from __future__ import annotations

import re
from functools import cache

from kubectl_unstick.model.kinds import Kind

_TOKEN = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")
_VERSION = re.compile(r"v?\d+((alpha|beta)\d+)?")
_ROLES = frozenset({"operator", "controller", "manager", "reconciler", "provider"})
# Parts of a product that serve no finalizer, though they often share its image and its rights.
_HELPERS = frozenset(
    {"webhook", "admission", "ui", "dashboard", "console", "exporter", "metric", "deployer"}
)
# Words that say nothing about which product is meant.
_COMMON = _ROLES | frozenset(
    re.findall(
        r"\w+",
        """
        io com org net dev sh co cloud example invalid local internal x k8 kube kubernete sig
        finalizer cleanup clean delete deletion protect protection resource default system
        api app bin cmd core main server service cluster account role chart github
        """,
    )
)
# Many unrelated projects have a name below these.
_SHARED_DOMAINS = re.compile(r"(^|\.)(k8s\.io|x-k8s\.io|kubernetes\.io|github\.(com|io))$")


def tokens(text: str) -> list[str]:
    """`PrometheusOperators` and `prometheus-operator` give the same."""
    return [token.lower().removesuffix("s") or "s" for token in _TOKEN.findall(text)]


def plain(text: str) -> str:
    return "-".join(tokens(text))


@cache
def words(*texts: str) -> frozenset[str]:
    """Those that can tell one product from another."""
    found = (token for text in texts for token in tokens(text))
    return frozenset(each for each in found if each not in _COMMON and not _VERSION.fullmatch(each))


def spellings(*texts: str) -> frozenset[str]:
    """Also two words as one, because `argo-cd` is `argocd` elsewhere."""
    parts = (re.findall("[a-z0-9]+", text.lower()) for text in texts)
    pairs = (first + second for each in parts for first, second in zip(each, each[1:]))
    return words(*texts, *pairs)


def sounds_like_controller(name: str) -> bool:
    return not _ROLES.isdisjoint(tokens(name))


def sounds_like_helper(name: str) -> bool:
    return not _HELPERS.isdisjoint(tokens(name)[-2:]) and tokens(name)[-1] not in _ROLES


def is_custom(group: str) -> bool:
    return "." in group and not Kind(group, "", "", "").built_in


def are_nested(one: str, other: str) -> bool:
    """Whether one domain is the other, or lies below it."""
    return f".{one}".endswith(f".{other}") or other.endswith(f".{one}")


def project_of(domain: str) -> str:
    """`source.toolkit.fluxcd.io` gives `fluxcd`, and `addons.cluster.x-k8s.io` gives `cluster`."""
    return (_SHARED_DOMAINS.sub(".", domain).split(".")[-2:-1] or [""])[0]
