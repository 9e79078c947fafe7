import pytest

from support import objects
from support.memory import risks

API = "helm.toolkit.fluxcd.io"


def helm_release(name, namespace, **spec):
    return objects.manifest("HelmRelease", name, namespace, apiVersion=f"{API}/v2", spec=spec)


@pytest.mark.parametrize(
    ("found", "command"),
    [
        (helm_release("app", "shop"), "flux reconcile helmrelease app -n shop --reset"),
        (
            helm_release("web", "fleet", releaseName="app", storageNamespace="shop"),
            "flux reconcile helmrelease web -n fleet --reset",
        ),
        (helm_release("app", "shop", suspend=True), "flux resume helmrelease app -n shop"),
        (helm_release("app", "elsewhere"), "flux get helmreleases -A"),
    ],
)
def test_advice_ends_with_the_command_for_its_helm_release(world, release, found, command):
    release.record(status="pending-install", manager="helm-controller")
    world.add(found)

    assert release.plan().notes[-1].endswith(f": {command}")


def test_labels_count_only_while_their_helm_release_exists(world, release):
    labels = {f"{API}/name": "web", f"{API}/namespace": "fleet"}
    release.record(objects.manifest("ConfigMap", "a", labels=labels), status="pending-install")
    assert risks(release.plan()) == set()

    world.add(helm_release("web", "fleet"))
    assert risks(release.plan()) == {"live-controller"}
