"""What a team has told us in its config file."""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import NamedTuple

from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.steps import Risk

# As a rule's controller: it runs outside the cluster.
EXTERNAL = "external"


class Rule(NamedTuple):
    """About the finalizers that match `name`. It can add a risk, and never takes one away."""

    name: str
    # NAMESPACE/WORKLOAD, or EXTERNAL.
    controller: str = ""
    skips: str = ""
    risk: frozenset[Risk] = frozenset()
    never: bool = False
    runbook: str = ""

    @property
    def advice(self) -> list[str]:
        return [f"follow your team's runbook: {self.runbook}"] if self.runbook else []


class Ignore(NamedTuple):
    """Objects that are known to be stuck, and accepted. All but the reason are globs."""

    kind: str = "*"
    namespace: str = "*"
    name: str = "*"
    reason: str = ""

    def matches(self, ref: Ref) -> bool:
        spellings = (ref.kind.name, ref.kind.plural, ref.kind.resource, ref.kind.type)
        return (
            fnmatchcase(ref.name, self.name)
            # A namespace counts as being in itself.
            and fnmatchcase(ref.scope_name, self.namespace)
            and any(fnmatchcase(each.lower(), self.kind.lower()) for each in spellings)
        )


class Config(NamedTuple):
    # The file that it was read from, if there was one.
    path: str = ""
    finalizers: tuple[Rule, ...] = ()
    ignore: tuple[Ignore, ...] = ()

    def rule_for(self, finalizer: str) -> Rule:
        """All the rules that match, as one. Where two differ, the more exact name decides."""
        rules = [
            rule for rule in self.finalizers if fnmatchcase(finalizer.lower(), rule.name.lower())
        ]
        if not rules:
            return Rule(finalizer)
        rules.sort(key=lambda rule: ("*" in rule.name, -len(rule.name)))
        return Rule(
            finalizer,
            controller=next((rule.controller for rule in rules if rule.controller), ""),
            skips=next((rule.skips for rule in rules if rule.skips), ""),
            risk=frozenset(risk for rule in rules for risk in rule.risk),
            never=any(rule.never for rule in rules),
            runbook=next((rule.runbook for rule in rules if rule.runbook), ""),
        )

    def ignores(self, ref: Ref) -> str | None:
        """The reason why the object is ignored, if it is."""
        entry = next((entry for entry in self.ignore if entry.matches(ref)), None)
        return (entry.reason or f"listed in {self.path}") if entry else None
