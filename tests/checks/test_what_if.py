"""`what-if` against a real server: its dry runs are real, and it changes nothing."""

from support import objects


def test_it_foretells_a_deletion_and_a_drain_and_writes_nothing(cluster, plugin, site, disks, ns):
    node, _, pod, budget = site.lone_replica()
    cluster.patch(node, {"spec": {"unschedulable": False}})
    volume, claim = disks.bound("data", ns)
    held = cluster.create(objects.held("old", ns))
    guarded = cluster.create(objects.manifest("Secret", "key", ns, labels={"guarded": ns}))
    guard = cluster.create(objects.delete_webhooks(ns, ns, "secrets"))
    try:
        (deletion,) = plugin(f"what-if delete ns {ns} -o json", code=4).json["whatIf"]
        (drain,) = plugin(f"what-if drain {ns}-a -o json", code=3).json["whatIf"]
    finally:
        cluster.delete(guard)

    def named(entries):
        return {each["object"]["name"]: each["cause"] for each in entries}

    assert named(deletion["destroyed"]) == {f"{ns}-data": "volume-at-risk"}
    assert named(deletion["hangs"]).keys() == {"old", "key"}
    assert named(drain["hangs"]) == {"single": "disruption-budget"}
    assert not cluster.our_writes(ns)
    assert all(map(cluster.is_untouched, (pod, budget, claim, held, guarded)))
    assert disks.survives(volume) and not cluster.field(node, "spec.unschedulable")
