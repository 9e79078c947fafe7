"""`scan --unwell` beside real pods and a real operator."""

from support import objects
from support.controller import Operator, start_kopf


def test_reports_nothing_until_something_breaks(cluster, plugin, real, ns, tmp_path):
    operator = Operator(cluster, ns, status=True)
    widget = cluster.create(objects.instance(operator.crd, "one", ns, spec={"size": 1}))
    web = real.deployment("web")
    service = {"selector": {"app": "web"}, "ports": [{"port": 80}]}
    cluster.create(objects.manifest("Service", "web", ns, spec=service))
    kopf = start_kopf(operator, tmp_path)
    try:
        cluster.wait(widget, "metadata.finalizers")
        cluster.wait(web, "status.readyReplicas")

        plugin.now(f"scan --unwell -n {ns}").mentions("1 object whose status we cannot read")
        plugin.now(f"why {operator.type} one -n {ns}", code=5).mentions("its status is empty")
    finally:
        kopf.kill()

    cluster.patch(web, {"metadata": {"ownerReferences": objects.owned_by(widget)}})
    cluster.set_status(widget, conditions=[{"type": "Ready", "status": "False"}])
    real.set_script(web, "exit 3")
    real.waiting("web", "CrashLoopBackOff")

    (group,) = plugin.now(f"scan --unwell -n {ns} -o json", code=3).json["groups"]
    assert [each["name"] for each in group["objects"]] == ["one"]
    plugin.now(f"{operator.type} one -n {ns} --yes --force", code=3).mentions("pod/web-")
    assert not cluster.our_writes(ns)
    cluster.patch(widget, {"metadata": {"finalizers": None}})
