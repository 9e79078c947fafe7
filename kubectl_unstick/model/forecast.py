"""The answer of `what-if`: what a deletion, an uninstall or a drain would do."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.steps import Risk
from kubectl_unstick.model.text import count, some


class Prediction(NamedTuple):
    ref: Ref
    cause: Cause
    detail: str
    # False for a race, or where the evidence is not enough.
    certain: bool = True
    # Of a volume or a snapshot, such as "50Gi".
    size: str = ""
    evidence: Sequence[str] = ()


@dataclass(frozen=True)
class Forecast:
    # As the user would say it: "deleting namespace/prod".
    question: str
    targets: Sequence[Ref]
    destroyed: Sequence[Prediction] = ()
    # All else that is deleted or evicted.
    rest: Sequence[Ref] = ()
    hangs: Sequence[Prediction] = ()
    breaks: Sequence[Prediction] = ()
    # In order. One that has a command is an `Advice`.
    way: Sequence[str] = ()
    notes: Sequence[str] = ()
    # What matters, and could not be read.
    unread: Sequence[str] = ()

    @property
    def loses_data(self) -> bool:
        """A load balancer or a bare pod is destroyed too, but it stores nothing."""
        return any(
            each.cause not in (Cause.ADDRESS_LOST, Cause.BARE_POD) for each in self.destroyed
        )

    def exit(self, allowed: Collection[Risk]) -> Exit:
        if self.loses_data and Risk.DATA_LOSS not in allowed:
            return Exit.NEEDS_CONSENT
        if self.hangs or self.breaks:
            return Exit.STUCK
        return Exit.CANNOT_TELL if self.unread else Exit.OK

    @property
    def verdict(self) -> str:
        said = [
            _told(self.destroyed, "destroy {} for good"),
            _told(self.hangs, "hang on {}"),
            _told(self.breaks, "break {} elsewhere"),
        ]
        *first, last = [each for each in said if each] or [""]
        known = f"{', '.join(first)} and {last}" if first else last
        if self.unread:
            start = f"{self.question} {known}, and may do more" if known else ""
            start = start or f"cannot tell what {self.question} would do"
            plurals = dict.fromkeys(it if " " in it else it.partition(".")[0] for it in self.unread)
            return f"{start}: could not read {some(list(plurals))}"
        if not self.hangs and not self.breaks and not self.destroyed:
            return f"as far as we can see, {self.question} ends, and destroys no stored data"
        return f"{self.question} {known}"


def _told(predictions: Sequence[Prediction], effect: str) -> str:
    certain = [each for each in predictions if each.certain]
    refs = list(dict.fromkeys(each.ref for each in certain or predictions))
    objects = str(refs[0]) if len(refs) == 1 else count(len(refs), "object")
    return f"{'will' if certain else 'may'} {effect.format(objects)}" if refs else ""
