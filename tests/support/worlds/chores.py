"""What Kubernetes is sure to do next in a world. While there is any, the world has not settled.

This only decides how long to wait. What was destroyed is always read from the cluster.
"""

from support.cluster import dig
from support.worlds.model import (
    CLAIM,
    CRD,
    CRD_CLEANUP,
    DEPLOYMENT,
    GADGET,
    NAMESPACE,
    POD,
    SET,
    VOLUME,
    Key,
)

_FOREGROUND = "foregroundDeletion"


def chores(state):
    """Return the objects that a controller still has to act on, each with the reason."""
    found = {}
    for key in state.objects:
        # No controller can patch what has outlived its namespace.
        if all(each in state.objects for each in state.containers(key)):
            own = _BY_KIND.get(key.kind)
            if chore := (own and own(state, key)) or _collector(state, key):
                found[key] = chore
    return found


def _collector(state, key):
    if not state.is_deleting(key):
        return "an owner has gone" if _has_lost_an_owner(state, key) else ""
    finalizers = state.finalizers(key)
    if "orphan" in finalizers:
        return "its dependents are to be orphaned"
    if _FOREGROUND in finalizers and not state.blockers(key):
        return "no dependent blocks it"
    return ""


def _has_lost_an_owner(state, key):
    owners = state.owners(key)
    # One owner that the collector cannot look up makes it leave the object alone.
    return all(_can_look_up(state, key, reference) for reference, _ in owners) and any(
        owner is None or (state.is_deleting(owner) and _FOREGROUND in state.finalizers(owner))
        for _, owner in owners
    )


def _can_look_up(state, key, reference):
    group, _, _ = reference["apiVersion"].partition("/")
    crd = Key(CRD, "", f"{reference['kind'].lower()}s.{group}")
    if group.endswith(".example") and crd not in state.objects:
        return False
    return bool(key.namespace) or reference["kind"] in (NAMESPACE, CRD, VOLUME, GADGET)


def _emptying(state, content):
    if not content:
        return "it is empty"
    is_asked = all(state.is_deleting(each) or state.is_refused(each) for each in content)
    return "" if is_asked else "its content is to be deleted"


def _namespace(state, key):
    if not (state.is_deleting(key) and dig(state.objects[key], "spec.finalizers")):
        return ""
    content = state.content(key)
    if state.dead_apis and not content:
        return ""
    # Everything else waits until the pods have gone.
    return _emptying(state, [each for each in content if each.kind == POD] or content)


def _crd(state, key):
    cleaning = CRD_CLEANUP in state.finalizers(key)
    return _emptying(state, state.content(key)) if cleaning else ""


def _claim(state, key):
    protected = state.is_deleting(key) and "kubernetes.io/pvc-protection" in state.finalizers(key)
    return "no pod uses it" if protected and not state.users(key) else ""


def _volume(state, key):
    volume = state.objects[key]
    bound_to = dig(volume, "spec.claimRef.uid")
    if bound_to and state.uid(state.claim_of(key)) != bound_to:
        if dig(volume, "status.phase") == "Bound":
            return "its claim has gone"
        doomed = state.policy(key) == "Delete"
        if doomed and (key.name in state.files or not state.is_deleting(key)):
            return "it is to be destroyed"
    protected = state.is_deleting(key) and "kubernetes.io/pv-protection" in state.finalizers(key)
    return "it is not Bound" if protected and dig(volume, "status.phase") != "Bound" else ""


def _stateful_set(state, key):
    workload = state.objects[key]
    if any(map(state.is_deleting, [key, *state.containers(key)])):
        return ""
    if dig(workload, "status.observedGeneration") != workload["metadata"]["generation"]:
        return "its controller has not seen it"
    pods = [
        pod
        for pod in state.all(POD)
        for reference, owner in state.owners(pod)
        if owner == key and reference.get("controller")
    ]
    if (dig(workload, "status.replicas") or 0) != len(pods):
        return "its controller has not counted its pods"
    return ""


def _deployment(state, key):
    workload = state.objects[key]
    if any(map(state.is_deleting, [key, *state.containers(key)])):
        return ""
    return "" if dig(workload, "status.readyReplicas") else "its pod is to start"


_BY_KIND = {
    DEPLOYMENT: _deployment,
    NAMESPACE: _namespace,
    CRD: _crd,
    CLAIM: _claim,
    VOLUME: _volume,
    SET: _stateful_set,
}
