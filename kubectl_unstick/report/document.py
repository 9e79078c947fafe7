"""The one JSON document of `-o json`. docs/reference.md is its contract: add, never rename."""

from __future__ import annotations

from kubectl_unstick.model.errors import Exit
from kubectl_unstick.model.findings import Finding
from kubectl_unstick.model.objects import Json, Ref
from kubectl_unstick.model.options import Commands, Options
from kubectl_unstick.model.results import Group, KeptVolume, Report, Status
from kubectl_unstick.model.steps import Step, risk_names
from kubectl_unstick.model.times import format_time
from kubectl_unstick.report import answer, forecast, handoff
from kubectl_unstick.report.equivalents import equivalent
from kubectl_unstick.report.results import has_no_answer, ways_ahead

SCHEMA_VERSION = 1


def document(report: Report, options: Options | None) -> Json:
    commands = options.commands if options else Commands()
    ways = ways_ahead(report, options) if options else []
    failures = [each.text for each in report.outcomes if has_no_answer(each)]
    failures += [
        f"{each.target}: {each.text}" for each in report.outcomes if each.exit is Exit.NEEDS_CONSENT
    ]
    error = f"ended by signal {report.signal}" if report.signal else next(iter(failures), "")
    optional = {
        "clusterUid": report.cluster_uid,
        "run": report.run,
        "warnings": [{"text": each.text, "command": each.command} for each in report.alerts],
        "ignored": [
            {"object": ref.as_json(), "reason": reason}
            for ref, reason in report.ignored.items()
            if options and options.selection.show_ignored
        ],
        "whatIf": [forecast.as_json(each, options) for each in report.forecasts if options],
        "error": str(report.error or error),
        "nextCommands": [{**way._asdict(), "risks": risk_names(way.risks)} for way in ways],
        "forAdministrator": handoff.commands(report, report.outcomes, options) if options else [],
        "narrowedTo": report.narrowed_to,
        "notInPlan": report.not_reviewed,
    }
    return {
        "schemaVersion": SCHEMA_VERSION,
        "context": report.context,
        "server": report.server,
        "exitCode": report.exit_code,
        "findings": [_finding(*found) for found in report.findings.values()],
        "steps": [
            _step(step, status, commands)
            for step, status in sorted(report.steps.items(), key=lambda pair: pair[0].order)
        ],
        "results": [
            {
                "object": each.target.as_json(),
                "exitCode": each.exit.value,
                "detail": each.text,
                "answer": answer.of(each),
            }
            for each in report.outcomes
        ],
        "groups": [_group(group) for group in report.groups],
        "unread": [
            {"resource": each.resource, "namespace": each.namespace, "reason": each.reason}
            for each in report.unread.values()
        ],
        "keptVolumes": [each._asdict() for each in report.kept_volumes],
        "keptSnapshots": [_kept_snapshot(each) for each in report.kept_snapshots],
        "alsoDeleted": [
            {
                "object": each.ref.as_json(),
                "because": each.because.as_json(),
                "grave": each.grave,
                "certain": each.certain,
            }
            for each in report.also_deleted.values()
        ],
        "notes": report.notes,
        "tooYoung": report.too_young,
        **{key: value for key, value in optional.items() if value},
    }


def _finding(target: Ref, depth: int, finding: Finding) -> Json:
    return {
        "object": finding.ref.as_json(),
        "cause": finding.cause.slug,
        "detail": finding.detail,
        "heldBy": finding.held_by,
        "state": finding.state.value,
        "since": format_time(finding.since) if finding.since else None,
        "evidence": finding.evidence,
        "advice": finding.advice,
        "target": target.as_json(),
        "depth": depth,
        **({"log": finding.log} if finding.log else {}),
    }


def _step(step: Step, status: Status, commands: Commands) -> Json:
    return {
        "action": step.action.slug,
        "object": step.ref.as_json(),
        "summary": step.summary,
        "consequence": step.consequence,
        "risks": risk_names(step.risks),
        "leaks": step.leaks,
        "command": equivalent(step, commands),
        "status": status.value,
    }


def _kept_snapshot(kept: KeptVolume) -> Json:
    return {"snapshot" if key == "claim" else key: value for key, value in kept._asdict().items()}


def _group(group: Group) -> Json:
    return {
        "cause": group.root.cause.slug,
        "heldBy": group.root.held_by,
        "detail": group.root.detail,
        "objects": [plan.target.as_json() for plan in group.plans],
        "commands": group.commands,
        "risks": risk_names(group.risks),
        "advice": group.root.advice,
    }
