"""contrib/k9s.yaml, run as k9s runs it: values are pasted into the arguments as text."""

import re
import shlex

import pytest
import yaml

from support.objects import finalizer, held
from support.plugin import PROJECT

PLUGINS = yaml.safe_load((PROJECT / "contrib" / "k9s.yaml").read_text())["plugins"]


@pytest.fixture
def press(cluster, plugin):
    def run(name, **row):
        values = {"KUBECONFIG": str(cluster.kubeconfig), "CONTEXT": "", "RESOURCE_GROUP": "", **row}

        def pasted(argument):
            return re.sub(r"\$\{?(\w+)", lambda at: values.get(at[1].upper(), at[0]), argument)

        script, *rest = PLUGINS[name]["args"][1:]
        assert pasted(script) == script
        line = shlex.join([PLUGINS[name]["command"], "-c", script, *map(pasted, rest)])
        return plugin.shell(f"echo | {line}", env={"KUBECONFIG": None})

    return run


def test_why_takes_a_cluster_scoped_row_whose_name_is_shell(cluster, press, plugin, name):
    role = cluster.create_deleting(
        held(f"{name};$(id>x)", None, "ClusterRole", finalizers=[finalizer(name)])
    )

    result = press(
        "unstick-why",
        RESOURCE_NAME="clusterroles",
        RESOURCE_GROUP="rbac.authorization.k8s.io",
        NAMESPACE="-",
        NAME=role["metadata"]["name"],
    )

    result.mentions("remove finalizer", role["metadata"]["name"])
    assert not (plugin.home / "x").exists()
    cluster.patch(role, {"metadata": {"finalizers": None}})


def test_fix_is_dangerous_and_gives_no_consent(cluster, press, ns):
    cluster.create(held("notes", ns))

    result = press("unstick", RESOURCE_NAME="configmaps", NAMESPACE=ns, NAME="notes")

    result.mentions("not being deleted")
    assert PLUGINS["unstick"]["dangerous"]
    assert not re.search("--yes|--force|--allow| -y", str(PLUGINS))
