import json

import pytest

from kubectl_unstick.checks.helm import records
from kubectl_unstick.checks.helm.releases import ownership
from kubectl_unstick.model.kinds import RELEASE
from kubectl_unstick.model.objects import Ref
from support import objects


class Release:
    """Release `app` in namespace `shop` of a Memory."""

    ref = Ref(RELEASE, "shop", "app")

    def __init__(self, world):
        self._world = world

    def record(self, *documents, revision=1, status="deployed", manager="helm", **payload):
        texts = (each if isinstance(each, str) else f"{json.dumps(each)}\n" for each in documents)
        manifest = "".join(f"---\n{text}" for text in texts)
        payload = {"info": {"status": status}, "manifest": manifest, **payload}
        secret = objects.manifest(
            "Secret",
            f"sh.helm.release.v1.app.v{revision}",
            "shop",
            labels={"owner": "helm", "name": "app", "status": status},
            data={"release": records.encode(payload, for_secret=True)},
        )
        secret["metadata"]["managedFields"] = [{"manager": manager}]
        return self._world.add(secret)

    def owned(self, manifest, **status):
        """Stores it with the metadata that Helm adds."""
        obj = self._world.add(manifest, **status)
        for key, added in ownership(self.ref).items():
            obj["metadata"][key] = {**(obj["metadata"].get(key) or {}), **added}
        return obj

    def plan(self, **intent):
        return self._world.plan(self.ref, **intent)


@pytest.fixture
def release(world):
    return Release(world)
