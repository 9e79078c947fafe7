"""Small charts, and the states that a killed helm leaves their releases in."""

import pytest

from support import objects, states
from support.objects import manifest

SETTINGS = manifest("ConfigMap", "settings")
# No pod ever starts here, so `--wait` hangs on BUSY and returns on IDLE.
IDLE = objects.workload("Deployment", "web", None, replicas=0)
BUSY = objects.workload("Deployment", "web", None, replicas=1)

both_helms = pytest.mark.parametrize("major", [3, 4], ids=["helm3", "helm4"])


def hook(event, **annotations):
    return objects.job("migrate", annotations={"helm.sh/hook": event, **annotations})


def claim(name, ns):
    return objects.claim(name, None, ns)


def placed(helm, obj):
    """A chart's object, in the release's namespace."""
    return {**obj, "metadata": {**obj["metadata"], "namespace": helm.namespace}}


def live(helm, obj):
    return helm.cluster.get(placed(helm, obj))


def is_waiting(helm):
    return helm.cluster.field(placed(helm, BUSY), "spec.replicas") == 1


def kill_while_waiting(helm, verb, *manifests):
    helm.kill_during(verb, *helm.chart(*manifests, BUSY), "--wait", until=lambda: is_waiting(helm))


def lock_upgrade(helm, *manifests):
    helm.install(SETTINGS, IDLE)
    kill_while_waiting(helm, "upgrade", SETTINGS, *manifests)


def lock_in_hook(helm, *first_only):
    """Return the chart whose upgrade was killed in its hook."""
    helm.install(SETTINGS, *first_only)
    job = hook("pre-upgrade", **{"helm.sh/hook-delete-policy": "hook-succeeded"})
    chart = helm.chart(SETTINGS, job)
    helm.kill_during("upgrade", *chart, until=lambda: states.pods_in(helm.cluster, helm.namespace))
    return chart
