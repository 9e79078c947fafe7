"""An API server in memory. It only stores: no controller runs, and no webhook is called.

What one of those would do, a test scripts with `refuse`, `on` and `clock.after`.
"""

import copy
from contextlib import ExitStack
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.model import kinds
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Ref
from support import memory_commands, objects
from support.cluster import collection_path
from support.memory_clock import Clock, ago

_BUILT_IN = [kind for kind in vars(kinds).values() if isinstance(kind, Kind) and kind.built_in]
_SHORT_NAMES = {
    "configmaps": ["cm"],
    "customresourcedefinitions": ["crd"],
    "deployments": ["deploy"],
    "namespaces": ["ns"],
    "persistentvolumeclaims": ["pvc"],
    "persistentvolumes": ["pv"],
    "poddisruptionbudgets": ["pdb"],
    "statefulsets": ["sts"],
}
_METHODS = {"create": "POST", "update": "PUT", "patch": "PATCH", "delete": "DELETE"}


def failure(code, message, **more):
    """An error as the server sends it. Raise it in a script."""
    return ApiError(code, message, {"kind": "Status", "code": code, "message": message, **more})


class Request(NamedTuple):
    method: str
    kind: Kind
    namespace: str
    name: str
    subresource: str
    query: dict
    body: Any

    @classmethod
    def parse(cls, method, url, body=None):
        words = [unquote(word) for word in urlsplit(url).path.split("/")[1:]]
        group, rest = ("", words[2:]) if words[0] == "api" else (words[1], words[3:])
        in_namespace = rest[0] == "namespaces" and rest[2:] not in ([], ["finalize"], ["status"])
        namespace, rest = (rest[1], rest[2:]) if in_namespace else ("", rest)
        plural, name, subresource = [*rest, "", ""][:3]
        query = dict(parse_qsl(urlsplit(url).query))
        return cls(method, Kind(group, "", "", plural), namespace, name, subresource, query, body)

    @property
    def ref(self):
        return Ref(self.kind, self.namespace, self.name or self.body["metadata"]["name"])

    @property
    def dry_run(self):
        # The real server, too, ignores the query of a DELETE that has a body.
        return "dryRun" in (self.body if self.method == "DELETE" and self.body else self.query)


class Server:
    """Enter it with `with`, to put the test on its clock."""

    def __init__(self):
        self.objects = {}
        self.kinds = {kind: kind for kind in _BUILT_IN if kind.plural != "runs"}
        # The kinds for which discovery lists the status subresource.
        self.with_status = {kinds.SERVICE, kinds.CLAIM, kinds.AUTOSCALER, *kinds.WORKLOADS}
        self.clock = Clock()
        # The method and URL of every request, and each Request that changed what is stored.
        self.requests = []
        self.writes = []
        # The plural of every kind that a GET asked for, also in vain.
        self.kinds_read = set()
        # The (group, version) of each API that discovery lists as not answering.
        self.dead_apis = []
        self.minor_version = 34
        # By the pod's name, as bytes.
        self.logs = {}
        self._forbidden = set()
        self._home_only = None
        self._refusals = []
        self._scripts = []
        self._exit = ExitStack()

    def __enter__(self):
        self._exit.enter_context(self.clock.installed())
        self.home = self._exit.enter_context(memory_commands.home())
        return self

    def __exit__(self, *_):
        self._exit.close()

    def command(self, line, code=None, *, columns=0, answers=()):
        """Runs `kubectl unstick LINE`. With `columns` or `answers`, it runs on a terminal."""
        __tracebackhide__ = True
        return memory_commands.run(self, line, columns, answers).expect(code)

    def add(self, manifest, deleting=False, **status):
        """Store it, an hour old, with a uid and its namespace. Returns what is stored."""
        obj = copy.deepcopy(manifest)
        metadata = obj["metadata"]
        metadata.setdefault("uid", f"uid-{len(self.objects)}-{metadata['name']}")
        metadata.setdefault("creationTimestamp", ago(3600))
        if deleting:
            metadata.setdefault("deletionTimestamp", ago(1800))
        if status:
            obj["status"] = {**obj.get("status", {}), **status}
        ref = self.ref(obj)
        if ref.kind == kinds.NAMESPACE:
            labels = metadata.get("labels") or {}
            metadata["labels"] = {**labels, "kubernetes.io/metadata.name": ref.name}
        self.objects[ref] = obj
        if ref.namespace and Ref(kinds.NAMESPACE, "", ref.namespace) not in self.objects:
            self.add(objects.namespace(ref.namespace), phase="Active")
        return obj

    def get(self, manifest):
        """What is stored under its name, or None."""
        return self.objects.get(self.ref(manifest))

    def remove(self, manifest):
        return self.objects.pop(self.ref(manifest))

    def ref(self, manifest):
        """From now on its kind is served."""
        group, _, version = manifest["apiVersion"].rpartition("/")
        namespace = manifest["metadata"].get("namespace", "")
        plural = collection_path(manifest).rpartition("/")[2]
        kind = Kind(group, version, manifest["kind"], plural, bool(namespace))
        return Ref(self.kinds.setdefault(kind, kind), namespace, manifest["metadata"]["name"])

    def forbid(self, plural, method="GET"):
        """As RBAC does, in access reviews too. GET stands for get, list and watch."""
        self._forbidden.add((method, plural))

    def confine(self, namespace):
        """From now on, the user has rights in this namespace alone."""
        self._home_only = namespace

    def refuse(self, method, plural, code, message, **status):
        """Every such request fails, and so does its dry run."""
        self._refusals.append((method, plural, failure(code, message, **status)))

    def on(self, method, plural, script, times=float("inf")):
        """Calls `script(request)` before each such request of a command, but for dry runs.

        It may change objects, raise a `failure`, or return the reply. If it returns None, the
        request is served as usual.
        """
        self._scripts.append([method, plural, script, times])

    def serve(self, method, url, body):
        """The reply to a request of a command."""
        if url == "/version":
            return {"major": "1", "minor": str(self.minor_version)}
        if url in ("/api", "/apis"):
            return self.answer(method, url)
        request = Request.parse(method, url, body)
        for entry in self._scripts:
            if entry[:2] == [method, request.kind.plural] and entry[3] and not request.dry_run:
                entry[3] -= 1
                if (reply := entry[2](request)) is not None:
                    return reply
        if method == "GET":
            return self.answer(method, url)
        self.requests.append((method, url))
        if request.kind.plural == "selfsubjectaccessreviews":
            asked = body["spec"]["resourceAttributes"]
            right = (_METHODS.get(asked["verb"], "GET"), asked.get("resource"))
            return {**body, "status": {"allowed": right not in self._forbidden}}
        self._admit(request)
        return self.store(request)

    def answer(self, method, url):
        """The reply to a read. A write that comes here is a plan's, and must be a dry run."""
        self.requests.append((method, url))
        if url in ("/api", "/apis"):
            return self._discovery(core=url == "/api")
        request = Request.parse(method, url)
        if method == "GET":
            self.kinds_read.add(request.kind.plural)
        self._admit(request)
        if method != "GET":
            assert request.query == {"dryRun": "All"}, f"a plan wrote: {method} {url}"
            raise failure(409, "there is no server to try it on")
        if request.subresource == "log":
            return self.logs.get(request.name, b"")
        return self._stored(request.ref) if request.name else {"items": self._list(request)}

    def store(self, request):
        """Applies a write, and returns the reply. A stored object stays the same dict."""
        deletes = request.method == "DELETE" or request.subresource == "eviction"
        if request.namespace and not deletes:
            home = self._stored(Ref(kinds.NAMESPACE, "", request.namespace))
            if request.method == "POST" and "deletionTimestamp" in home["metadata"]:
                said = f"unable to create new content in namespace {request.namespace}"
                raise failure(403, f"{said} because it is being terminated")
        if deletes:
            obj = _deleted(self._stored(request.ref), request.body)
        elif request.method == "POST":
            obj = self._created(request)
        elif request.method == "PUT":
            obj = {**self._stored(request.ref), "spec": request.body["spec"]}
        else:
            obj = _patched(self._stored(request.ref), request.body)
        if not request.dry_run:
            self.writes.append(request)
            ref = Ref(self.kinds[request.kind], request.namespace, request.ref.name)
            stored = self.objects.setdefault(ref, {})
            stored.clear()
            stored.update(obj)
            if _may_go(obj):
                del self.objects[ref]
        return obj

    def _created(self, request):
        if request.ref in self.objects:
            raise failure(409, f'{request.kind.resource} "{request.ref.name}" already exists')
        obj = copy.deepcopy(request.body)
        obj["metadata"].update(uid=f"uid-new-{len(self.writes)}", creationTimestamp=ago(0))
        if request.kind == kinds.NAMESPACE:
            obj.update(spec={"finalizers": ["kubernetes"]}, status={"phase": "Active"})
        return obj

    def _stored(self, ref):
        if ref not in self.objects:
            details = {"kind": ref.kind.plural, "name": ref.name}
            raise failure(404, f'{ref.kind.resource} "{ref.name}" not found', details=details)
        return self.objects[ref]

    def _admit(self, request):
        method, kind, namespace, name, *_ = request
        home = name if kind.plural == "namespaces" else namespace
        if (method, kind.plural) in self._forbidden or self._home_only not in (None, home):
            verbs = {"GET": "get" if name else "list", **{m: v for v, m in _METHODS.items()}}
            subject = f'{kind.resource} "{name}"' if name else kind.resource
            scope = f'in the namespace "{namespace}"' if namespace else "at the cluster scope"
            raise failure(
                403,
                f'{subject} is forbidden: User "me" cannot {verbs[method]} resource'
                f' "{kind.plural}" in API group "{kind.group}" {scope}',
                reason="Forbidden",
            )
        for *refused, error in self._refusals:
            if refused == [method, kind.plural]:
                raise ApiError(error.code, error.message, error.status)

    def _list(self, request):
        labels, fields = (request.query.get(key, "") for key in ("labelSelector", "fieldSelector"))
        return [
            obj
            for ref, obj in self.objects.items()
            if ref.kind == request.kind
            and request.namespace in ("", ref.namespace)
            and _selects(labels, (obj["metadata"].get("labels") or {}).get)
            and _selects(fields, lambda path, obj=obj: _field(obj, path))
        ]

    def _discovery(self, core):
        groups = {}
        for kind in self.kinds:
            if (kind.group == "") == core:
                groups.setdefault((kind.group, kind.version), []).append(
                    {
                        "resource": kind.plural,
                        "responseKind": {"kind": kind.name},
                        "scope": "Namespaced" if kind.namespaced else "Cluster",
                        "shortNames": _SHORT_NAMES.get(kind.plural, []),
                        "categories": ["all"] * (kind in (kinds.SERVICE, *kinds.WORKLOADS)),
                        "verbs": ["get", "list", "create", "patch", "delete"],
                        "subresources": [{"subresource": "status"}] * (kind in self.with_status),
                    }
                )
        items = [
            {"metadata": {"name": group}, "versions": [{"version": version, "resources": listed}]}
            for (group, version), listed in groups.items()
        ]
        items += [
            {"metadata": {"name": group}, "versions": [{"version": version, "freshness": "Stale"}]}
            for group, version in ([] if core else self.dead_apis)
        ]
        return {"kind": "APIGroupDiscoveryList", "items": items}


def _selects(selector, value_of):
    """For terms of the forms `key`, `key=value` and `key!=value`."""
    terms = (term.replace("==", "=").partition("=") for term in selector.split(",") if term)
    return all(
        (value_of(key.rstrip("!")) == value) != key.endswith("!")
        if equals
        else value_of(key) is not None
        for key, equals, value in terms
    )


def _field(obj, path):
    for key in path.split("."):
        obj = obj.get(key) if isinstance(obj, dict) else None
    return obj or ""


def _patched(stored, operations):
    obj = copy.deepcopy(stored)
    for operation in operations:
        keys = [key.replace("~1", "/").replace("~0", "~") for key in operation["path"].split("/")]
        try:
            holder = obj
            for key in keys[1:-1]:
                holder = holder[int(key) if isinstance(holder, list) else key]
            last = int(keys[-1]) if isinstance(holder, list) else keys[-1]
            if operation["op"] == "remove":
                del holder[last]
            elif operation["op"] == "test":
                found = holder[last] if isinstance(holder, list) else holder.get(last)
                if found != operation["value"]:
                    raise LookupError
            elif operation["op"] == "add" and isinstance(holder, list):
                holder.insert(last, operation["value"])
            else:
                holder[last] = operation["value"]
        except (LookupError, TypeError, AttributeError):
            said = "the server rejected our request due to an error in our request"
            raise failure(422, said) from None
    return obj


def _deleted(stored, body):
    obj, options = copy.deepcopy(stored), body.get("deleteOptions", body)
    metadata = obj["metadata"]
    if any(metadata.get(key) != value for key, value in options.get("preconditions", {}).items()):
        raise failure(409, "Precondition failed")
    grace = 0
    running = _field(obj, "status.phase") not in ("Succeeded", "Failed")
    if obj["kind"] == "Pod" and _field(obj, "spec.nodeName") and running:
        grace = obj["spec"].get("terminationGracePeriodSeconds", 30)
        grace = options.get("gracePeriodSeconds", metadata.get("deletionGracePeriodSeconds", grace))
    metadata.setdefault("deletionTimestamp", ago(-grace))
    metadata["deletionGracePeriodSeconds"] = grace
    if obj["kind"] == "Namespace":
        obj.setdefault("status", {})["phase"] = "Terminating"
    return obj


def _may_go(obj):
    held = ("metadata.finalizers", "spec.finalizers", "metadata.deletionGracePeriodSeconds")
    return "deletionTimestamp" in obj["metadata"] and not any(_field(obj, path) for path in held)
