import pytest

from support import memory_workloads as running
from support import objects


@pytest.mark.parametrize(
    ("app", "ready", "said"),
    [
        ("web", True, "it is ready"),
        ("web", False, "no pod with app=web is Ready"),
        ("wbe", True, "its selector app=wbe matches no pod"),
    ],
)
def test_why_says_whether_a_ready_pod_is_behind_it(world, app, ready, said):
    running.pod(world, running.workload(world, "ReplicaSet"), ready=ready)
    spec = {"type": "ClusterIP", "selector": {"app": app}}
    world.add(objects.manifest("Service", "web", "shop", spec=spec), loadBalancer={})

    assert said in world.command("why service web -n shop", 0).stdout
