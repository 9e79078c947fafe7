"""What a rescue cannot stop: controllers that clean up outside the cluster as their objects go."""

from __future__ import annotations

from collections import defaultdict

from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.context import CheckContext
from kubectl_unstick.controllers.outside import Destruction, destroyed_outside
from kubectl_unstick.kube.stores import BY_HANDLE
from kubectl_unstick.model.findings import Alert
from kubectl_unstick.model.kinds import SCALABLE
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.text import some

_MANY = 20


async def alerts(context: CheckContext, namespace: Object) -> list[Alert]:
    """One for each controller."""
    content = await context.view.content(namespace.name)
    # Retain has made claims and snapshots safe.
    objects = [obj for obj in content.objects if obj.finalizers and obj.kind not in BY_HANDLE]
    found = await side_by_side(destroyed_outside(context, obj) for obj in objects)
    by_controller: dict[object, list[tuple[Ref, Destruction]]] = defaultdict(list)
    for obj, destructions in zip(objects, found):
        for each in destructions:
            by_controller[each.workload or each.finalizer].append((obj.ref, each))
    return [_alert(context, listed) for listed in by_controller.values()]


def _alert(context: CheckContext, listed: list[tuple[Ref, Destruction]]) -> Alert:
    first = listed[0][1]
    names = (
        f"{ref} ({', '.join(each.identifiers)})" if each.identifiers else str(ref)
        for ref, each in listed
    )
    who = first.workload.described if first.workload else f"the controller of {first.finalizer}"
    will = "will" if all(each.certain for _, each in listed) else "may"
    text = (
        f"{who} {will} now destroy what it manages outside the cluster for"
        f" {some(list(dict.fromkeys(names)), _MANY)}. We cannot prevent that"
    )
    if first.workload and first.workload.kind in SCALABLE:
        stop = context.commands.kubectl("scale", *first.workload.words, "--replicas=0")
        return Alert(f"{text}. To stop that controller, run this now", stop)
    return Alert(f"{text}. Stop that controller now, or protect those resources at their provider")
