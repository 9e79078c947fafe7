"""Waits until nothing more happens in a world. It rests on conditions, so load only slows it."""

import contextlib
import time
import uuid

from support import objects, states
from support.cluster import ApiError
from support.waiting import wait_for
from support.worlds import kubelet, operators
from support.worlds.chores import chores
from support.worlds.model import NAMESPACE, POD

PATIENCE = 240
# The namespace controller acts 5s after a change.
_BETWEEN_WAKINGS = 8


def settle(cluster, world, observe, stops_pods):
    """Return the state in which Kubernetes has nothing left to do, and does nothing."""
    deadline, woken = time.monotonic() + PATIENCE, time.monotonic()
    last = None
    while time.monotonic() < deadline:
        state = observe()
        pods = state.all(POD)
        kubelet.play(cluster, pods.values(), stops_pods)
        operators.play(cluster, world, state)
        left = chores(state)
        if stops_pods:
            left.update({key: "to stop" for key, pod in pods.items() if kubelet.awaits_stop(pod)})
        if state == last and not left:
            return state
        last = None if left else state
        if time.monotonic() > woken + _BETWEEN_WAKINGS:
            woken = time.monotonic()
            _wake(cluster, [key.name for key in left if key.kind == NAMESPACE])
        time.sleep(1.5 if left else 1)
        if not left:
            # However starved the controller manager is, it has now had its turn.
            let_collector_see(cluster, objects.manifest("ConfigMap", world.name, "default"))
    waiting = "; ".join(f"{key}: {chore}" for key, chore in left.items())
    raise TimeoutError(f"the world did not settle: {waiting or 'it keeps changing'}")


def let_collector_see(cluster, probe):
    """Create an object whose owner does not exist, and wait until it has been collected."""
    nobody = {"apiVersion": "v1", "kind": NAMESPACE, "name": "nobody", "uid": str(uuid.uuid4())}
    probe["metadata"]["ownerReferences"] = [nobody]
    wait_for(lambda: not states.error_of(cluster.create, probe), "its kind to be served", PATIENCE)
    wait_for(lambda: cluster.get(probe) is None, "the garbage collector", PATIENCE)


def _wake(cluster, namespaces):
    """Their controller may sleep for minutes."""
    for name in namespaces:
        with contextlib.suppress(ApiError):
            change = {"metadata": {"annotations": {"woken": str(time.time())}}}
            cluster.patch(objects.namespace(name), change)
