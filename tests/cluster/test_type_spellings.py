"""A TYPE means to us what it means to kubectl."""

import subprocess

from kubectl_unstick.cluster.discovery import ApiResources
from kubectl_unstick.model import kinds


def test_types_resolve_as_in_kubectl(cluster, dice, tmp_path):
    served, spellings = ApiResources(), []
    groups = cluster.request("GET", "/apis")["groups"]
    # Other tests add and remove groups of their own.
    built_in = (each for each in groups if kinds.Kind(each["name"], "", "", "").built_in)
    versions = {
        "": "v1",
        **{each["name"]: each["preferredVersion"]["version"] for each in built_in},
    }
    for group, version in versions.items():
        path = f"/apis/{group}/{version}" if group else "/api/v1"
        resources = cluster.request("GET", path)["resources"]
        served.add(group, version, resources)
        for each in resources:
            if "get" in each["verbs"] and "/" not in each["name"]:
                names = [each["name"], each["singularName"], each["kind"]]
                names += [each["name"].upper(), *each.get("shortNames", [])]
                suffixes = ["", f".{group}", f".{version}.{group}"] if group else [""]
                spellings += [name + suffix for name in names for suffix in suffixes]
    typed = dice.sample(sorted(set(spellings)), 120)
    targets = [f"{each}/probe-{index}" for index, each in enumerate(typed)]

    log = subprocess.run(
        [cluster.bin / "kubectl", "get", *targets, "--ignore-not-found", "-v=6"],
        env={"HOME": tmp_path, "KUBECONFIG": cluster.kubeconfig},
        capture_output=True,
        text=True,
    ).stderr

    for index, each in enumerate(typed):
        assert f'{served.resolve(each).path("default", f"probe-{index}")}"' in log, each
