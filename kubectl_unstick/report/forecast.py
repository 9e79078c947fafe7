"""The answer of `what-if`, as tables, as JSON, and as Markdown for a pull request."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.forecast import Forecast, Prediction
from kubectl_unstick.model.objects import Json
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.text import as_advice, count, prefixed, some, visible
from kubectl_unstick.report.lines import Tone, marked
from kubectl_unstick.report.markdown import code
from kubectl_unstick.report.tables import Style, located, namespace_cell, objects_cell, paragraphs

_TONES = {Exit.OK: Tone.GOOD, Exit.NEEDS_CONSENT: Tone.BAD}
_MAY_HANG = "May hang"
_WAY = "A way that works, in this order"
_ACCEPT = "To accept the loss in a script, add --allow data-loss."


def headline(forecast: Forecast, options: Options) -> str:
    verdict, tone = forecast.verdict, _TONES.get(forecast.exit(options.consent.allowed))
    return marked(tone or Tone.WARNING, f"{verdict[0].upper()}{verdict[1:]}.")


def tables(style: Style, forecast: Forecast, options: Options) -> list[str]:
    blocks = []
    for title, predictions in _sections(forecast):
        rows = _rows(style, title, predictions)
        blocks.append(style.table((title.upper(), "NAMESPACE", "SIZE", "WHY"), rows, _in_words))
        if style.width and blocks[-1] and not blocks[-1][0].startswith(title.upper()):
            blocks[-1].insert(0, f"{title}:")
        said = (f"  {each.ref}: {line}" for each in predictions for line in each.evidence)
        blocks.append(list(said) if style.wide else [])
        blocks.append(_rest(forecast) if predictions is forecast.destroyed else [])
    way = [prefixed(f"{number}. ", each) for number, each in enumerate(forecast.way, 1)]
    return paragraphs(*blocks, [f"{_WAY}:", *way] if way else [], _notes(forecast, options))


def markdown(forecasts: Sequence[Forecast], options: Options, context: str) -> list[str]:
    """All that comes from the cluster is set as code."""
    blocks = []
    for forecast in forecasts:
        blocks.append([f"## What if: {code(forecast.question)}"])
        blocks.append([f"In context {code(context)}: {code(forecast.verdict)}"])
        for title, predictions in _sections(forecast):
            items = [
                f"- {code(located(objects, namespace))}{size and f' ({code(size)})'}: {code(why)}"
                for objects, namespace, size, why in _rows(Style(), title, predictions)
            ]
            blocks += [[f"### {title}"], items] if items else []
            blocks.append(_rest(forecast) if predictions is forecast.destroyed else [])
        way = [
            f"{number}. {code(each.text)}{each.command and f': {code(each.command)}'}"
            for number, each in enumerate(map(as_advice, forecast.way), 1)
        ]
        blocks += [[f"### {_WAY}"], way] if way else []
        blocks += [[f"Note: {code(note)}"] for note in _notes(forecast, options)]
    return [visible(line) for line in paragraphs(*blocks)[:-1]]


def as_json(forecast: Forecast, options: Options) -> Json:
    return {
        "question": forecast.question,
        "targets": [ref.as_json() for ref in forecast.targets],
        "exitCode": forecast.exit(options.consent.allowed).value,
        "verdict": forecast.verdict,
        "destroyed": list(map(_prediction, forecast.destroyed)),
        "rest": [ref.as_json() for ref in forecast.rest],
        "hangs": list(map(_prediction, forecast.hangs)),
        "breaks": list(map(_prediction, forecast.breaks)),
        "way": [{"text": it.text, "command": it.command} for it in map(as_advice, forecast.way)],
        "notes": forecast.notes,
        "unread": forecast.unread,
    }


def _prediction(prediction: Prediction) -> Json:
    return {
        "object": prediction.ref.as_json(),
        "cause": prediction.cause.slug,
        "detail": prediction.detail,
        "certain": prediction.certain,
        "size": prediction.size,
        "evidence": prediction.evidence,
    }


def _sections(forecast: Forecast) -> Iterator[tuple[str, Sequence[Prediction]]]:
    yield "Destroyed for good", forecast.destroyed
    yield "Will hang", [each for each in forecast.hangs if each.certain]
    yield _MAY_HANG, [each for each in forecast.hangs if not each.certain]
    yield "Breaks elsewhere", forecast.breaks


def _rows(style: Style, title: str, predictions: Sequence[Prediction]) -> list[list[str]]:
    rows = []
    for group in style.fold(predictions, lambda it: (it.ref.kind, it.detail, it.size, it.certain)):
        refs, first = [each.ref for each in group], group[0]
        doubt = "" if first.certain or title == _MAY_HANG else "perhaps: "
        named = f" ({some([ref.name for ref in refs], 3)})" if len(refs) > 1 else ""
        why = f"{doubt}{first.detail}{named}"
        rows.append([objects_cell(refs), namespace_cell(refs, True), first.size, why])
    return rows


def _in_words(objects: str, namespace: str, size: str, why: str) -> list[str]:
    return [f"- {located(objects, namespace)}{size and f' ({size})'}: {why}"]


def _rest(forecast: Forecast) -> list[str]:
    kinds = Counter(ref.kind.name for ref in forecast.rest).most_common()
    listed = some([f"{name} ({number})" for name, number in kinds], 8)
    total = count(len(forecast.rest), "other object" if forecast.destroyed else "object")
    return [f"It removes {total}: {listed}."] if kinds else []


def _notes(forecast: Forecast, options: Options) -> list[str]:
    refused = forecast.exit(options.consent.allowed) is Exit.NEEDS_CONSENT
    return [*forecast.notes, *([_ACCEPT] if refused else [])]
