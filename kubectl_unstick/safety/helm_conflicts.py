"""Warns where a step takes a field from Helm 4, whose next upgrade will then report a conflict."""

from __future__ import annotations

import copy
import re
from dataclasses import replace

from kubectl_unstick.kube import managed_fields
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.findings import Finding, Plan
from kubectl_unstick.model.kinds import CONFIG_MAP, SECRET
from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import compact, excerpt
from kubectl_unstick.model.writes import Edit

# The fields whose text is an image, a quantity or one of a few fixed words.
_PUBLIC_FIELD = re.compile(
    r"\.(image|imagePullPolicy|persistentVolumeReclaimPolicy|deletionPolicy"
    r"|(requests|limits)\.(cpu|memory|storage))$"
)


def printable(obj: Object, field: managed_fields.Field, value: object) -> str:
    """Empty if it could be a secret, as a chart can put one in any text."""
    if obj.kind in (SECRET, CONFIG_MAP) or "f:metadata" in field:
        return ""
    is_public = isinstance(value, str) and _PUBLIC_FIELD.search(managed_fields.spell(field))
    return excerpt(compact(value), 80) if is_public or isinstance(value, (int, float)) else ""


def with_helm_warnings(plan: Plan) -> Plan:
    deleted = {step.ref for step in plan.steps if step.action is Action.DELETE}
    warnings = {step: _warning(step) for step in plan.steps if step.ref not in deleted}
    if not any(warnings.values()):
        return plan

    def warn(step: Step) -> Step:
        if not warnings.get(step):
            return step
        # `afterwards` is told even if the run then fails, and a note in a dry run too.
        return replace(step, afterwards=(warnings[step], *step.afterwards))

    def warn_all(finding: Finding) -> Finding:
        return replace(finding, steps=list(map(warn, finding.steps)))

    return replace(plan.changed(warn_all), notes=[*filter(None, warnings.values()), *plan.notes])


def _warning(step: Step) -> str:
    obj = step.seen
    entry = managed_fields.helm_entry(obj) if obj and not obj.deleting else None
    # An extra replica is dropped again, which gives the field the chart's value.
    if not (obj and entry and isinstance(step.write, Edit)) or step.action is Action.ADD_REPLICA:
        return ""
    taken = [
        f"{managed_fields.spell(field)} back to {printable(obj, field, before) or 'what it was'}"
        for field, before, _ in managed_fields.changed_by(obj, entry, _edited(obj, step.write))
    ]
    if not taken:
        return ""
    release = obj.annotations.get("meta.helm.sh/release-name")
    danger = ", and can destroy the data" if step.action is Action.RETAIN else ""
    after, effect = f'After "{step.summary}" on {obj.ref}', f"{' and '.join(taken)}{danger}"
    if entry.get("manager") == managed_fields.FLUX_MANAGER:
        return f"{after}, Flux's next upgrade of release {release} sets {effect}"
    return (
        f"{after}, Helm 4 reports a conflict when it upgrades release {release}. Put the new"
        f" value in the chart, or upgrade with --force-conflicts, which sets {effect}"
    )


def _edited(obj: Object, edit: Edit) -> Json:
    edited = copy.deepcopy(obj.raw)
    for change in edit.changes:
        parent = dig(edited, change.path[:-1])
        # To remove a field takes it from nobody.
        if parent is not None and change.after is not None:
            parent[change.path[-1]] = change.after
    return edited
