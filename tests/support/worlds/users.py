"""The rights of a world's user, who has the world's name."""

from support import access, objects
from support.worlds.model import GADGET, OVEN, WIDGET, resource

_VERBS = ("get", "list", "create", "update", "patch", "delete")


def served_resources(cluster):
    """The name of each resource and subresource, and whether it is namespaced."""
    groups = cluster.request("GET", "/apis")["groups"]
    paths = ["/api/v1", *(f"/apis/{group['preferredVersion']['groupVersion']}" for group in groups)]
    served = [each for path in paths for each in cluster.request("GET", path)["resources"]]
    custom = {resource(WIDGET): True, resource(GADGET): False, resource(OVEN): True}
    return {**{each["name"]: each["namespaced"] for each in served}, **custom}


def kubeconfig_of(cluster, world, resources):
    user = world.user
    if user.only_namespace:
        outside = [name for name, namespaced in resources.items() if not namespaced]
        return access.restricted_kubeconfig(
            cluster, world.name, user.only_namespace, [access.rule()], [access.rule(outside)]
        )
    rules = [access.rule()]
    if user.denied_kind:
        denied = resource(user.denied_kind)
        rules = [
            access.rule([name for name in resources if name != denied]),
            access.rule([denied], [verb for verb in _VERBS if verb not in user.denied_verbs]),
        ]
    return access.restricted_kubeconfig(cluster, world.name, everywhere=rules)


def fence_volumes(cluster):
    """A run that cannot read a link may set Retain far and wide, and hide another world's loss."""
    user = "request.userInfo.username"
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["persistentvolumes"]}
    policy = {
        "matchConstraints": {"resourceRules": [{**rule, "operations": ["UPDATE", "DELETE"]}]},
        "validations": [
            {
                "expression": f"!{user}.startsWith('world') || request.name.startsWith({user})",
                "message": "this volume belongs to another world",
            }
        ],
    }
    binding = {"policyName": "fence", "validationActions": ["Deny"]}
    cluster.create(objects.manifest("ValidatingAdmissionPolicy", "fence", spec=policy))
    cluster.create(objects.manifest("ValidatingAdmissionPolicyBinding", "fence", spec=binding))
