"""Where the other tests play the kubelet, they report what a real one does."""

from support import objects, reports
from support.containers import container, pod_spec

# What differs from run to run. It is enough that both have it.
VARYING = ("Time", "At", "ID", "message", "restartCount")
LEFT_OUT = (
    "hostIP",
    "podIP",
    "observedGeneration",
    "qosClass",
    "resources",
    "user",
    "volumeMounts",
)


def shape(value):
    if isinstance(value, list):
        return [shape(each) for each in value]
    if not isinstance(value, dict):
        return value
    return {
        key: bool(each) if key.endswith(VARYING) else shape(each)
        for key, each in value.items()
        if each not in (None, {}) and not key.startswith(LEFT_OUT)
    }


def test_staged_statuses_have_the_shape_of_real_ones(cluster, real, ns):
    real.pod("well")
    real.pod("crashing", "exit 1")
    real.pod("typo", container(image="node.invalid/typo:1"))
    done = real.pod("done", pod_spec("true", restartPolicy="Never"))
    held = real.pod("held", finalizers=[objects.finalizer(ns)])
    cluster.delete(real.ready("held"))

    def has_no_sandbox(pod):
        cluster.wait_condition(pod, "PodReadyToStartContainers", "False")
        return cluster.get(pod)

    for pod, report in [
        (real.ready("well"), reports.running),
        (real.waiting("crashing", "CrashLoopBackOff"), reports.crashing),
        (real.waiting("typo", "ImagePullBackOff"), reports.unpullable),
        (has_no_sandbox(cluster.wait(done, "status.phase", "Succeeded")), reports.finished),
        (has_no_sandbox(cluster.wait(held, "status.phase", "Succeeded")), reports.finished),
    ]:
        assert shape(report({**pod, "status": {}})) == shape(pod["status"])

    (staged,) = reports.node(ready=True)["conditions"]
    assert shape(staged) in shape(cluster.field(real.node.manifest, "status.conditions"))
