"""What a rescue tells the user: at once, while they can still act, and at the end."""

from __future__ import annotations

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.findings import Alert, Plan
from kubectl_unstick.model.kinds import SECRET
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.salvage import Part, Salvage
from kubectl_unstick.model.text import count, some
from kubectl_unstick.planning.rescue import claims, content, outside

_MANY = 50


async def alerts(context: CheckContext, namespace: Object | None, salvage: Salvage) -> list[Alert]:
    """For the first round. Later ones would only repeat them, with other numbers."""
    if context.progress.known:
        return []
    found = await outside.alerts(context, namespace) if namespace and namespace.deleting else []
    found += [Alert(f"already lost: {each}") for each in salvage.lost]
    held = [each["metadata"]["name"] for each in salvage.of(Part.SECRETS)]
    if held and not context.intent.save_secrets:
        text = (
            f"these Secrets are kept only in memory: {some(held, _MANY)}. If this run ends before"
            " it has created them again, they are lost. --save-secrets writes them to disk"
        )
        found.append(Alert(text))
    return found


async def result(context: CheckContext, target: Ref, salvage: Salvage) -> Plan:
    lost = [*salvage.lost, *await claims.losses(context, salvage)]
    lost += await _lost_secrets(context, target.name, salvage)
    bound = await side_by_side(
        context.view.get(copy.ref) for copy, _ in claims.saved_claims(salvage)
    )
    created = {step.ref for step in context.progress.steps(Action.CREATE)}
    theirs = [str(step.ref) for step in content.creations(salvage) if step.ref not in created]
    notes = [f"Lost: {each}" for each in lost]
    if theirs and not salvage.earlier_run:
        notes.append(f"Somebody else created these again, so we left them alone: {some(theirs)}")
    notes += _files(context, salvage)
    claimed = sum(each is not None and each.phase == "Bound" for each in bound)
    state = f"it is Active, with {count(claimed, 'claim')} Bound"
    return Plan(target, result=f"rescued{' in part' if lost else ''}: {state}", notes=notes)


async def _lost_secrets(context: CheckContext, namespace: str, salvage: Salvage) -> list[str]:
    held = {each["metadata"]["name"] for each in salvage.of(Part.SECRETS)}
    refs = [Ref(SECRET, namespace, name) for name in salvage.secrets if name not in held]
    there = await side_by_side(map(context.view.try_get, refs))
    lost = ", ".join(str(ref) for ref, obj in zip(refs, there) if obj is None)
    return [f"{lost}: run {salvage.earlier_run} had the data only in memory"] if lost else []


def _files(context: CheckContext, salvage: Salvage) -> list[str]:
    rest, by_hand = salvage.of(Part.REST), salvage.of(Part.BY_HAND)
    if not salvage.folder:
        unsaved = count(len(rest) + len(by_hand), "other object")
        return [f"Not saved, because of --no-backup: {unsaved}"] if rest or by_hand else []
    notes = []
    if by_hand:
        notes.append(
            "Finished Jobs and pods would run again, and snapshots would be taken again. So they"
            f" are saved apart, in {salvage.folder}/{Part.BY_HAND.value}"
        )
    if rest:
        apply = context.commands.kubectl("apply", "-f", f"{salvage.folder}/{Part.REST.value}")
        notes.append(
            f"No workload was started. To create the rest ({count(len(rest), 'object')}): {apply}"
        )
    return notes
