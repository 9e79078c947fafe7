"""Webhooks, policies and schema rules that stand in the way of a deletion."""

import signal

import pytest

from support import objects, states, tools, webhook
from support.cluster import collection_path
from support.objects import finalizer, held, manifest
from support.plugin import NOW
from support.waiting import wait_for


def block_updates(cluster, ns, obj, name=None, **options):
    hooks = cluster.create(objects.webhooks(name or ns, ns, "configmaps", ["UPDATE"], **options))
    wait_for(lambda: states.patch_error(cluster, obj), "the webhook to take effect")
    return hooks


def is_restored(cluster, hooks):
    return cluster.field(hooks, "webhooks") == hooks["webhooks"]


class TestDeadWebhook:
    def test_blocking_the_namespace_controller(self, cluster, plugin, ns):
        notes = cluster.create(manifest("ConfigMap", "notes", ns, labels={"guarded": ns}))
        hooks = cluster.create(objects.delete_webhooks(f"{ns}-guard", ns, "configmaps"))
        wait_for(lambda: states.delete_error(cluster, notes), "the webhook to take effect")
        states.terminate(cluster, ns, "NamespaceDeletionContentFailure")

        plugin.now(f"ns {ns} --yes", code=4).mentions(f"{ns}-guard", "webhook")
        assert not cluster.our_writes(ns)

        plugin.now(f"ns {ns} --yes --allow webhook")

        assert cluster.is_erased(ns)
        assert is_restored(cluster, hooks)
        written = {each.resource for each in cluster.our_writes(ns)}
        assert written <= {"validatingwebhookconfigurations", "namespaces"}

    def test_blocking_the_patch_inside_a_namespace(self, cluster, plugin, ns):
        group = objects.domain(ns)
        crd = states.install_crd(cluster, group)
        cluster.create(objects.instance(crd, "one", ns, finalizers=[finalizer(ns)]))
        client = {"service": {"namespace": ns, "name": "departed"}}
        hooks = cluster.create(
            objects.webhooks(f"{ns}-defaults", ns, "widgets", ["UPDATE"], client, "Mutating", group)
        )
        states.terminate(cluster, ns)

        plugin.now(f"ns {ns} --yes", code=4).mentions(f"{ns}-defaults", "webhook")
        plugin.now(f"ns {ns} --yes --allow webhook")

        assert cluster.is_erased(ns)
        assert is_restored(cluster, hooks)

    def test_two_in_a_row_and_a_namesake_that_is_not_involved(self, cluster, plugin, ns):
        notes = cluster.create_deleting(held("notes", ns))
        namesake = objects.webhooks(f"{ns}-a", ns, "secrets", ["UPDATE"])
        namesake["webhooks"][0]["clientConfig"] = {"url": f"{objects.DEAD_URL}elsewhere"}
        namesake = cluster.create(namesake)
        first = block_updates(cluster, ns, notes, f"{ns}-b", kind="Mutating")
        second = objects.webhooks(f"{ns}-c", ns, "configmaps", ["UPDATE"])
        second["webhooks"][0]["matchConditions"] = [{"name": "theirs", "expression": "true"}]
        second = cluster.create(second)

        plugin.now(f"cm notes -n {ns} --yes --allow webhook")

        assert cluster.get(notes) is None
        assert is_restored(cluster, first)
        assert is_restored(cluster, second)
        assert cluster.get(namesake) == namesake

    def test_exemption_is_narrow_and_ends_with_an_interrupted_run(self, cluster, plugin, ns):
        notes = cluster.create_deleting(held("notes", ns))
        bystander = cluster.create(held("bystander", ns))
        dead = block_updates(cluster, ns, notes, kind="Mutating")
        seen = {}

        def interrupt(request):
            # Validation follows mutation, so a real write gets here only once it is exempt.
            if not request["dryRun"] and not seen:
                seen["bystander"] = states.patch_error(cluster, bystander)
                run.process.send_signal(signal.SIGTERM)
            return {"allowed": request["dryRun"]}

        with webhook.serving(cluster, interrupt) as client:
            cluster.create(objects.webhooks(f"{ns}-spy", ns, "configmaps", ["UPDATE"], client))
            run = plugin.start(f"cm notes -n {ns} --yes --allow webhook {NOW}")
            run.finish(128 + signal.SIGTERM)

        assert "failed calling webhook" in seen["bystander"]
        assert is_restored(cluster, dead)

    @pytest.mark.parametrize("private_plane", [tools.OLD_KUBERNETES], indirect=True)
    def test_old_server_gets_advice_in_place_of_a_wide_exemption(
        self, private_cluster, private_plugin, name
    ):
        cluster, plugin = private_cluster, private_plugin
        cluster.create(objects.namespace(name))
        notes = cluster.create_deleting(held("notes", name))
        hooks = block_updates(cluster, name, notes, f"{name}-guard")

        plugin.now(f"cm notes -n {name} --yes --force", code=3).mentions(f"{name}-guard")
        assert not cluster.our_writes()

        cluster.delete(hooks)
        states.terminate(cluster, name)
        plugin.now(f"ns {name} --yes")
        assert cluster.is_erased(name)


def test_probes_leave_the_objects_alone(cluster, plugin, ns):
    # While this pod remains the controller deletes nothing else, so only a probe could.
    cluster.create(objects.pod("anchor", ns, finalizers=[finalizer(ns)]))
    labels = {"guarded": ns}
    content = [
        cluster.create(manifest("Secret", "plain", ns, labels=labels)),
        cluster.create(held("notes", ns, labels=labels)),
    ]
    cluster.delete(objects.namespace(ns))

    with webhook.serving(cluster, lambda _: {"allowed": True}) as client:
        hooks = cluster.create(objects.delete_webhooks(ns, ns, "*", client))
        plugin.now(f"why ns {ns}", code=3)
        cluster.delete(hooks)

    assert any(each.verb in ("patch", "delete") for each in cluster.our_requests(ns))
    assert not cluster.our_writes(ns)
    assert [cluster.get(each) for each in content] == content
    states.strip_finalizers(cluster, manifest("Pod", "anchor", ns))
    states.strip_finalizers(cluster, content[1])


@pytest.mark.parametrize("mischief", ["denies", "injects", "puts-back"])
def test_working_webhook_needs_live_webhook(cluster, plugin, ns, mischief):
    answer = {
        "denies": webhook.deny("not on a Friday"),
        "injects": webhook.add("/spec/initContainers", [{"name": "extra", "image": "a.invalid/b"}]),
        "puts-back": webhook.add("/metadata/finalizers", [finalizer(ns)]),
    }[mischief]
    pod = cluster.create_deleting(objects.pod("job", ns, finalizers=[finalizer(ns)]))
    calls = []

    with webhook.serving(cluster, lambda request: calls.append(request) or answer) as client:
        hooks = objects.webhooks(f"{ns}-hooks", ns, "pods", ["UPDATE"], client, "Mutating")
        hooks = cluster.create(hooks)
        wait_for(lambda: states.patch_error(cluster, pod) or calls, "the webhook to take effect")

        refused = plugin.now(f"pod job -n {ns} --yes --force", code=4)
        refused.mentions("live-webhook", f"{ns}-hooks", answer.get("status", {}).get("message", ""))
        assert not cluster.our_writes(ns)

        plugin.now(f"pod job -n {ns} --yes --allow live-webhook")

    assert cluster.get(pod) is None
    assert is_restored(cluster, hooks)


def test_policy_is_quoted_and_never_bypassed(cluster, plugin, ns):
    notes = cluster.create_deleting(held("notes", ns))
    hook = objects.webhooks(ns, ns, "configmaps", ["UPDATE"])["webhooks"][0]
    policy = {
        "matchConstraints": {
            "resourceRules": hook["rules"],
            "namespaceSelector": hook["namespaceSelector"],
        },
        "validations": [{"expression": "false", "message": "ask the auditors first"}],
    }
    binding = {"policyName": f"{ns}-freeze", "validationActions": ["Deny"]}
    cluster.create(manifest("ValidatingAdmissionPolicy", f"{ns}-freeze", spec=policy))
    cluster.create(manifest("ValidatingAdmissionPolicyBinding", ns, spec=binding))
    wait_for(lambda: states.patch_error(cluster, notes), "the policy to take effect")

    result = plugin.now(f"cm notes -n {ns} --yes --force --allow live-webhook", code=3)

    result.mentions(f"{ns}-freeze", "ask the auditors first")
    assert not cluster.our_writes(ns)


def test_schema_rule_is_quoted_with_the_patch_that_would_pass(cluster, plugin, ns):
    crd = states.install_crd(cluster, objects.domain(ns))
    widget = objects.instance(crd, "one", ns, finalizers=[finalizer(ns)], spec={"size": 9})
    cluster.create_deleting(widget)
    schema = {
        "type": "object",
        "properties": {"spec": {"type": "object", "properties": {"size": {"type": "integer"}}}},
        "x-kubernetes-validations": [{"rule": "self.spec.size < 5"}],
    }
    cluster.patch(crd, {"spec": {"versions": [objects.crd_version(schema=schema)]}})
    wait_for(lambda: states.patch_error(cluster, widget), "the rule to take effect")

    result = plugin.now(f"{crd['metadata']['name']} one -n {ns} --yes --force", code=3)

    result.mentions("self.spec.size < 5", "kubectl", "patch")
    assert not cluster.our_writes(ns)


def test_dead_conversion_webhook_is_named_and_nothing_changes(
    private_cluster, private_plugin, name
):
    # It breaks every list of its kind, which the other tests' namespaces would feel.
    cluster = private_cluster
    crd = states.install_crd(cluster, objects.domain(name))
    cluster.create(objects.namespace(name))
    old = cluster.create(objects.instance(crd, "old", name, finalizers=[finalizer(name)]))
    # It works at first, so the server's cache goes on listing what storage no longer can.
    with webhook.serving(cluster, webhook.convert) as client:
        spec = {
            "versions": [objects.crd_version("v1", storage=False), objects.crd_version("v2")],
            "conversion": {
                "strategy": "Webhook",
                "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
            },
        }
        cluster.patch(crd, {"spec": spec})
        cached = collection_path(old).replace("/v1/", "/v2/") + "?resourceVersion=0"
        wait_for(lambda: not states.error_of(cluster.request, "GET", cached), "a warm cache")
    states.terminate(cluster, name, "NamespaceDeletionContentFailure")

    private_plugin.now("scan -o json", code=3).mentions("dead-conversion-webhook", client["url"])

    service = {"url": None, "service": {"namespace": name, "name": "converter"}}
    cluster.patch(crd, {"spec": {"conversion": {"webhook": {"clientConfig": service}}}})
    result = private_plugin.now(f"ns {name} --yes --force", code=3)

    result.mentions(crd["metadata"]["name"], "converter", "None")
    assert not cluster.our_writes()
