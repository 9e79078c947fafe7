"""What an object is found to refer to, and how surely."""

import pytest

from kubectl_unstick.kube.references import references_of
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object

WIDGET = Kind("example.test", "v1", "Widget", "widgets")


def found(events=(), **parts):
    obj = Object(WIDGET, {"metadata": {"name": "one", "namespace": "shop"}, **parts})
    return [
        f"{it.kind}{'' if it.group is None else '.' + it.group} {it.namespace}/{it.name}"
        + "?" * (not it.certain)
        for it in references_of(obj, events)
    ]


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ({"sourceRef": {"kind": "Repo", "name": "a", "namespace": "ci"}}, ["Repo ci/a"]),
        ({"to": [{"apiVersion": "apps/v1", "kind": "Set", "name": "a"}]}, ["Set.apps shop/a"]),
        ({"to": {"group": "", "kind": "Service", "name": "a"}}, ["Service. shop/a"]),
        ({"inventory": [{"id": "ci_a_apps_Deployment"}]}, ["Deployment.apps ci/a"]),
        ({"issuerRef": {"name": "a"}}, ["Issuer shop/a?"]),
        ({"tls": {"caSecretName": "ci/a"}}, ["Secret ci/a?"]),
        ({"env": [{"configMapKeyRef": {"name": "a", "key": "b"}}]}, ["ConfigMap shop/a?"]),
        ({"imagePullSecrets": [{"name": "a"}]}, ["Secret shop/a?"]),
        ({"claimName": "a"}, ["PersistentVolumeClaim shop/a?"]),
        ({"dependsOn": [{"name": "a"}]}, ["Widget.example.test shop/a?"]),
        ({"secretRef": {"name": "a", "optional": True}}, []),
        ({"target": {"kind": "Pod", "name": "../a"}, "ports": [{"name": "http", "port": 1}]}, []),
        ({"cluster": {"name": "a"}}, ["cluster.example.test shop/a?"]),
        ({"self": {"kind": "Widget", "name": "one"}}, []),
        # It may be the secret itself, which must not reach a request or the screen.
        ({"clientSecret": "abc123"}, []),
    ],
)
def test_fields(spec, expected):
    assert found(spec=spec) == expected


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("waiting for apps/Deployment/web.", ["Deployment.apps shop/web?"]),
        ("timeout: [Deployment/ci/web status: 'InProgress']", ["Deployment ci/web?"]),
        ('secrets "tls" not found', ["secrets shop/tls?"]),
        ('Issuer.example.test "ca" not found', ["Issuer.example.test shop/ca?"]),
        ("dependency 'ci/base' is not ready", ["Widget.example.test ci/base?"]),
        ("looking up service account ci/robot: gone", ["serviceaccount ci/robot?"]),
        ("deployment.apps/web created", ["deployment.apps shop/web?"]),
        ("waiting for Pods resource web-0 in namespace ci", ["Pods ci/web-0?"]),
        ("cannot get https://git.example.invalid/Team/repo", []),
        ("there are 0/3 nodes", []),
    ],
)
def test_messages(message, expected):
    assert found(status={"conditions": [{"message": message}]}) == expected
    assert found([message]) == expected


def test_what_a_message_names_comes_first_with_all_that_a_field_knows():
    listed = [
        {"kind": "Service", "namespace": "ci", "name": "web"},
        {"group": "apps", "kind": "Deployment", "namespace": "ci", "name": "web"},
    ]
    status = {"resources": listed, "message": "waiting for apps/Deployment/web"}
    assert found(status=status) == ["Deployment.apps ci/web", "Service ci/web"]


def test_kinds_of_one_name_in_two_groups_stay_apart():
    spec = {
        "controlRef": {"apiVersion": "a.test/v1", "kind": "Widget", "name": "one"},
        "storeRef": {"apiVersion": "b.test/v1", "kind": "Widget", "name": "one"},
    }
    assert found(spec=spec) == ["Widget.a.test shop/one", "Widget.b.test shop/one"]
