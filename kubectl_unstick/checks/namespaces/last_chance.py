"""A namespace whose deletion is going well, which is bad news if it was deleted by mistake."""

from __future__ import annotations

from kubectl_unstick.context import CheckContext
from kubectl_unstick.kube.storage import UNCLAIMED
from kubectl_unstick.kube.stores import STORES, stores_in
from kubectl_unstick.model.findings import Alert, Plan
from kubectl_unstick.model.options import Purpose
from kubectl_unstick.model.text import some

_MANY = 50


async def alerts(context: CheckContext, plan: Plan) -> list[Alert]:
    in_grace = any(each.until for each in plan.chain)
    first_look = not (context.progress.known or context.purpose is Purpose.SURVEY)
    if context.intent.delete_volumes or not (
        first_look and (in_grace or plan.due > context.view.now)
    ):
        return []
    name = plan.target.name
    doomed = [
        str(store.ref)
        for kind in STORES.values()
        for store in await stores_in(context.view, kind.kind, name) or []
        if kind.policy(store) == "Delete" and store.phase not in (*UNCLAIMED, "Available")
    ]
    if not (doomed or in_grace):
        return []
    loss = f", and will destroy the data of {some(doomed, _MANY)}" if doomed else ""
    text = f"Kubernetes is deleting {plan.target}{loss}. If that is a mistake, run this now"
    return [Alert(text, context.commands.unstick("ns", name, "--rescue", "--yes"))]
