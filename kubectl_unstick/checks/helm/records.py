"""One revision of a release, as Helm stores it in a Secret or a ConfigMap."""

from __future__ import annotations

import base64
import gzip
import io
import json
import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.kinds import SECRET
from kubectl_unstick.model.objects import Json, Object, dig
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import Step, step_on
from kubectl_unstick.model.text import shell
from kubectl_unstick.model.writes import Change, Edit

LARGEST_RECORD = 32 * 2**20
# What the server lets a Secret or a ConfigMap hold.
_LARGEST_DATA = 2**20
_GZIP = b"\x1f\x8b\x08"


class UnreadableRecordError(Exception):
    """Its text never holds any of the record."""

    def __init__(self, record: Object, problem: str) -> None:
        super().__init__(problem)
        self.record = record


def is_record(obj: Object) -> bool:
    return obj.labels.get("owner") == "helm" and obj.name.startswith("sh.helm.release.v1.")


def revision_of(obj: Object) -> int:
    number = obj.name.rpartition(".v")[2]
    return int(number) if number.isdecimal() else 0


def decode(obj: Object) -> Json:
    try:
        data = base64.b64decode(obj.get("data.release", ""))
        if obj.kind == SECRET:
            data = base64.b64decode(data)
        if data.startswith(_GZIP):
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(LARGEST_RECORD + 1)
        if len(data) > LARGEST_RECORD:
            raise UnreadableRecordError(
                obj, f"it is over the limit of {LARGEST_RECORD // 2**20} MiB"
            )
        payload: Json = json.loads(data)
    except (ValueError, OSError, EOFError, zlib.error, RecursionError):
        raise UnreadableRecordError(obj, "it is corrupt: not base64 of gzip of JSON") from None
    hooks = dig(payload, ("hooks",)) or []
    well_formed = isinstance(hooks, list) and all(isinstance(hook, dict) for hook in hooks)
    if not (well_formed and isinstance(dig(payload, ("info", "status")), str)):
        raise UnreadableRecordError(obj, "it is corrupt: not a Helm release")
    return payload


def encode(payload: Json, *, for_secret: bool) -> str:
    text = json.dumps(payload, ensure_ascii=False, separators=(",", ":"))
    # Go compresses a little better at times, so a record at the limit can need other settings.
    for strategy, memory in product((zlib.Z_DEFAULT_STRATEGY, zlib.Z_FILTERED), (8, 9, 7, 6)):
        packer = zlib.compressobj(9, zlib.DEFLATED, 16 + zlib.MAX_WBITS, memory, strategy)
        packed = packer.compress(text.encode(errors="backslashreplace")) + packer.flush()
        data = base64.b64encode(packed)
        if len(data) <= _LARGEST_DATA:
            break
    return (base64.b64encode(data) if for_secret else data).decode()


def with_status(payload: Json, status: str) -> Json:
    return {**payload, "info": {**payload["info"], "status": status}}


@dataclass(frozen=True)
class Record:
    obj: Object

    @cached_property
    def payload(self) -> Json:
        return decode(self.obj)

    @property
    def revision(self) -> int:
        return revision_of(self.obj)

    @property
    def status(self) -> str:
        """Helm goes by the payload. The label alone does nothing."""
        return str(self.payload["info"]["status"])

    @property
    def label(self) -> str:
        return self.obj.labels.get("status", "")

    @property
    def namespace(self) -> str:
        """The release's own. Flux can keep the records in another."""
        return str(self.payload.get("namespace") or self.obj.namespace)

    @property
    def hooks(self) -> list[Json]:
        return self.payload.get("hooks") or []

    @property
    def is_server_side(self) -> bool:
        """Helm 4 applies on the server, unless the release comes from Helm 3."""
        return self.payload.get("apply_method") == "ssa"

    def marking(self, action: Action, status: str, consequence: str, commands: Commands) -> Step:
        summary = f"mark revision {self.revision} {status}"
        step = self.storing(with_status(self.payload, status), action, summary, consequence)
        return replace(step, command=self._pipeline(status, commands))

    def storing(self, payload: Json, action: Action, summary: str, consequence: str) -> Step:
        data = encode(payload, for_secret=self.obj.kind == SECRET)
        write = Edit(
            (
                Change.of(self.obj, ("data", "release"), data),
                Change.of(self.obj, ("metadata", "labels", "status"), payload["info"]["status"]),
            )
        )
        step = step_on(self.obj, action, summary, write, consequence)
        return replace(step, command=f"# {summary}: not shown, as it holds the release's values")

    def _pipeline(self, status: str, commands: Commands) -> str:
        """The same edit in a shell. The patch itself holds the release's values."""
        twice = self.obj.kind == SECRET
        data = "@base64" if twice else "."
        patch = f'{{metadata:{{labels:{{status:"{status}"}}}},data:{{release:({data})}}}}'
        stages = [
            commands.kubectl("get", *self.obj.ref.words, "-o", "jsonpath={.data.release}"),
            *["base64 -d"] * (2 if twice else 1),
            "gzip -dcf",
            shell("jq", "-c", f'.info.status="{status}"'),
            "gzip -9",
            "base64",
            shell("tr", "-d", "\\n"),
            shell("jq", "-R", patch),
            commands.kubectl(
                "patch", *self.obj.ref.words, "--type=merge", "--patch-file=/dev/stdin"
            ),
        ]
        return " | ".join(stages)
