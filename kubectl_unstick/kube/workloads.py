"""What a controller of pods says of them in its status, and which claims it deletes."""

from __future__ import annotations

from typing import NamedTuple

from kubectl_unstick.model.kinds import DAEMON_SET, DEPLOYMENT, JOB, STATEFUL_SET
from kubectl_unstick.model.objects import Object, dig
from kubectl_unstick.model.text import count, some

_WHEN_SCALED = "spec.persistentVolumeClaimRetentionPolicy.whenScaled"


class Replicas(NamedTuple):
    wanted: int
    existing: int
    ready: int
    # Those that the rollout has yet to replace.
    outdated: int = 0

    def __str__(self) -> str:
        if self.existing > self.wanted and not self.outdated:
            return f"it has {count(self.existing, 'pod')} and wants {self.wanted}"
        if not (self.wanted or self.existing):
            return "it wants no pods, and has none"
        rest = f", and {self.outdated} still to be updated" if self.outdated else ""
        return f"{self.ready} of {self.wanted} pods Ready{rest}"


def replicas(workload: Object) -> Replicas:
    def status(name: str) -> int:
        return int(workload.get(f"status.{name}", 0))

    if workload.kind == JOB:
        # Old servers do not count a Job's ready pods.
        ready = workload.get("status.ready", status("active"))
        return Replicas(_pods_wanted_by(workload), status("active"), ready)
    rolls = workload.get("spec.updateStrategy.type") != "OnDelete"
    if workload.kind == DAEMON_SET:
        wanted = status("desiredNumberScheduled")
        outdated = max(0, wanted - status("updatedNumberScheduled")) * rolls
        return Replicas(wanted, status("currentNumberScheduled"), status("numberReady"), outdated)
    counts = Replicas(workload.get("spec.replicas", 1), status("replicas"), status("readyReplicas"))
    if workload.kind not in (DEPLOYMENT, STATEFUL_SET):
        return counts
    # A partition keeps the pods below it as they are.
    due = counts.existing - workload.get("spec.updateStrategy.rollingUpdate.partition", 0)
    return counts._replace(outdated=max(0, due - status("updatedReplicas")) * rolls)


def _pods_wanted_by(job: Object) -> int:
    parallelism, done = int(job.get("spec.parallelism", 1)), int(job.get("status.succeeded", 0))
    completions = job.get("spec.completions")
    if completions is None:
        # A queue of work: once one pod has succeeded, no more are started.
        return int(job.get("status.active", 0)) if done else parallelism
    return max(0, min(parallelism, int(completions) - done))


def is_observed(workload: Object) -> bool:
    """Whether its status tells of its latest spec. A Job's status does not say."""
    seen = workload.get("status.observedGeneration", 0)
    return workload.kind == JOB or bool(seen >= workload.get("metadata.generation", 0))


def job_state(job: Object) -> str:
    """Complete, Failed or Suspended. Empty while it is meant to run."""
    ends = (name for name in ("Complete", "Failed") if job.condition(name).get("status") == "True")
    return next(ends, "Suspended" if job.get("spec.suspend") else "")


def is_healthy(workload: Object) -> bool:
    counts = replicas(workload)
    # The others remove a surplus pod whatever its state, so they are never stuck on one.
    surplus = workload.kind == STATEFUL_SET and counts.existing > counts.wanted
    done = counts.ready >= counts.wanted and not (counts.outdated or surplus)
    return done and is_observed(workload)


def lacks_pods(workload: Object) -> bool:
    """The suspect test. A Deployment speaks for its ReplicaSets, and an ended Job wants none."""
    if workload.kind == JOB and job_state(workload):
        return False
    return workload.controller.get("kind") != DEPLOYMENT.name and not is_healthy(workload)


def has_crashed(pod: Object) -> bool:
    """Or cannot start a container."""
    return any(
        dig(status, ("state", "waiting"))
        or any(dig(status, (state, "terminated", "exitCode")) for state in ("state", "lastState"))
        for status in pod.get("status.containerStatuses", [])
    )


def lost_with(pod: Object) -> str:
    """The data that goes with a pod, as part of a step's consequence."""
    names = [each["name"] for each in pod.get("spec.volumes", []) if "emptyDir" in each]
    return f"the data in emptyDir {some(names)} is lost" if names else ""


def is_out_of_range(stateful_set: Object, name: str, replicas: int) -> bool:
    """For the name of one of its pods or claims."""
    ordinal, start = name.rpartition("-")[2], stateful_set.get("spec.ordinals.start", 0)
    return ordinal.isdecimal() and not start <= int(ordinal) < start + replicas


def drops_claim(stateful_set: Object, claim: str, replicas: int) -> bool:
    """By its policy, since a pod becomes the owner of its claim only after the scale-down."""
    templates = stateful_set.get("spec.volumeClaimTemplates", [])
    stems = {f"{dig(each, ('metadata', 'name'))}-{stateful_set.name}" for each in templates}
    return (
        stateful_set.get(_WHEN_SCALED) == "Delete"
        and claim.rpartition("-")[0] in stems
        and is_out_of_range(stateful_set, claim, replicas)
    )


def forbids_runs(cron_job: Object) -> bool:
    """Whether an active Job keeps it from starting another."""
    forbids = cron_job.get("spec.concurrencyPolicy") == "Forbid"
    return bool(forbids and cron_job.get("status.active") and not cron_job.get("spec.suspend"))
