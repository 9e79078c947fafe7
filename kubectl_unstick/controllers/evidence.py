"""The evidence that ties one workload to a finalizer, each piece with its strength."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import NamedTuple

from kubectl_unstick.controllers import catalogue, names
from kubectl_unstick.controllers.clues import Clues, is_library, telling_words
from kubectl_unstick.controllers.inventory import Grant, Lease, Workload
from kubectl_unstick.controllers.rights import Reach, Right, reach


class Strength(IntEnum):
    WEAK = 1
    MEDIUM = 2
    STRONG = 3
    # A team's rule. Nothing outranks it.
    DECISIVE = 4


class Evidence(NamedTuple):
    strength: Strength
    # Decides between workloads whose best evidence is equally strong.
    weight: int
    # Empty for a hint that is not worth a line.
    text: str = ""

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Candidate:
    """A workload, seen as the possible controller of one finalizer."""

    clues: Clues
    workload: Workload
    # Its best right to write the held object.
    right: Right | None
    grants: Sequence[Grant]
    leases: Sequence[Lease]
    # The field managers and event sources that have acted on the object since its deletion.
    actors: Sequence[str]
    by_rule: bool

    @cached_property
    def evidence(self) -> list[Evidence]:
        return sorted([*self._strong(), *self._from_rights(), *self._from_names()], reverse=True)

    @cached_property
    def rank(self) -> tuple[Strength, int]:
        strongest = self.evidence[0].strength if self.evidence else Strength.WEAK
        return strongest, sum(each.weight for each in self.evidence)

    @cached_property
    def groups(self) -> frozenset[str]:
        """The custom API groups that its roles name."""
        return frozenset(group for grant in self.grants for group in grant.role.custom_groups)

    @cached_property
    def shared_words(self) -> frozenset[str]:
        return self.workload.words & (self.clues.words | self.clues.manager_words)

    @cached_property
    def bears_the_name(self) -> bool:
        """As `velero` and `velero-operator` do for `velero.io`."""
        name, clues = self.workload.ref.name, self.clues
        own = names.words(name)
        if own and own <= clues.words:
            return True
        shared = names.spellings(name) & clues.words
        return bool(self.right and shared) and names.sounds_like_controller(name)

    @property
    def extent(self) -> Reach:
        return self.right.reach if self.right else Reach.NONE

    @cached_property
    def is_helper(self) -> bool:
        """A webhook or the like, or something that the operator itself has started."""
        is_operand = (
            self.clues.kind.group in self.workload.made_for and not self.clues.kind.built_in
        )
        return is_operand or names.sounds_like_helper(self.workload.ref.name)

    @cached_property
    def places(self) -> set[str]:
        """The namespaces in which it may write the kind."""
        return {each.binding.namespace for each in self.grants if reach(each.role, self.clues.kind)}

    @cached_property
    def is_confined(self) -> bool:
        """It serves only its own namespace, as the copy of another tenant does."""
        home = {self.workload.ref.namespace}
        return not (self.right or self.clues.kind.built_in) and self.places == home

    @cached_property
    def is_stranger(self) -> bool:
        """All its roles are for other projects. Two products can have one name."""
        related = any(
            self.clues.is_related(it) or it == self.clues.kind.group for it in self.groups
        )
        return bool(self.groups) and not (self.right or self.places or related)

    @cached_property
    def runs_the_manager(self) -> bool:
        """Even a field manager such as `provider` tells a little."""
        own = names.tokens(" ".join((*self.workload.names, *self.workload.programs)))
        return self.clues.manager in own

    def _strong(self) -> Iterator[Evidence]:
        clues, workload, ref = self.clues, self.workload, self.workload.ref
        if self.by_rule:
            yield Evidence(Strength.DECISIVE, 0, f"your team's rule names {ref}")
        named = f"{clues.row.project} installs its controller under the name of {ref}"
        if catalogue.matches(clues.row.controllers, [ref.name], ref.namespace):
            yield Evidence(Strength.STRONG, 8, named)
        elif catalogue.matches(clues.row.controllers, workload.parts):
            yield self._likeness(4, named)
        for lease in self.leases:
            if strength := lease_tie(clues, lease):
                yield Evidence(strength, 2 * strength, f"{ref} holds {lease.ref.described}")
        if not clues.by_hand and (weight := self._answers_to(clues.manager)):
            yield self._likeness(
                weight, f'field manager "{clues.manager}", which added it, matches {ref}'
            )
        for actor in self.actors:
            if telling_words(actor) and (weight := self._answers_to(actor)):
                yield self._likeness(weight, f'"{actor}", which acted on it, matches {ref}')

    def _likeness(self, weight: int, text: str) -> Evidence:
        """Siblings share an image, so anything less than the name needs a fitting right too."""
        is_wide = Reach.NONE < self.extent < Reach.SUBRESOURCE
        is_close = weight > 3 or not self.clues.row.controllers
        fits = self.extent >= Reach.KIND or (is_wide and is_close)
        convinces = weight >= 6 or (fits and not self.is_helper)
        return Evidence(Strength.STRONG if convinces else Strength.WEAK, weight, text)

    def _answers_to(self, manager: str) -> int:
        """How well a field manager matches its name, command or image. 0 is not at all."""
        workload, wanted = self.workload, names.plain(manager.partition("/")[0])
        name, telling = names.plain(workload.ref.name), telling_words(manager)
        has_name = f"-{name}".endswith(f"-{wanted}")
        if not telling:
            # `cleanup-controller` names one part of a product, and `controller` may too.
            is_part = wanted == name or (has_name and "-" in wanted and not is_library(manager))
            return 4 if is_part and self.shared_words and self.extent > Reach.EVERY_GROUP else 0
        has_name = has_name or telling == names.words(name)
        if wanted == name:
            return 8
        if has_name and names.sounds_like_controller(name):
            return 6
        if wanted in map(names.plain, workload.programs):
            return 5
        # A database is often named like its operator, but may not write what that manages.
        if has_name and self.right:
            return 4
        overlaps = f"-{wanted}-" in f"-{name}-" or wanted.startswith(f"{name}-")
        is_near = overlaps and self.right and names.words(name)
        return 3 if is_near or wanted in map(names.plain, workload.parts) else 0

    def _from_rights(self) -> Iterator[Evidence]:
        right, clues, ref = self.right, self.clues, self.workload.ref
        if right is None:
            return
        what = {Reach.EVERY_GROUP: "every kind", Reach.WHOLE_GROUP: "every kind of its API group"}
        lets = (
            f"{right.grant.binding} lets {ref} write {what.get(right.reach, clues.kind.resource)}"
        )
        if right.handed_on:
            yield Evidence(Strength.WEAK, 0, f"{lets}, but only to hand that right on")
            return
        if right.shared:
            yield Evidence(Strength.WEAK, right.reach, f"{lets}; others share that role")
        else:
            exact = right.reach >= Reach.SUBRESOURCE and not clues.kind.built_in
            yield Evidence(Strength.MEDIUM if exact else Strength.WEAK, right.reach, lets)
        owned = sorted(filter(clues.owns, self.groups))
        if owned and not clues.owns(clues.kind.group):
            yield Evidence(Strength.MEDIUM, 3, f"{ref} also writes the finalizer's API, {owned[0]}")
        if clues.framework and clues.framework in self.workload.programs:
            yield Evidence(
                Strength.MEDIUM, 3, f"{ref} runs {clues.framework}, whose finalizer it is"
            )

    def _from_names(self) -> Iterator[Evidence]:
        ref, clues = self.workload.ref, self.clues
        if self.bears_the_name:
            usable = self.right and not self.right.handed_on
            strength = Strength.MEDIUM if usable else Strength.WEAK
            yield Evidence(strength, 2, f"{ref} has the same name as the finalizer")
        elif self.shared_words:
            word = min(self.shared_words)
            yield Evidence(Strength.WEAK, 1, f'{ref} has the word "{word}" in common with it')
        hints = (
            bool(self.leases),
            names.sounds_like_controller(ref.name),
            self.runs_the_manager,
            2 * bool(names.spellings(ref.name) & (clues.kind_words - clues.words)),
            -3 * self.is_helper,
        )
        yield Evidence(Strength.WEAK, sum(hints))


def lease_tie(clues: Clues, lease: Lease) -> Strength | None:
    """How firmly the name of a Lease belongs to the finalizer."""
    name = lease.ref.name
    prefix, _, rest = name.partition(".")
    if catalogue.matches(clues.row.leases, [name]):
        return Strength.STRONG
    own = names.words(name) - {"leader", "election", "elect", "lock", "lease"}
    if own and own == clues.manager_words:
        return Strength.STRONG
    # The other controllers of a project name their Leases after the same domain.
    if clues.domain and clues.domain in (name, rest):
        return Strength.MEDIUM
    if own and own <= clues.words and names.project_of(clues.domain) in own:
        return Strength.MEDIUM
    # kubebuilder names a Lease after the domain above its API groups.
    scaffolded = len(prefix) == 8 and not prefix.strip("0123456789abcdef") and "." in rest
    return Strength.WEAK if scaffolded and clues.domain.partition(".")[2] == rest else None
