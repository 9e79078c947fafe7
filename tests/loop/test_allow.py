"""`--allow` decides which plans run, and never what is in them."""

from kubectl_unstick.model.steps import Risk
from support import objects, states
from support.dice import subset
from support.objects import held


def test_allow_never_changes_a_plan_and_only_allowed_plans_run(cluster, plugin, storage, ns, dice):
    storage.bound()
    storage.pod()
    cluster.delete(objects.claim("data", ns, ns))
    cluster.create_deleting(held("plain", ns))
    cluster.create_deleting(held("machine", ns, finalizers=["karpenter.sh/termination"]))
    states.add_node(cluster, ns, ready=False)
    cluster.create_deleting(objects.pod("stranded", ns, node=ns))
    needs = {"plain": set(), "machine": {"leak"}, "data": {"in-use"}, "stranded": {"node-down"}}
    line = f"cm/plain cm/machine pvc/data pod/stranded -n {ns} -o json"
    risks = [risk.value for risk in Risk]

    def run(flags, allowed):
        allow = f"--allow {','.join(allowed)}" if allowed else ""
        document = plugin.now(f"{line} {flags} {allow}", code=(0, 4)).json
        passed = {each["object"]["name"] for each in document["results"] if not each["exitCode"]}
        assert passed == {name for name, needed in needs.items() if needed <= set(allowed)}
        return document["steps"]

    plan = run("--dry-run", risks)
    for _ in range(2):
        assert run("--dry-run", subset(dice, risks)) == plan
    assert not cluster.our_writes(ns)

    run("--yes", [risk for risk in risks if risk not in ("in-use", "node-down")])
    assert {each.name for each in cluster.our_writes(ns)} == {"plain", "machine"}
