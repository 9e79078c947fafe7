"""An account that may create Helm's records but not update them, which leaves each one pending.

Helm reports success all the same. No record says who wrote it, so the roles must tell.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress

from kubectl_unstick.checks.helm.releases import Release
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.tasks import side_by_side
from kubectl_unstick.cluster.view import View, only_for_detail
from kubectl_unstick.context import CheckContext, Mode
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State, Unread
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.text import Advice, compact
from kubectl_unstick.model.writes import Request

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_RBAC = (kinds.ROLE, kinds.CLUSTER_ROLE, kinds.ROLE_BINDING, kinds.CLUSTER_ROLE_BINDING)
# The roles that each holds in a namespace, and those that have a RoleBinding there.
_Accounts = tuple[dict[str, list[Object]], set[str]]


async def explain(context: CheckContext, release: Release, made: Sequence[Object]) -> list[Finding]:
    """`made` are the release's objects, which the account must have been able to create."""
    record = release.latest.obj
    if not made or (release.last_activity or 0) > record.created_at:
        return []
    with only_for_detail() as unread:
        roles, local = await _roles_by_account(context.view, record.namespace)
    # Helm lists its records before it does anything else.
    needed = {("list", record.kind), ("create", record.kind)}
    needed |= {("create", obj.kind) for obj in made if obj.namespace == record.namespace}
    able = {name: it for name, it in roles.items() if all(_granting(it, *each) for each in needed)}
    # One that was given these rights in this very namespace is the likelier deployer.
    likely = {name: able[name] for name in able if name in local} or {
        name: held for name, held in able.items() if _deploys_anywhere(held)
    }
    findings = [
        _of_role(context, account, _granting(held, "create", record.kind)[0], record.kind)
        for account, held in likely.items()
        if not _granting(held, "update", record.kind)
    ]
    # An account that deploys can seldom read roles, but it can ask about itself.
    asks = unread and not findings and context.mode is not Mode.READ
    return await _own_account(context.view, record) if asks else findings


async def _own_account(view: View, record: Object) -> list[Finding]:
    async def may(verb: str) -> bool:
        right = {"verb": verb, "resource": record.kind.plural, "namespace": record.namespace}
        reply = await view.probe(Request("POST", _REVIEWS, {"spec": {"resourceAttributes": right}}))
        return bool(dig(reply, ("status", "allowed")))

    with suppress(ApiError):
        if await may("create") and not await may("update"):
            advice = "if it is the account that deploys, ask for that right"
            return [_cannot_update(record, "your account", record.kind, advice)]
    return []


def _of_role(context: CheckContext, account: str, role: Object, records: Kind) -> Finding:
    rule = {"apiGroups": [""], "resources": [records.plural], "verbs": ["update"]}
    patch = compact([{"op": "add", "path": "/rules/-", "value": rule}])
    grant = context.commands.kubectl("patch", *role.ref.words, "--type=json", "-p", patch)
    advice = Advice("if that is the account that deploys, let it update them", grant)
    return _cannot_update(role, account, records, advice)


def _cannot_update(about: Object, account: str, records: Kind, advice: str) -> Finding:
    detail = (
        f"{account} may create {records.plural} but lacks update on them,"
        " so every helm that runs as it leaves its release pending"
    )
    return Finding(about.ref, Cause.HELM_CANNOT_UPDATE, State.BLOCKED, "", detail, advice=[advice])


def _granting(roles: Sequence[Object], verb: str, kind: Kind) -> list[Object]:
    wanted = {"verbs": verb, "apiGroups": kind.group, "resources": kind.plural}

    def grants(rule: Json) -> bool:
        fits = all({value, "*"} & set(rule.get(key) or ()) for key, value in wanted.items())
        return fits and not rule.get("resourceNames")

    return [role for role in roles if any(map(grants, role.get("rules", [])))]


def _deploys_anywhere(roles: Sequence[Object]) -> bool:
    """A small chart needs few rights, and many accounts have those for other work."""
    may_deploy = _granting(roles, "create", kinds.DEPLOYMENT)
    return bool(may_deploy) and not any(map(_is_a_controllers, roles))


def _is_a_controllers(role: Object) -> bool:
    """Many operators may create Secrets everywhere, and never run helm. They report a status."""
    return any(
        name.endswith(("/status", "/finalizers")) and {"update", "patch", "*"} & set(rule["verbs"])
        for rule in role.get("rules", [])
        for name in rule.get("resources") or ()
    )


async def _roles_by_account(view: View, namespace: str) -> _Accounts:
    """As far as we may read the roles."""

    async def read() -> _Accounts:
        listed = await side_by_side(
            view.objects(kind, namespace if kind.namespaced else "") for kind in _RBAC
        )
        found = [obj for each in listed if not isinstance(each, Unread) for obj in each]
        named = {(obj.kind.name, obj.name): obj for obj in found}
        held, local = defaultdict(list), set()
        for binding in found:
            role = named.get((binding.get("roleRef.kind"), binding.get("roleRef.name")))
            # Kubernetes' own controllers run no helm.
            if role and "kubernetes.io/bootstrapping" not in binding.labels:
                for subject in binding.get("subjects", []):
                    held[_account(subject, binding)].append(role)
                    local.update([_account(subject, binding)] if binding.namespace else [])
        return held, local

    return await view.once(("roles by account", namespace), read)


def _account(subject: Json, binding: Object) -> str:
    if subject["kind"] == "ServiceAccount":
        return f"ServiceAccount {subject.get('namespace') or binding.namespace}/{subject['name']}"
    return f"{subject['kind']} {subject['name']}"
