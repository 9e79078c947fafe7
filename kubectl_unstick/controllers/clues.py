"""What an object tells about the controller of one of its finalizers."""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cached_property

from kubectl_unstick.controllers import names
from kubectl_unstick.controllers.catalogue import Row, row_for
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, dig

# Field managers that are a person's tool or Kubernetes itself.
NO_OPERATOR = re.compile(
    r"kubectl.*|kube-(apiserver|controller-manager|scheduler)|kubelet|helm|curl|k9s|oc|kapp"
    r"|terraform|terraform-provider-.*|hashicorp|mozilla|before-first-apply|garbage-collector.*",
    re.I,
)
# They apply what people wrote, so a finalizer is theirs only if it has their name.
_APPLIERS = {
    "argocd-controller": "argoproj",
    "argocd-application-controller": "argoproj",
    "kustomize-controller": "fluxcd",
    "helm-controller": "fluxcd",
    "fleetagent": "cattle",
}
# Client libraries and frameworks, whose name many operators share.
_LIBRARY = re.compile(
    r"unknown|go-http-client|python.*|openapi-generator|swagger-codegen|fabric8.*|okhttp"
    r"|kubernetes.java.client|vert\.x.*|node(-fetch)?|undici|kopf|kr8s|pykube.*"
    r"|ansible-operator|helm-operator|controller-manager",
    re.I,
)
# Every operator that is built on one of these uses its finalizer. They give its usual program.
_FRAMEWORKS = {
    "kopf.zalando.org": "kopf",
    "helm.sdk.operatorframework.io": "helm-operator",
    "sdk.operatorframework.io": "ansible-operator",
    "javaoperatorsdk.io": "java",
}


@dataclass(frozen=True)
class Clues:
    kind: Kind
    finalizer: str
    # The field manager that added the finalizer.
    manager: str

    @classmethod
    def of(cls, obj: Object, finalizer: str) -> Clues:
        path = ("fieldsV1", "f:metadata", "f:finalizers", f'v:"{finalizer}"')
        adders = (each.get("manager", "") for each in obj.writers if dig(each, path) is not None)
        return cls(obj.kind, finalizer, next(adders, ""))

    @cached_property
    def row(self) -> Row:
        return row_for(self.kind, self.finalizer)

    @cached_property
    def framework(self) -> str:
        head = self.finalizer.partition("/")[0]
        return next((name for domain, name in _FRAMEWORKS.items() if head.endswith(domain)), "")

    @cached_property
    def domain(self) -> str:
        """`finalizers.fluxcd.io` and `fluxcd.io/prune` both give `fluxcd.io`.

        A finalizer that has no domain of its own takes that of its custom kind.
        """
        head = re.sub(r"^.*finalizers?(\.|$)", "", self.finalizer.partition("/")[0].lower())
        if "." in head and not self.framework:
            return head
        return "" if self.kind.built_in else self.kind.group

    @cached_property
    def words(self) -> frozenset[str]:
        """Those that name the finalizer's product."""
        head = "" if self.framework else self.finalizer.partition("/")[0]
        kind = {self.kind.name.lower(), *names.words(self.kind.name.lower(), self.kind.plural)}
        return names.words(self.domain) | (names.words(head) - kind)

    @cached_property
    def kind_words(self) -> frozenset[str]:
        """Those of a custom kind and its group."""
        kind = self.kind
        custom = names.words(kind.group, kind.name, kind.name.lower(), kind.plural)
        return frozenset() if kind.built_in else custom

    @cached_property
    def is_native(self) -> bool:
        """Whether the finalizer comes from the same project as its kind."""
        group = self.kind.group
        return not self.kind.built_in and (
            self.is_related(group) or bool(self.words & names.spellings(group))
        )

    @cached_property
    def by_hand(self) -> bool:
        """Somebody wrote the finalizer into a manifest, so its manager says nothing."""
        return self.is_tool(self.manager)

    @cached_property
    def manager_words(self) -> frozenset[str]:
        return frozenset() if self.by_hand else telling_words(self.manager)

    def is_tool(self, manager: str) -> bool:
        applies = manager in _APPLIERS and _APPLIERS[manager] not in self.finalizer
        return applies or bool(NO_OPERATOR.fullmatch(manager))

    def owns(self, group: str) -> bool:
        return bool(self.domain) and names.is_custom(group) and names.are_nested(self.domain, group)

    def is_related(self, group: str) -> bool:
        project = names.project_of(group)
        return self.owns(group) or (
            project == names.project_of(self.domain) and project not in ("", "example")
        )


def is_library(manager: str) -> bool:
    return bool(_LIBRARY.fullmatch(manager))


def telling_words(manager: str) -> frozenset[str]:
    """None for `manager`, `controller` and the names of libraries."""
    return frozenset() if is_library(manager) else names.words(manager.partition("/")[0])
