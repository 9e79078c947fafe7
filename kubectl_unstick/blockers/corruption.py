"""An object that the server has stored and cannot read back. No fix is safe, so we only advise."""

from __future__ import annotations

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import Sweep
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Ref, dig
from kubectl_unstick.model.text import excerpt

_ADVICE = (
    "if an encryption key or a KMS plugin was removed, put it back: the object is then whole again",
    "failing that, restore it from a backup of etcd",
    "as a last resort, an administrator can delete it with the option"
    " ignoreStoreReadErrorWithClusterBreakingPotential; that skips its finalizers, so we never do",
)


def explain_all(holder: Ref, content: Sweep) -> list[Finding]:
    """`holder` is the namespace or the CRD that waits for the content to go."""
    return [explain(holder, kind, error) for kind, error in content.failed.items() if error.corrupt]


def explain(ref: Ref, kind: Kind, error: ApiError) -> Finding:
    causes = dig(error.status, ("details", "causes")) or []
    keys = [excerpt(f"{each.get('field', '')}: {each.get('message', '')}") for each in causes[:5]]
    return Finding(
        ref,
        Cause.CORRUPT_OBJECT,
        State.BLOCKED,
        f"corrupt {kind.resource}",
        "the server cannot read what it has stored",
        evidence=[str(error), *keys],
        advice=_ADVICE,
    )
