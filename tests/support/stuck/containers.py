"""Deploys that fail in their containers."""

from support import memory_containers as given
from support import memory_workloads as running

WEB = "deploy web -n shop"


def _replica_set(world, **counts):
    running.node(world)
    return running.deployment(world, **counts)[1]


def new_revision_crashes(world):
    running.node(world)
    new = given.rollout(world, 2, image="app.invalid/app:2", env=[{"name": "DB", "value": "x"}])
    for restarts, name in enumerate(("web-2-a", "web-2-b"), 4):
        given.crashing(world, new, restarts=restarts, name=name)
        world.logs[name] = b"starting\nfatal: no database\n"
    return WEB


def ready_between_crashes(world):
    given.pod(world, _replica_set(world, ready=1), given.runs(5), given.ended(1), 3, ready=True)
    return WEB


def out_of_memory(world):
    limit = {"resources": {"limits": {"memory": "32Mi"}}}
    given.crashing(world, _replica_set(world), given.ended(137, "OOMKilled"), container=limit)
    return WEB


def probe_on_the_wrong_port(world):
    spec = {"ports": [{"containerPort": 80}], "readinessProbe": {"httpGet": {"port": 8080}}}
    pod = given.pod(world, _replica_set(world), given.runs(), container=spec)
    said = 'Get "http://10.0.0.7:8080/": dial tcp 10.0.0.7:8080: connect: connection refused'
    given.event(world, pod, "Unhealthy", f"Readiness probe failed: {said}")
    return WEB


def missing_config_map(world):
    volumes = [{"name": "conf", "configMap": {"name": "settings"}}]
    given.pod(world, _replica_set(world), given.waits("ContainerCreating"), age=1, volumes=volumes)
    return WEB
