"""The plan that `--plan` names. It is a limit on a run, and holds nothing that could be written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from kubectl_unstick.model.actions import EXEMPTING, Action
from kubectl_unstick.model.findings import Plan, also_deleted_by
from kubectl_unstick.model.history import ClusterId
from kubectl_unstick.model.objects import Json, Ref
from kubectl_unstick.model.steps import Step, risk_names


class Named(NamedTuple):
    """An object as JSON names it. The server may prefer another version of its API by now."""

    group: str
    kind: str
    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, named: Json) -> Named:
        return cls(named["apiVersion"].rpartition("/")[0], *map(named.__getitem__, cls._fields[1:]))


class Deed(NamedTuple):
    """A step, or one of the things that it lists: it may have fewer finalizers to remove by now."""

    action: str
    what: str
    on: Named


def deeds(action: str, summary: str, consequence: str, on: Named) -> list[Deed]:
    if action in (each.slug for each in EXEMPTING):
        # Its summary only counts objects. Its consequence names the webhook.
        return [Deed(action, consequence, on)]
    if action == Action.SET_CLAIM_REF.slug:
        # To reserve a volume for a claim and to bind it to that claim are one decision.
        return [Deed(action, summary.rpartition(" ")[2], on)]
    first, *others = summary.split(", ")
    verb = first.rpartition(" ")[0]
    return [Deed(action, what, on) for what in (first, *(f"{verb} {each}" for each in others))]


class ReviewedPlan(NamedTuple):
    file: str
    cluster: ClusterId
    # Its targets, what its steps write to, and what else they delete.
    objects: frozenset[Named]
    # Each with the names of its risks.
    deeds: dict[Deed, frozenset[str]]

    def lacks(self, step: Step) -> str:
        """What the step has that was not reviewed, if anything."""
        for deed in deeds(step.action.slug, step.summary, step.consequence, _named(step.ref)):
            known = [self.deeds.get(deed._replace(on=each)) for each in _as_reviewed(step.ref)]
            risks = next((each for each in known if each is not None), None)
            if risks is None:
                return f'the step "{step.summary}" on {self._described(step.ref)}'
            if new := [name for name in risk_names(step.risks) if name not in risks]:
                return f'the risk {", ".join(new)} of "{step.summary}" on {step.ref.described}'
        return ""

    def difference(self, plan: Plan) -> Iterator[str]:
        needed = [step for step in plan.steps if not step.optional]
        steps = list(filter(None, map(self.lacks, needed)))
        yield from steps
        if needed and not (steps or self._has(plan.target)):
            yield f"the target {self._described(plan.target)}"
        for each in also_deleted_by([plan]):
            if not self._has(each.ref):
                yield f"the deletion of {self._described(each.ref)}, which goes with {each.because}"

    def _has(self, ref: Ref) -> bool:
        if not ref.uid:
            return any(each._replace(uid="") == _named(ref) for each in self.objects)
        return not self.objects.isdisjoint(_as_reviewed(ref))

    def _described(self, ref: Ref) -> str:
        replaced = self._has(ref.by_name) and not self._has(ref)
        return ref.described + (" (a new object with the same name)" if replaced else "")


def _named(ref: Ref) -> Named:
    return Named.of(ref.as_json())


def _as_reviewed(ref: Ref) -> tuple[Named, Named]:
    """What the plan itself creates had no uid at the review."""
    return _named(ref), _named(ref.by_name)
