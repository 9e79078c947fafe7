"""`what-if`: finds the targets, asks the question once, and sends only reads and dry runs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from kubectl_unstick.checks.helm.records import UnreadableRecordError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, recording, required
from kubectl_unstick.context import Mode
from kubectl_unstick.goals.what_if import deletion, drain, uninstall
from kubectl_unstick.model.errors import CannotTellError, UsageError
from kubectl_unstick.model.forecast import Forecast
from kubectl_unstick.model.kinds import RELEASE
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.results import Outcome
from kubectl_unstick.planning.survey import suspects_of
from kubectl_unstick.run.selection import every_selected, kind_named, resolve_targets
from kubectl_unstick.run.session import Session
from kubectl_unstick.run.target import Target

# A volume that we cannot read gets no Retain step.
_ASK_FIRST = "have an administrator ask this too: what you may not read can hide a loss of data"
_QUESTIONS = {
    "delete": deletion.forecast,
    "uninstall": uninstall.forecast,
    "drain": drain.forecast,
}


async def what_if(session: Session) -> None:
    await session.in_time(_answer(session))


async def _answer(session: Session) -> None:
    view, options, report = session.cluster.view(), session.options, session.report
    refs = await _targets(session, view)
    if options.verb == "delete" and any(ref.kind == RELEASE for ref in refs):
        raise UsageError("for a Helm release, ask: kubectl unstick what-if uninstall RELEASE")
    view.focus_on(ref.scope_name for ref in refs)

    async def ask(targets: Sequence[Ref]) -> Forecast:
        context = session.context(view, Mode.PROBE, Target(targets[0]))
        # Nobody sets Retain for the user.
        context = replace(context, intent=context.intent._replace(delete_volumes=True))
        with recording() as failed:
            try:
                forecast = await _QUESTIONS[options.verb](context, targets)
            except UnreadableRecordError as error:
                raise CannotTellError(
                    f"cannot read {error.record.ref.described}: {error}"
                ) from None
        unread = sorted({each.resource for each in failed if each.may_hide_objects})
        way = [_ASK_FIRST] * bool(unread and forecast.way)
        return replace(forecast, unread=unread or forecast.unread, way=[*way, *forecast.way])

    # Objects are deleted together, and may need each other. Nodes are drained one at a time.
    groups = [[ref] for ref in refs] if options.verb == "drain" else [refs]
    answers = await side_by_side(map(ask, filter(None, groups)))
    report.forecasts = [each for each in answers if each.targets]
    report.unread, report.error = view.unread, view.bug
    for forecast in report.forecasts:
        code, verdict = forecast.exit(options.consent.allowed), forecast.verdict
        report.outcomes += [Outcome(ref, code, verdict) for ref in forecast.targets]


async def _targets(session: Session, view: View) -> list[Ref]:
    selection = session.options.selection
    if selection.type == RELEASE.type and selection.selects:
        raise UsageError("what-if uninstall takes only the names of releases")
    if not selection.selects:
        return await resolve_targets(session)
    refs = await every_selected(session, view)
    fields = session.options.intent.pasted.field_selector
    scope = "" if selection.all_namespaces else session.namespace
    for kind in {ref.kind for ref in refs if fields and ref.kind != RELEASE}:
        where = scope if kind.namespaced else ""
        uids = await view.pick(kind, lambda obj: obj.uid, where, whole=False, fields=fields)
        fitting = set(required(uids))
        refs = [ref for ref in refs if ref.kind != kind or ref.uid in fitting]
    return refs


async def names(view: View, typed: str, namespace: str) -> list[str]:
    """For completion."""
    kind = await kind_named(view, typed)
    if kind == RELEASE:
        return [
            ref.name for ref in await suspects_of(view, kind, namespace, "", every_release=True)
        ]
    return [obj.name for obj in required(await view.objects(kind, namespace, whole=False))]
