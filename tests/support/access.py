"""Users and service accounts with limited rights."""

from support.objects import manifest
from support.waiting import wait_for

RBAC = "rbac.authorization.k8s.io"
READ = ("get", "list", "watch")


def rule(resources=("*",), verbs=("*",), groups=("*",)):
    return {"apiGroups": list(groups), "resources": list(resources), "verbs": list(verbs)}


def grant(cluster, subject, rules, namespace=None):
    """Give a subject rights in one namespace, or everywhere."""
    name, kind = subject["name"], "Role" if namespace else "ClusterRole"
    role = {"apiGroup": RBAC, "kind": kind, "name": name}
    cluster.create(manifest(kind, name, namespace, rules=rules))
    cluster.create(manifest(f"{kind}Binding", name, namespace, roleRef=role, subjects=[subject]))


def restricted_kubeconfig(cluster, name, namespace=None, inside=(), everywhere=()):
    """A kubeconfig for user `name`, with the rules `inside` the namespace and `everywhere`."""
    for rules, scope in ((inside, namespace), (everywhere, None)):
        if rules:
            grant(cluster, {"apiGroup": RBAC, "kind": "User", "name": name}, list(rules), scope)
            _wait_until_allowed(cluster, name, rules[0], scope)
    user = {**cluster.certificate_user(), "as": name}
    return cluster.write_kubeconfig(cluster.folder / f"{name}.kubeconfig", user, namespace)


def _wait_until_allowed(cluster, user, granted, namespace):
    attributes = {
        "namespace": namespace,
        "group": granted["apiGroups"][0],
        "resource": granted["resources"][0],
        "verb": granted["verbs"][0],
    }
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": user, "resourceAttributes": attributes},
    }
    wait_for(lambda: cluster.create(review)["status"]["allowed"], f"the rights of {user}")
