"""Why something is stuck. The slugs are part of the JSON output: add to them, never rename."""

from __future__ import annotations

from enum import Enum, Flag, auto


class Trait(Flag):
    """How `scan` and the report treat a cause."""

    NONE = 0
    # It is one cause wherever it shows, whatever its detail says.
    SHARED = auto()
    # It is shared, and counts even where another step gets around it.
    OUTAGE = auto()
    # It only uses something else, which is the real cause.
    USER = auto()
    # Its `held_by` is a count, which falls while we work.
    COUNTS = auto()
    # A workload's own trouble, such as a crash loop. It counts only for a target that was named.
    AILMENT = auto()


class Cause(Enum):
    # A finalizer's controller
    CONTROLLER_GONE = "controller-gone", Trait.SHARED
    CONTROLLER_RUNNING = "controller-running", Trait.SHARED
    CONTROLLER_STOPPED = "controller-stopped", Trait.SHARED
    CONTROLLER_UNKNOWN = "controller-unknown", Trait.SHARED
    FINALIZER_PROTECTED = "finalizer-protected", Trait.SHARED
    FINALIZER_STALE = "finalizer-stale", Trait.SHARED
    # Namespaces
    NAMESPACE_CONTENT = "namespace-content", Trait.COUNTS
    NAMESPACE_CONTROLLER = "namespace-controller"
    LEFTOVERS = "leftovers", Trait.COUNTS
    # Owners and CRDs
    DEPENDENTS = "dependents"
    DEPENDENTS_RECREATED = "dependents-recreated"
    OWNER_CYCLE = "owner-cycle"
    TOO_DEEP = "too-deep"
    LOST_DELETE = "lost-delete"
    GOING = "going"
    CRD_INSTANCES = "crd-instances"
    CRD_VERSION_DROPPED = "crd-version-dropped", Trait.OUTAGE
    # Refused writes
    DEAD_WEBHOOK = "dead-webhook", Trait.OUTAGE
    LIVE_WEBHOOK = "live-webhook", Trait.SHARED
    ADMISSION_POLICY = "admission-policy"
    SCHEMA_RULE = "schema-rule"
    WRITE_REFUSED = "write-refused"
    # APIs
    DEAD_APISERVICE = "dead-apiservice", Trait.OUTAGE
    DEAD_CONVERSION_WEBHOOK = "dead-conversion-webhook", Trait.OUTAGE
    CORRUPT_OBJECT = "corrupt-object"
    # Pods and attachments
    GRACE_PERIOD = "grace-period"
    POD_NOT_STOPPING = "pod-not-stopping"
    NODE_PLUGIN = "node-plugin", Trait.SHARED
    KUBELET_REFUSED = "kubelet-refused", Trait.USER
    NODE_DOWN = "node-down", Trait.OUTAGE
    NODE_MISSING = "node-missing", Trait.OUTAGE
    ATTACH_ERROR = "attach-error"
    DETACH_ERROR = "detach-error", Trait.OUTAGE
    # Workloads
    NOT_READY = "not-ready", Trait.AILMENT
    STARTING = "starting", Trait.AILMENT
    CONTAINER_FAILING = "container-failing", Trait.AILMENT
    POD_STALLED = "pod-stalled", Trait.AILMENT
    UNSCHEDULABLE = "unschedulable", Trait.AILMENT
    NODE_NOT_READY = "node-not-ready", Trait.AILMENT
    ROLLOUT_PAUSED = "rollout-paused", Trait.AILMENT
    FAILED = "failed", Trait.AILMENT
    UNEXPLAINED = "unexplained", Trait.AILMENT
    OUTDATED_POD = "outdated-pod"
    SURPLUS_POD = "surplus-pod"
    QUOTA = "quota", Trait.SHARED
    WEBHOOK_DEADLOCK = "webhook-deadlock", Trait.SHARED
    MULTI_ATTACH = "multi-attach"
    VOLUME_PINNED = "volume-pinned"
    CLAIM_MISSING = "claim-missing"
    CLAIM_DELETING = "claim-deleting"
    RUNS_SKIPPED = "runs-skipped"
    # Objects of any kind
    STATUS_NOT_READY = "status-not-ready", Trait.AILMENT
    STATUS_SILENT = "status-silent", Trait.AILMENT
    PAUSED = "paused"
    REFERENCE_MISSING = "reference-missing"
    REFERENCE_CYCLE = "reference-cycle"
    SPEC_WITHHELD = "spec-withheld"
    # Drains
    DRAIN = "drain", Trait.AILMENT
    DISRUPTION_BUDGET = "disruption-budget"
    BUDGETED_POD = "budgeted-pod", Trait.USER
    UNREADY_POD = "unready-pod"
    BARE_POD = "bare-pod", Trait.AILMENT
    SEVERAL_BUDGETS = "several-budgets"
    DO_NOT_DISRUPT = "do-not-disrupt"
    EXTRA_REPLICA = "extra-replica"
    # Storage that is being deleted
    CLAIM_IN_USE = "claim-in-use"
    CLAIM_USER = "claim-user", Trait.USER
    VOLUME_BOUND = "volume-bound"
    VOLUME_USER = "volume-user", Trait.USER
    VOLUME_ATTACHED = "volume-attached", Trait.COUNTS
    ATTRIBUTES_CLASS_IN_USE = "attributes-class-in-use"
    DELETED_BY_MISTAKE = "deleted-by-mistake"
    VOLUME_DELETE_FAILED = "volume-delete-failed"
    # Storage that is not bound
    VOLUME_RELEASED = "volume-released"
    VOLUME_FAILED = "volume-failed"
    VOLUME_MISSING = "volume-missing"
    VOLUME_TAKEN = "volume-taken"
    OLD_VOLUME = "old-volume"
    SEVERAL_OLD_VOLUMES = "several-old-volumes", Trait.COUNTS
    CLAIM_BINDING = "claim-binding"
    CLAIM_MISBOUND = "claim-misbound"
    CLAIM_MISMATCH = "claim-mismatch"
    STORAGE_CLASS_MISSING = "storage-class-missing"
    NOT_PROVISIONED = "not-provisioned"
    STALE_SELECTED_NODE = "stale-selected-node"
    CONSUMER_ALREADY_PLACED = "consumer-already-placed"
    # Links of the storage chain
    VOLUME = "volume"
    ATTACHMENT = "attachment"
    NODE = "node"
    # What a plan sets off
    VOLUME_AT_RISK = "volume-at-risk"
    SNAPSHOT_AT_RISK = "snapshot-at-risk"
    TAKEN_ALONG = "taken-along"
    DESTROYED_OUTSIDE = "destroyed-outside"
    ADDRESS_LOST = "address-lost"
    CONTROLLER_GOES = "controller-goes"
    BACKEND_GOES = "backend-goes"
    EMPTY_DIR = "empty-dir"
    PINNED_TO_NODE = "pinned-to-node"
    LAST_READY_POD = "last-ready-pod"
    # Helm
    HELM_PENDING = "helm-pending"
    HELM_UNINSTALLING = "helm-uninstalling"
    HELM_HOOK = "helm-hook", Trait.USER
    HELM_DELETE_HOOK = "helm-delete-hook"
    HELM_WAITS_FOR = "helm-waits-for"
    HELM_CANNOT_UPDATE = "helm-cannot-update"
    HELM_OBJECT = "helm-object", Trait.USER
    HELM_ORPHANS = "helm-orphans", Trait.COUNTS
    HELM_RECORDS = "helm-records"
    HELM_RECORD_UNREADABLE = "helm-record-unreadable"
    HELM_RECORD_ELSEWHERE = "helm-record-elsewhere"
    HELM_REMOVED_API = "helm-removed-api"
    HELM_FIELD_CONFLICT = "helm-field-conflict"
    HELM_DELETE_HOOK_FAILED = "helm-delete-hook-failed"
    # Focused commands
    EMPTY = "empty"
    CONTENT_REMAINS = "content-remains"
    IN_USE = "in-use"
    NOT_DELETING = "not-deleting"
    # Past runs
    ABANDONED_EXEMPTION = "abandoned-exemption", Trait.SHARED
    REVERTIBLE = "revertible"
    # Anything else
    UNREAD = "unread"
    UNKNOWN = "unknown"
    # The target is in its goal state. It becomes the result, and is never printed as a finding.
    SETTLED = "settled"

    def __init__(self, slug: str, traits: Trait = Trait.NONE) -> None:
        self.slug = slug
        self.is_outage = Trait.OUTAGE in traits
        self.is_shared = self.is_outage or Trait.SHARED in traits
        self.is_ailment = Trait.AILMENT in traits
        self.is_user = self.is_ailment or Trait.USER in traits
        self.counts = Trait.COUNTS in traits
