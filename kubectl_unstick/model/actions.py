"""What a step can do. Each action declares all that the rest of the program must know of it."""

from __future__ import annotations

from enum import Enum, auto


class Effect(Enum):
    """What it destroys. `safety/fallout` starts from this."""

    HARMLESS = "nothing"
    UNBLOCKS = "a deletion that waits, or is under way, can go on"
    STOPS_PODS = "pods of the workload or node are deleted"
    DELETES = "the object is deleted"


class Undo(Enum):
    NOTHING = "there is nothing to revert, or `undo` finds it in the cluster itself"
    FIELDS = "each field that still holds our value is set back"
    RECREATE = "the object is created again, if it is of a kind that holds no state"
    RERUN = "the first command must be run again"
    FINAL = "it cannot be reverted"


class Kubectl(Enum):
    """How `--dry-run` spells it. A step's own `command` comes first."""

    PATCH = auto()
    DELETE = auto()
    CREATE = auto()
    EVICT = auto()
    FINALIZE = auto()
    UNEXEMPT = auto()
    # Only the step's own `command` may be shown.
    OWN = auto()
    # It sends no request.
    NONE = auto()


class Secrets(Enum):
    NONE = "a Secret is saved without its data"
    HELM_VALUES = "the record is saved whole, and its patch is never printed"


class Action(Enum):
    """Steps run in this order, and those of one action side by side. The slugs are in journals."""

    EXEMPT_VOLUME = "exempt-volume", Effect.HARMLESS, Undo.NOTHING, Kubectl.PATCH, Secrets.NONE
    RETAIN = "retain", Effect.HARMLESS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    SAVE = "save", Effect.HARMLESS, Undo.NOTHING, Kubectl.NONE, Secrets.NONE
    LET_VOLUME_GO = "let-volume-go", Effect.HARMLESS, Undo.FINAL, Kubectl.NONE, Secrets.NONE
    TAKE_ALONG = "take-along", Effect.HARMLESS, Undo.FINAL, Kubectl.NONE, Secrets.NONE
    EXEMPT = "exempt", Effect.UNBLOCKS, Undo.NOTHING, Kubectl.PATCH, Secrets.NONE
    WAKE = "wake", Effect.UNBLOCKS, Undo.NOTHING, Kubectl.PATCH, Secrets.NONE
    MARK_UNINSTALLING = (
        "mark-uninstalling",
        Effect.HARMLESS,
        Undo.FIELDS,
        Kubectl.OWN,
        Secrets.HELM_VALUES,
    )
    SET_CLAIM_REF = "set-claim-ref", Effect.UNBLOCKS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    UNPIN = "unpin", Effect.HARMLESS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    UNBLOCK_OWNER = "unblock-owner", Effect.UNBLOCKS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    ADD_REPLICA = "add-replica", Effect.HARMLESS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    EVICT = "evict", Effect.DELETES, Undo.FINAL, Kubectl.EVICT, Secrets.NONE
    DROP_REPLICA = "drop-replica", Effect.STOPS_PODS, Undo.NOTHING, Kubectl.PATCH, Secrets.NONE
    SCALE_DOWN = "scale-down", Effect.STOPS_PODS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    DELETE = "delete", Effect.DELETES, Undo.RECREATE, Kubectl.DELETE, Secrets.NONE
    TAINT = "taint", Effect.STOPS_PODS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    REOPEN = "reopen", Effect.DELETES, Undo.FINAL, Kubectl.CREATE, Secrets.NONE
    REMOVE_FINALIZERS = (
        "remove-finalizers",
        Effect.UNBLOCKS,
        Undo.FIELDS,
        Kubectl.PATCH,
        Secrets.NONE,
    )
    CREATE = "create", Effect.HARMLESS, Undo.FINAL, Kubectl.CREATE, Secrets.NONE
    RELABEL = "relabel", Effect.HARMLESS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    FINALIZE = "finalize", Effect.UNBLOCKS, Undo.FINAL, Kubectl.FINALIZE, Secrets.NONE
    # The server answers any write with managedFields at a version that has gone by erasing them.
    REPAIR_MANAGERS = "repair-managers", Effect.HARMLESS, Undo.FINAL, Kubectl.PATCH, Secrets.NONE
    RELEASE_FIELD = "release-field", Effect.HARMLESS, Undo.FIELDS, Kubectl.PATCH, Secrets.NONE
    REPAIR_RECORD = "repair-record", Effect.HARMLESS, Undo.FIELDS, Kubectl.OWN, Secrets.HELM_VALUES
    MARK_FAILED = "mark-failed", Effect.HARMLESS, Undo.FIELDS, Kubectl.OWN, Secrets.HELM_VALUES
    DELETE_RECORD = (
        "delete-record",
        Effect.HARMLESS,
        Undo.FINAL,
        Kubectl.DELETE,
        Secrets.HELM_VALUES,
    )
    REVERT = "revert", Effect.HARMLESS, Undo.RERUN, Kubectl.PATCH, Secrets.NONE
    UNLABEL = "unlabel", Effect.HARMLESS, Undo.NOTHING, Kubectl.PATCH, Secrets.NONE
    UNEXEMPT = "unexempt", Effect.HARMLESS, Undo.NOTHING, Kubectl.UNEXEMPT, Secrets.NONE

    def __init__(
        self, slug: str, effect: Effect, undo: Undo, kubectl: Kubectl, secrets: Secrets
    ) -> None:
        self.slug = slug
        self.effect = effect
        self.undo = undo
        self.kubectl = kubectl
        self.holds_secrets = secrets is not Secrets.NONE
        self.position = len(type(self).__members__)


ACTIONS = {action.slug: action for action in Action}
EXEMPTING = (Action.EXEMPT_VOLUME, Action.EXEMPT)
