"""Somebody else acts at the worst moment: between two of our reads, or just before our write."""

import pytest

from support import objects, states
from support.kills import dead_webhook_for
from support.objects import finalizer, held, manifest, owned_by
from support.plugin import NOW
from support.relay import ALWAYS, Fault, Relay, reads, writes


@pytest.fixture
def race(cluster, plugin):
    """Run a command, with act() just ahead of the calls that match. Returns our writes."""

    def run(line, matches, act, times=1, code=0):
        def ahead(_):
            act()

        fault = Fault(matches, ahead, times)
        with Relay(cluster, fault) as relay:
            plugin(line, code=code, env=relay.env)
        assert fault.hits
        return relay.writes

    return run


def test_new_object_of_the_same_name_is_not_patched(cluster, race, ns):
    notes = cluster.create_deleting(held("notes", ns))

    def replace():
        states.strip_finalizers(cluster, notes)
        cluster.create_deleting(held("notes", ns))

    race(f"cm notes -n {ns} --yes {NOW}", writes(), replace)

    assert cluster.field(notes, "metadata.finalizers") == [finalizer(ns)]


def test_new_object_of_the_same_name_is_not_deleted(cluster, race, storage, ns):
    _, claim = storage.bound()
    pod, successors = storage.pod("Succeeded"), []
    cluster.delete(claim)

    def replace():
        cluster.delete(pod, gracePeriodSeconds=0)
        successors.append(cluster.create(objects.pod("user", ns)))

    race(f"pvc data -n {ns} --yes {NOW}", writes("/pods/user"), replace)

    assert cluster.is_untouched(successors[0])
    assert cluster.get(claim) is None


def test_status_that_changes_constantly_does_not_hold_up_a_patch(cluster, race, ns):
    pod = cluster.create_deleting(objects.pod("busy", ns, finalizers=[finalizer(ns)]))
    ticks = iter(range(10**6))

    def tick():
        states.error_of(cluster.set_status, pod, message=f"tick {next(ticks)}")

    sent = race(f"pod busy -n {ns} --yes {NOW}", lambda call: "busy" in call.path, tick, ALWAYS)

    assert len(sent) == 1
    assert cluster.get(pod) is None


def test_finalizer_that_is_added_meanwhile_stays(cluster, race, ns):
    notes = cluster.create(held("notes", ns))
    newcomer = finalizer(ns, "newcomer")

    def add():
        cluster.patch(notes, {"metadata": {"finalizers": [newcomer, finalizer(ns)]}})

    line = f"patch-finalizers cm notes -n {ns} --finalizer {finalizer(ns)} --yes --allow in-use"
    race(line, writes(), add)

    assert cluster.field(notes, "metadata.finalizers") == [newcomer]


def test_content_that_gains_a_finalizer_meanwhile_is_not_stranded(cluster, race, ns):
    # While this pod remains the controller deletes nothing else.
    anchor = cluster.create(objects.pod("anchor", ns, finalizers=[finalizer(ns)]))
    late = cluster.create(manifest("ConfigMap", "late", ns))
    cluster.delete(objects.namespace(ns))
    cluster.wait(anchor, "metadata.deletionTimestamp")

    def hold():
        cluster.patch(late, {"metadata": {"finalizers": [finalizer(ns)]}})

    race(f"ns {ns} --yes {NOW}", writes("/anchor"), hold)

    assert cluster.is_erased(ns)


def test_dependent_that_appears_meanwhile_needs_its_own_consent(cluster, race, ns):
    top = cluster.create(manifest("ConfigMap", "top", ns))
    first = cluster.create(held("first", ns, ownerReferences=owned_by(top)))
    guard = ["karpenter.sh/termination"]
    late = held("late", ns, finalizers=guard, ownerReferences=owned_by(top))
    states.let_garbage_collector_catch_up(cluster, ns)
    cluster.delete(top, propagationPolicy="Foreground")
    cluster.wait(first, "metadata.deletionTimestamp")

    def add():
        cluster.create_deleting(late)
        states.let_garbage_collector_catch_up(cluster, ns)

    race(f"cm top -n {ns} --yes {NOW}", writes("/first"), add, code=4)

    assert cluster.get(first) is None
    assert cluster.field(late, "metadata.finalizers") == guard


def test_object_seen_in_the_last_moment_of_its_removal_is_not_called_stuck(cluster, race, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    widget = states.half_delete(cluster, cluster.create(objects.instance(crd, "one", ns)))

    # Its events are read only once no cause has been found.
    line = f"{crd['metadata']['name']} one -n {ns} --yes {NOW}"
    sent = race(line, reads("/events"), lambda: cluster.delete(widget))

    assert not sent
    assert cluster.get(widget) is None


def test_edits_to_the_webhook_configuration_survive_our_exemption(cluster, race, ns):
    notes = cluster.create_deleting(held("notes", ns))
    hooks = dead_webhook_for(cluster, notes)
    (ours,) = hooks["webhooks"]
    condition = {"name": "theirs", "expression": "true"}
    inserted = {**ours, "name": f"first.{objects.domain(ns)}", "failurePolicy": "Ignore"}
    # The first lands while we hold the exemption. The second moves it as we remove it.
    edits = [
        {"op": "add", "path": "/webhooks/0/matchConditions/-", "value": condition},
        {"op": "add", "path": "/webhooks/0", "value": inserted},
    ]

    def is_exempted(call):
        return call.is_write and cluster.field(hooks, "webhooks") != hooks["webhooks"]

    line = f"cm notes -n {ns} --yes --allow webhook {NOW}"
    race(line, is_exempted, lambda: cluster.patch(hooks, [edits.pop(0)]), times=2)

    assert cluster.get(notes) is None
    assert cluster.field(hooks, "webhooks") == [inserted, {**ours, "matchConditions": [condition]}]
