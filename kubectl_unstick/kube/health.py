"""Whether an object of any kind is ready, by what its status says. The words are in health.json.

Each condition, state word, error and count is a sign with a weight. The heaviest signs decide,
and among those the worst. So `Ready=True` outweighs a minor condition, but not `Degraded=True`.
A weak sign is one that healthy objects show too. Beside the object's word that it is well, it
means that we cannot tell.
"""

from __future__ import annotations

import json
import pkgutil
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from enum import Enum
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

from kubectl_unstick.kube.events import Event
from kubectl_unstick.kube.workloads import job_state, replicas
from kubectl_unstick.model.kinds import DAEMON_SET, JOB, SCALABLE
from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.text import excerpt
from kubectl_unstick.model.times import parse_time

_DATA = json.loads(pkgutil.get_data(__name__, "health.json") or b"")
_WORDS = {name: dict.fromkeys(words) for name, words in _DATA["words"].items()}
# By `Kind.group` or by group. `quiet`: it is ready unless it says otherwise. `needs`: a field that
# must be set, `if` another has a value. `awaits`: a field that lists what it depends on.
# `aliases`: what its own words mean; an empty one says nothing.
_KINDS: dict[str, Json] = _DATA["kinds"]

# These leave out a count of zero, so the general rule for counts would miss the worst.
_COUNTED = {*SCALABLE, DAEMON_SET, JOB}
_DEEPEST = 5
_TELLING_KEY = re.compile("'(conditions|health)'")
# A note decides nothing. An order is the user's own word, in the spec.
_NOTE, _MINOR, _MAJOR, _SUMMARY, _FAILURE, _ORDER = range(6)
_WORRIES = ("failed", "lacking", "busy")
_MOODS = ("failed", "paused", "lacking", "busy", "done", "good")
_MOOD_OF = {word: mood for mood in _MOODS for word in _WORDS[mood]}
_NEGATED = {"failed": "good", "good": "lacking", "done": "lacking"}


class Verdict(str, Enum):
    """Of two signs that weigh the same, the earlier verdict wins."""

    PAUSED = "paused"
    NOT_READY = "not ready"
    CANNOT_TELL = "cannot tell"
    READY = "ready"
    # Absent or empty. Only the caller knows whether the kind is meant to have one.
    NO_STATUS = "no status"


class Sign(NamedTuple):
    verdict: Verdict
    weight: int
    # Such as `condition Ready=False` or `status.phase is Failed`.
    source: str
    message: str = ""
    since: float | None = None
    weak: bool = False

    def __str__(self) -> str:
        return excerpt(": ".join(filter(None, (self.source, self.message))))


class Health(NamedTuple):
    verdict: Verdict
    # The object's own words for it, the most specific first.
    signs: tuple[Sign, ...] = ()
    # None if the status does not say.
    since: float | None = None

    @property
    def tells_of_failure(self) -> bool:
        """And not only of waiting, or of being at work."""
        return any(
            _mood(sign.message) == "failed" or sign.weight == _FAILURE for sign in self.signs
        )


def health_of(obj: Object, events: Sequence[Event] = ()) -> Health:
    """`events` are the object's, newest first. They decide only if the status does not."""
    if not obj.whole:
        return Health(Verdict.CANNOT_TELL)
    row = _row(obj)
    status = obj.get("status", {"conditions": obj.conditions or obj.get("conditions")})
    status = status if isinstance(status, dict) else {"status": status}
    signs = [*_pauses(obj), *_kind_signs(obj, row), *_status_signs(obj, status, row)]
    firm = {it.verdict for it in signs if it.weight >= _MAJOR and not it.weak}
    if Verdict.READY in firm and Verdict.NOT_READY not in firm:
        signs = [_doubted(it) if it.weak else it for it in signs]
    # A later Normal event is the controller's word that it has got past the warning.
    warnings = [
        Sign(Verdict.NOT_READY, _NOTE, "", event.text)
        for event in takewhile(lambda event: event.warning, events)
    ]
    weight = max((sign.weight for sign in signs), default=_NOTE)
    heaviest = [sign for sign in signs if weight and sign.weight == weight]
    found = {sign.verdict for sign in heaviest} or {Verdict.CANNOT_TELL}
    verdict = next(each for each in Verdict if each in found)
    deciding = [sign for sign in heaviest if sign.verdict is verdict]
    since = min((sign.since for sign in deciding if sign.since), default=None)
    if verdict is Verdict.READY:
        return Health(verdict, tuple(deciding), since)
    if verdict is Verdict.CANNOT_TELL:
        if "status" in obj.raw and any(_mood(each.message) == "failed" for each in warnings):
            verdict = Verdict.NOT_READY
        elif all(value in (None, "", {}, []) for value in status.values()):
            verdict = Verdict.NO_STATUS
    others = [sign for sign in signs + warnings if sign.verdict is not Verdict.READY]
    return Health(verdict, tuple(sorted(dict.fromkeys(others), key=_vagueness)), since)


def _doubted(sign: Sign) -> Sign:
    if sign.verdict is not Verdict.NOT_READY:
        return sign
    return sign._replace(verdict=Verdict.CANNOT_TELL, weight=min(sign.weight, _SUMMARY), weak=True)


def worries(obj: Object) -> list[str]:
    """Each condition that tells of trouble, also if the others outweigh it."""
    signs = (sign for it in obj.conditions for sign in _condition_signs(dict(it), "", {}))
    return [str(sign) for sign in signs if sign.verdict is Verdict.NOT_READY]


def still_running(obj: Object) -> Sign | None:
    """For a kind that is named for a piece of work, running is well, but is not done."""
    if obj.kind.built_in or not _ends_in("work", obj.kind.name):
        return None
    return next((it for it in health_of(obj).signs if it.source.lower().endswith(" running")), None)


def is_plainly_well(obj: Object) -> bool:
    """A quick test for long lists. If it holds, `health_of` says ready or paused."""
    status = obj.raw.get("status")
    if not isinstance(status, dict) or obj.kind.built_in or _row(obj):
        return False
    current, is_ready = (None, obj.raw["metadata"].get("generation")), False
    for each in obj.conditions:
        name, holds, reason = each.get("type"), each.get("status"), each.get("reason", "")
        if not (isinstance(name, str) and isinstance(holds, str) and isinstance(reason, str)):
            return False
        verdict, weight = _judge(name.rpartition("/")[2], holds.lower(), reason)
        if weight >= _SUMMARY and verdict is not Verdict.READY:
            return False
        if each.get("observedGeneration") not in current:
            return False
        is_ready |= weight == _SUMMARY
    # Nothing else weighs as much as a summary, but for these.
    nested = (it for key, it in status.items() if key != "conditions" and type(it) in (dict, list))
    signs = (*_field_signs(status, "", 0, {}), *_count_signs(status, "", 0)) if is_ready else ()
    return (
        is_ready
        and status.get("observedGeneration") in current
        and all(sign.verdict is Verdict.READY or sign.weight < _SUMMARY for sign in signs)
        and not any(_TELLING_KEY.search(str(each)) for each in nested)
    )


def is_behind(obj: Object) -> bool:
    """Whether its controller says that it has not seen the latest spec."""
    return any(_lag(obj, _observed([_mapping(obj.get("status")), *obj.conditions])))


def _observed(parts: Iterable[Mapping[str, Any]]) -> int:
    """A negative one is a hash."""
    return max([0, *(_number(it.get("observedGeneration")) for it in parts)])


def _row(obj: Object) -> Json:
    kind = obj.kind
    return _KINDS.get(f"{kind.name}.{kind.group}".rstrip(".")) or _KINDS.get(kind.group, {})


def _vagueness(sign: Sign) -> tuple[int, ...]:
    """A pause explains the rest. A summary is mostly the symptom of something that it sums up."""
    return (
        sign.verdict is not Verdict.PAUSED,
        " " not in sign.message,
        _mood(str(sign)) != "failed",
        sign.verdict is Verdict.CANNOT_TELL,
        sign.source.lower().removeprefix("condition ").partition("=")[0] in _WORDS["summaries"],
        -sign.weight,
    )


@lru_cache(maxsize=8192)
def _split(text: str) -> tuple[str, ...]:
    return tuple(map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", text[:400])))


@lru_cache(maxsize=8192)
def _mood(text: str) -> str:
    """The worst that its words say: `NotReady` is lacking, and `NoErrors` is good."""
    words, found = _split(text), set()
    # `MigrationComplete` and `ConflictsResolved` are well. `FailedToComplete` is not.
    if " " not in text and words and words[-1] in _WORDS["outcomes"]:
        spoilt = any(it in _WORDS["spoilers"] or it in _WORDS["negations"] for it in words)
        words = words if spoilt else words[-1:]
    for earlier, before, word in zip(("", "", *words), ("", *words), words):
        mood = _MOOD_OF.get(before + word) or _MOOD_OF.get(word, "")
        if not mood and word.startswith("un") and _MOOD_OF.get(word[2:]) in ("good", "done"):
            mood = "lacking"
        # `NotYetReady` and `NoPodsFailed` are negated. `could not connect: error` is not.
        reaches = before not in _MOOD_OF and (mood != "failed" or earlier == "no")
        negated = before in _WORDS["negations"] or (reaches and earlier in _WORDS["negations"])
        found.add(_NEGATED.get(mood, "") if negated else mood)
    doing = any(word.endswith("ing") for word in (words[:1] if " " in text else words))
    return next((mood for mood in _MOODS if mood in found), "busy" if doing else "")


def _is_excuse(text: str) -> bool:
    return _ends_in("excuses", text)


def _ends_in(words: str, text: str) -> bool:
    last = _split(text)[-3:]
    return any("".join(last[start:]) in _WORDS[words] for start in range(len(last)))


def _pauses(obj: Object) -> Iterator[Sign]:
    for place in ("spec", "metadata.annotations"):
        for key, value in _mapping(obj.get(place)).items():
            if value in (True, "true") and key.rpartition("/")[2].lower() in _WORDS["paused"]:
                yield Sign(Verdict.PAUSED, _ORDER, f"{place}.{key} is true")
    if _text(obj.get("spec.replicas")) == "0" and not obj.kind.built_in:
        yield Sign(Verdict.PAUSED, _SUMMARY, "spec.replicas is 0")


def _kind_signs(obj: Object, row: Json) -> Iterator[Sign]:
    if row.get("quiet"):
        yield Sign(Verdict.READY, _MINOR, "its status reports no problem")
    if "needs" in row and obj.get(row["if"][0]) == row["if"][1] and not obj.get(row["needs"]):
        yield Sign(Verdict.NOT_READY, _SUMMARY, f"{row['needs']} is empty")
    if "awaits" in row and obj.get(row["awaits"]):
        yield Sign(Verdict.CANNOT_TELL, _MAJOR, f"it waits for what {row['awaits']} lists")
    if obj.get("status.loadBalancer.ingress"):
        yield Sign(Verdict.READY, _MINOR, "status.loadBalancer has an address")
    if obj.kind in _COUNTED and not (obj.kind == JOB and job_state(obj)):
        with suppress(TypeError, ValueError, OverflowError):
            pods = replicas(obj)
            short = pods.ready < pods.wanted or pods.outdated
            yield Sign(Verdict.NOT_READY if short else Verdict.READY, _SUMMARY, str(pods))


def _status_signs(obj: Object, status: Json, row: Json) -> Iterator[Sign]:
    aliases = row.get("aliases", {})
    parts = list(_parts(status, "status", 0))
    listed = [(path, depth, each) for path, depth, part in parts for each in _conditions(part)]
    seen = _observed([status, *(each for _, _, each in listed)])
    yield from _lag(obj, seen)
    history = _history(_conditions(status))
    for path, depth, condition in listed:
        is_old = (_observed([condition]) or seen) < seen or condition in history
        # An entry for a parent or listener that has left the spec can stay for ever.
        if not (depth and is_old):
            for sign in _condition_signs(condition, f" in {path}" if depth else "", aliases):
                sign = sign._replace(
                    weak=sign.weak or (is_old and sign.verdict is Verdict.NOT_READY)
                )
                yield _doubted(sign) if condition in history else sign
    for path, depth, part in parts:
        yield from _field_signs(part, path, depth, aliases)
        # A budget that covers no pod is short of none.
        if depth < 2 and obj.kind not in _COUNTED and part.get("expectedPods") != 0:
            yield from _count_signs(part, path, depth)


def _history(conditions: Sequence[Json]) -> list[Json]:
    """What dates from before the object became well. Some controllers never take it back."""
    named = [(_text(each.get("type")).lower(), each) for each in conditions]
    # A log has a true condition for each phase.
    is_log = all(_text(each.get("status")) == "True" for each in conditions)
    arrivals = (
        _since(each) or 0
        for name, each in named
        if _text(each.get("status")) == "True"
        and (name in _WORDS["summaries"] or (is_log and name in _WORDS["arrivals"]))
    )
    well = max(arrivals, default=0)
    current = {*_WORDS["summaries"], *_WORDS["vitals"], *_WORDS["lasting"]}
    return [each for name, each in named if name not in current and (_since(each) or well) < well]


def _lag(obj: Object, seen: int) -> Iterator[Sign]:
    generation = _number(obj.get("metadata.generation"))
    if seen and generation and seen < generation:
        writers = _mappings(obj.get("metadata.managedFields"))
        edits = (parse_time(it.get("time")) for it in writers if dig(it, ("fieldsV1", "f:spec")))
        # Without the subresource, each write of the status raises the generation too.
        sure = not writers or any(each.get("subresource") for each in writers)
        source = f"its status is for generation {seen}, and its spec is at {generation}"
        since = max(filter(None, edits), default=None)
        # A controller that has written since the edit may just not keep the number up.
        writes = (parse_time(it.get("time")) or 0 for it in writers if it.get("subresource"))
        weak = since is not None and max(writes, default=0) > since
        yield Sign(Verdict.NOT_READY, _SUMMARY if sure else _MINOR, source, "", since, weak)


def _parts(part: Json, path: str, depth: int) -> Iterator[tuple[str, int, Json]]:
    """The status and the mappings in it. One of many, or a `last` one, counts as two deep."""
    yield path, depth, part
    for key, value in part.items() if depth < _DEEPEST else ():
        if isinstance(value, (dict, list)) and _role(key) not in ("skipped", "error", "conditions"):
            if isinstance(value, dict):
                yield from _parts(value, f"{path}.{key}", depth + 1 + key.startswith("last"))
            for index, item in enumerate(_mappings(value)):
                name = _text(item.get("name")) or index
                yield from _parts(item, f"{path}.{key}[{name}]", depth + 2)


@lru_cache(maxsize=8192)
def _role(key: str) -> str:
    words = _split(key) or ("",)
    if words[-1] == "conditions":
        return "conditions"
    if (words[-1] in _WORDS["error_keys"] and "on" not in words) or (
        words[words[0] == "last" and len(words) > 1] in _WORDS["error_keys"]
        and words[-1] in (*_WORDS["message_keys"], "info")
    ):
        return "error"
    if words[-1] in _WORDS["state_keys"]:
        return "state"
    if words[0] in _WORDS["skipped_keys"] or words[-1] in _WORDS["skipped_keys"]:
        return "skipped"
    return "flag" if key.lower() in _WORDS["flags"] or words[-1] == "ready" else ""


def _conditions(part: Json) -> list[Json]:
    """Some controllers keep a log of conditions, so only the newest of each type counts."""
    listed = part.get("conditions")
    if not listed:
        return []
    if isinstance(listed, dict):
        listed = [{"type": name, **_mapping(each)} for name, each in listed.items()]
    in_order = sorted(_mappings(listed), key=lambda each: _since(each) or 0)
    return list({_text(each.get("type")): each for each in in_order}.values())


def _condition_signs(condition: Json, where: str, aliases: Json) -> Iterator[Sign]:
    name, reason = _text(condition.get("type")), _text(condition.get("reason"))
    status = _text(condition.get("status"))
    meant = aliases.get(name, name.rpartition("/")[2])
    if name and not meant:
        return
    verdict, weight = _judge(meant, status.lower(), aliases.get(reason, reason))
    is_remark = condition.get("severity") == "Info" and name.lower() not in _WORDS["summaries"]
    if is_remark or (where and verdict is not Verdict.NOT_READY):
        weight = min(weight, _MINOR)
    # With a name that we do not know, only its message can show that False is bad.
    if verdict is Verdict.CANNOT_TELL and weight == _MINOR:
        said = _text(condition.get("message"))
        if _mood(said) in _WORRIES or (name.endswith("ed") and " " in said):
            verdict = Verdict.NOT_READY
    is_under_way = verdict is Verdict.NOT_READY and _mood(name) in ("busy", "done")
    weak = is_under_way or (bool(where) and verdict is not Verdict.CANNOT_TELL)
    weak &= weight < _FAILURE
    if verdict is Verdict.NOT_READY and (detail := _error(condition.get("errors"))):
        yield Sign(verdict, _NOTE, f"errors of condition {name}{where}", detail)
    if weight:
        source = f"condition {name}{'=' * bool(status)}{status}{where}"
        yield Sign(verdict, weight, source, _message(condition), _since(condition), weak)


@lru_cache(maxsize=8192)
def _judge(name: str, status: str, reason: str) -> tuple[Verdict, int]:
    """What a condition means, and its weight."""
    nothing = Verdict.CANNOT_TELL, _NOTE
    mood, why = _mood(name), _mood(reason)
    # A condition without a status holds by being there.
    holds = status in ("true", "") or _mood(status) in ("good", "done")
    summary = name.lower() in _WORDS["summaries"]
    remark = _ends_in("remarks", name)
    if mood == "paused":
        return (Verdict.PAUSED, _SUMMARY) if holds else nothing
    if remark or mood == "busy":
        if status == "false" and why == "failed":
            return Verdict.NOT_READY, _FAILURE
        if remark or not holds or why in ("good", "done"):
            return nothing
        return (Verdict.PAUSED, _SUMMARY) if why == "paused" else (Verdict.NOT_READY, _MAJOR)
    if mood in _WORRIES:
        if holds:
            return Verdict.NOT_READY, _FAILURE if mood == "failed" else _MAJOR
        return (Verdict.READY, _MINOR) if status == "false" else nothing
    if why == "failed" and (mood == "done" or not holds):
        return Verdict.NOT_READY, _FAILURE
    if why == "failed" and summary:
        return Verdict.CANNOT_TELL, _SUMMARY
    if holds:
        return Verdict.READY, _SUMMARY if summary else _MINOR
    vital = summary or name.lower() in _WORDS["vitals"]
    if why == "paused" and vital:
        return Verdict.PAUSED, _SUMMARY
    if why in ("done", "paused") or _is_excuse(reason):
        return (Verdict.NOT_READY, _MAJOR) if vital else nothing
    if vital:
        return Verdict.NOT_READY, _SUMMARY
    if mood and (why in _WORRIES or _ends_in("summaries", name) or _ends_in("vitals", name)):
        return Verdict.NOT_READY, _MAJOR
    if (mood and not _ends_in("modes", name)) or why in _WORRIES:
        return Verdict.NOT_READY, _MINOR
    return nothing if why == "good" or mood else (Verdict.CANNOT_TELL, _MINOR)


def _field_signs(part: Json, path: str, depth: int, aliases: Json) -> Iterator[Sign]:
    weight = max(_MINOR, _SUMMARY - depth)
    explained = False
    for key, value in part.items():
        role = _role(key)
        if role == "error" and (said := _error(value)):
            # An error can outlive the trouble, and a `lastError` is meant to.
            heavy = _MINOR if key.startswith("last") else weight
            since = _since(_mapping(value))
            yield Sign(Verdict.NOT_READY, heavy, f"{path}.{key}", said, since, weak=True)
        elif role in ("state", "flag") and (word := _text(value)):
            if role == "flag" and not isinstance(value, bool):
                continue
            verdict, heavy = _judge_field(key, aliases.get(word, word), weight)
            explained |= verdict is not Verdict.READY and heavy > _NOTE
            if heavy:
                source, weak = f"{path}.{key} is {word}", depth > 0 and _mood(word) != "failed"
                yield Sign(verdict, heavy, source, _message(part), _since(part), weak)
    if not explained and (said := _message(part)):
        if _mood(_text(part.get("reason")) or said) == "failed":
            yield Sign(Verdict.NOT_READY, _NOTE if depth else _MINOR, path, said)
        elif depth < 2:
            yield Sign(Verdict.CANNOT_TELL, _NOTE, path, said, _since(part))


@lru_cache(maxsize=8192)
def _judge_field(key: str, word: str, weight: int) -> tuple[Verdict, int]:
    """What a state word or a flag means. `weight` is the most that its place allows."""
    if _role(key) == "flag":
        verdict, heavy = _judge(key, word.lower(), "")
        return verdict, min(heavy, weight)
    mood = "lacking" if word.lower() == "false" else _mood(word)
    # A key such as `backupState` tells of one side of the object.
    main = all(it in _WORDS["state_keys"] or it in _WORDS["main_keys"] for it in _split(key))
    if not main and _is_excuse(word):
        return Verdict.CANNOT_TELL, _NOTE
    # The health of what it runs counts also one level down.
    if main and mood == "failed" and weight >= (_MAJOR if key == "health" else _SUMMARY):
        return Verdict.NOT_READY, _FAILURE
    if mood == "paused":
        return Verdict.PAUSED, _SUMMARY if weight > _MINOR else _NOTE
    if mood in _WORRIES:
        most = _SUMMARY if main else _MAJOR if mood == "failed" else _MINOR
        return Verdict.NOT_READY, min(weight, most)
    if main and weight == _SUMMARY:
        weights = {"done": _SUMMARY, "good": _MAJOR}
        return Verdict.READY if mood else Verdict.CANNOT_TELL, weights.get(mood, _MINOR)
    return Verdict.READY, _MINOR if mood else _NOTE


def _count_signs(part: Json, path: str, depth: int) -> Iterator[Sign]:
    def first(names: str) -> tuple[str, int] | None:
        return next(((key, part[key]) for key in _WORDS[names] if type(part.get(key)) is int), None)

    counts = []
    if (has := first("ready_counts")) and (wants := first("wanted_counts")):
        counts.append((has[1], wants[1], f"{path}.{has[0]} is {has[1]} of {wants[1]}"))
    for key, value in part.items():
        ratio = isinstance(value, str) and re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", value)
        if ratio and {"ready", "replicas"} & set(_split(key)):
            counts.append((int(ratio[1]), int(ratio[2]), f"{path}.{key} is {value}"))
    for ready, wanted, source in counts:
        if ready < wanted:
            yield Sign(Verdict.NOT_READY, _SUMMARY - depth, source)
        else:
            yield Sign(Verdict.READY, _MINOR, source)


def _error(value: object) -> str:
    """An error is text, a mapping with a message, or a list of those."""
    first = value[0] if isinstance(value, list) and value else value
    said = _message(first) if isinstance(first, dict) else first if isinstance(first, str) else ""
    is_none = re.sub(r"[ _.]", "", said.lower()) in _WORDS["no_errors"]
    # A `lastFailure` may hold only its time.
    return "" if is_none or parse_time(said) else said


def _message(part: Json) -> str:
    texts = (part[key] for key in _WORDS["message_keys"] if key in part)
    return next((excerpt(text) for text in texts if text and isinstance(text, str)), "")


def _since(part: Json) -> float | None:
    return next((parse_time(_text(part[key])) for key in _WORDS["time_keys"] if key in part), None)


def _number(value: object) -> int:
    return int(text) if re.fullmatch(r"-?[0-9]{1,18}", text := _text(value)) else 0


def _text(value: object) -> str:
    return str(value) if isinstance(value, (str, int)) else ""


def _mapping(value: Any) -> Json:
    return value if isinstance(value, dict) else {}


def _mappings(value: Any) -> list[Json]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
