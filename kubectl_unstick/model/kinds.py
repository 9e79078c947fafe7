"""A kind of object, and the kinds that every supported server has."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache
from urllib.parse import quote

# Built-in groups are listed because add-ons use k8s.io names too (gateway.networking.k8s.io).
_BUILT_IN_GROUPS = {"", "apps", "autoscaling", "batch", "extensions", "policy"} | {
    f"{name}.k8s.io"
    for name in (
        *("admissionregistration", "apiextensions", "apiregistration", "authentication"),
        *("authorization", "certificates", "coordination", "discovery", "events"),
        *("flowcontrol.apiserver", "internal.apiserver", "networking", "node"),
        *("rbac.authorization", "resource", "scheduling", "storage", "storagemigration"),
    )
}
# These APIs compute their answers, so nothing of theirs can be stranded in etcd.
METRICS_GROUPS = {"metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io"}


@dataclass(frozen=True)
class Kind:
    """Two versions of one resource are the same kind."""

    group: str
    version: str = field(compare=False)
    name: str = field(compare=False)
    plural: str
    namespaced: bool = field(default=True, compare=False)

    def __hash__(self) -> int:
        return hash(self.plural)

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}".lstrip("/")

    @property
    def resource(self) -> str:
        """As RBAC and CRD names spell it: `deployments.apps`."""
        return f"{self.plural}.{self.group}".rstrip(".")

    @property
    def type(self) -> str:
        """As `kubectl get -o name` spells it: `deployment.apps`."""
        return "helm" if self == RELEASE else f"{self.name.lower()}.{self.group}".rstrip(".")

    @property
    def built_in(self) -> bool:
        return self.group in _BUILT_IN_GROUPS

    def path(self, namespace: str = "", name: str = "") -> str:
        root = ["apis", self.group] if self.group else ["api"]
        scope = ["namespaces", namespace] if namespace and self.namespaced else []
        return "".join(map(_segment, [*root, self.version, *scope, self.plural, name]))


@lru_cache
def _segment(text: str) -> str:
    return text and "/" + quote(text, safe="", errors="surrogateescape")


def _kind(group: str, name: str, plural: str = "", *, namespaced: bool = True) -> Kind:
    return Kind(group, "v1", name, plural or f"{name.lower()}s", namespaced)


NAMESPACE = _kind("", "Namespace", namespaced=False)
NODE = _kind("", "Node", namespaced=False)
VOLUME = _kind("", "PersistentVolume", namespaced=False)
CLAIM = _kind("", "PersistentVolumeClaim")
CONFIG_MAP = _kind("", "ConfigMap")
EVENT = _kind("", "Event")
POD = _kind("", "Pod")
QUOTA = _kind("", "ResourceQuota")
SECRET = _kind("", "Secret")
SERVICE = _kind("", "Service")
SERVICE_ACCOUNT = _kind("", "ServiceAccount")
REPLICATION_CONTROLLER = _kind("", "ReplicationController")
DAEMON_SET = _kind("apps", "DaemonSet")
DEPLOYMENT = _kind("apps", "Deployment")
REPLICA_SET = _kind("apps", "ReplicaSet")
STATEFUL_SET = _kind("apps", "StatefulSet")
JOB = _kind("batch", "Job")
CRON_JOB = _kind("batch", "CronJob")
AUTOSCALER = _kind("autoscaling", "HorizontalPodAutoscaler")
BUDGET = _kind("policy", "PodDisruptionBudget")
LEASE = _kind("coordination.k8s.io", "Lease")
ATTACHMENT = _kind("storage.k8s.io", "VolumeAttachment", namespaced=False)
CSI_DRIVER = _kind("storage.k8s.io", "CSIDriver", namespaced=False)
STORAGE_CLASS = _kind("storage.k8s.io", "StorageClass", "storageclasses", namespaced=False)
ATTRIBUTES_CLASS = _kind(
    "storage.k8s.io", "VolumeAttributesClass", "volumeattributesclasses", namespaced=False
)
API_SERVICE = _kind("apiregistration.k8s.io", "APIService", namespaced=False)
CRD = _kind("apiextensions.k8s.io", "CustomResourceDefinition", namespaced=False)

_RBAC = "rbac.authorization.k8s.io"
ROLE = _kind(_RBAC, "Role")
ROLE_BINDING = _kind(_RBAC, "RoleBinding")
CLUSTER_ROLE = _kind(_RBAC, "ClusterRole", namespaced=False)
CLUSTER_ROLE_BINDING = _kind(_RBAC, "ClusterRoleBinding", namespaced=False)

_ADMISSION = "admissionregistration.k8s.io"
MUTATING_WEBHOOKS = _kind(_ADMISSION, "MutatingWebhookConfiguration", namespaced=False)
VALIDATING_WEBHOOKS = _kind(_ADMISSION, "ValidatingWebhookConfiguration", namespaced=False)
WEBHOOK_CONFIGURATIONS = (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS)
ADMISSION_POLICY = _kind(
    _ADMISSION, "ValidatingAdmissionPolicy", "validatingadmissionpolicies", namespaced=False
)

# These are add-ons, so ask discovery whether, and at which version, they are served.
SNAPSHOT = _kind("snapshot.storage.k8s.io", "VolumeSnapshot")
SNAPSHOT_CONTENT = _kind(SNAPSHOT.group, "VolumeSnapshotContent", namespaced=False)
GROUP_SNAPSHOT = _kind("groupsnapshot.storage.k8s.io", "VolumeGroupSnapshot")
GROUP_SNAPSHOT_CONTENT = _kind(GROUP_SNAPSHOT.group, "VolumeGroupSnapshotContent", namespaced=False)

SCALABLE = (DEPLOYMENT, STATEFUL_SET, REPLICA_SET, REPLICATION_CONTROLLER)
POD_CONTROLLERS = (DEPLOYMENT, REPLICA_SET, STATEFUL_SET, DAEMON_SET, JOB)
WORKLOADS = (*SCALABLE, DAEMON_SET, JOB, CRON_JOB, POD)

# No server serves these two. They let a Helm release and a past run be targets like any other.
RELEASE = Kind("helm.sh", "v3", "Release", "releases")
RUN = Kind("", "v1", "Run", "runs", namespaced=False)
