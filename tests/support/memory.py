"""A cluster in memory, under the real client and view, for tests that need no control plane.

    world = Memory()
    world.add(objects.held("settings", "shop"), deleting=True)
    plan = world.plan(objects.held("settings", "shop"))

It only stores. No controller runs, and every dry run succeeds unless `refuse` says otherwise.
"""

import asyncio
import copy
import time
from dataclasses import replace
from urllib.parse import parse_qsl, unquote, urlsplit

from kubectl_unstick.cluster.client import Client
from kubectl_unstick.cluster.errors import ApiError
from kubectl_unstick.cluster.view import Cluster
from kubectl_unstick.context import CheckContext, Mode, TargetProgress, Walk
from kubectl_unstick.model import kinds
from kubectl_unstick.model.findings import Standing, State
from kubectl_unstick.model.kinds import Kind
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Commands, Intent
from kubectl_unstick.model.times import format_time
from kubectl_unstick.planning import guided
from kubectl_unstick.planning.explain import explain
from kubectl_unstick.planning.guards import make_plan
from kubectl_unstick.planning.survey import survey
from support import objects
from support.cluster import collection_path

_BUILT_IN = [kind for kind in vars(kinds).values() if isinstance(kind, Kind) and kind.built_in]


def ago(seconds):
    return format_time(time.time() - seconds)


def causes(plan):
    return [finding.cause.slug for finding in plan.chain]


def steps(plan):
    return [(step.action.slug, step.ref.name) for step in plan.steps]


def ready_steps(plan):
    """Those of this round. The others wait for something."""
    return [each for each, step in zip(steps(plan), plan.steps) if step.ready]


def risks(plan):
    return {risk.value for risk in plan.risks}


def is_blocked(plan):
    """Whether it ends with "no safe fix", so that nothing is written."""
    return bool(plan.having(State.BLOCKED))


def written(plan, action):
    """The fields that the plan's one step of this action sets, as {"spec.replicas": 0}."""
    (step,) = (step for step in plan.steps if step.action.slug == action)
    changes = (change for change in step.write.changes if not change.is_guard)
    return {".".join(map(str, change.path)): change.after for change in changes}


class Memory:
    def __init__(self):
        self.objects = {}
        self.kinds = {kind: kind for kind in _BUILT_IN if kind != kinds.RUN}
        self.requests = []
        self.unread = {}
        # What earlier rounds did for the target, and the copies that earlier runs saved.
        self.progress = TargetProgress()
        self.saved = []
        # The (group, version) of each API that discovery lists as not answering.
        self.dead_apis = []
        self._refusals = []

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
        self.objects[ref] = obj
        if ref.namespace and Ref(kinds.NAMESPACE, "", ref.namespace) not in self.objects:
            self.add(objects.namespace(ref.namespace), phase="Active")
        return obj

    def remove(self, manifest):
        return self.objects.pop(self.ref(manifest))

    def ref(self, manifest):
        """From now on its kind is served."""
        group, _, version = manifest["apiVersion"].rpartition("/")
        namespace = manifest["metadata"].get("namespace", "")
        plural = collection_path(manifest).rpartition("/")[2]
        kind = Kind(group, version, manifest["kind"], plural, bool(namespace))
        return Ref(self.kinds.setdefault(kind, kind), namespace, manifest["metadata"]["name"])

    def refuse(self, method, plural, code, message):
        self._refusals.append((method, plural, code, message))

    def forbid(self, plural, method="GET"):
        self.refuse(method, plural, 403, f'{plural} is forbidden: User "me" cannot use it')

    def plan(self, target, planner=guided.plan, mode=Mode.PROBE, **intent):
        """The whole plan for a manifest or a Ref. `intent` holds flags, such as rescue=True."""
        ref = target if isinstance(target, Ref) else self.ref(target)
        return self.run(lambda context: make_plan(planner, context, ref), mode, **intent)

    def applied(self, plan):
        """Later plans know that these steps were applied. It changes no object."""
        for step in plan.steps:
            self.progress.add(step, time.time())

    def scan(self, namespace=""):
        """The names of the objects that `scan` finds stuck, before it groups them."""

        async def stuck(context):
            plans = [
                await make_plan(guided.plan, replace(context, walk=Walk(explain)), ref)
                for ref in await survey(context.view, namespace)
            ]
            return [plan for plan in plans if plan.standing(context.view.now) is Standing.STUCK]

        return sorted(plan.target.name for plan in self.run(stuck, Mode.READ))

    def run(self, work, mode=Mode.PROBE, **intent):
        """The result of `await work(context)`."""

        async def in_context():
            view = Cluster(_Client(self)).view()
            self.unread = view.unread
            context = CheckContext(view, Intent(**intent), Commands(), mode, Walk(explain), "run")
            return await work(replace(context, progress=self.progress, saved=self._copies_of))

        return asyncio.run(in_context())

    def _copies_of(self, ref):
        return [Object(ref.kind, each) for each in self.saved if self.ref(each) == ref.by_name]

    def answer(self, method, url):
        self.requests.append((method, url))
        path, query = unquote(urlsplit(url).path), dict(parse_qsl(urlsplit(url).query))
        if path in ("/api", "/apis"):
            return self._discovery(core=path == "/api")
        kind, namespace, name = self._locate(path)
        for refused, plural, code, message in self._refusals:
            if (refused, plural) == (method, kind.plural):
                raise ApiError(code, message, {"message": message})
        if method != "GET":
            assert query == {"dryRun": "All"}, f"a plan wrote: {method} {url}"
            raise ApiError(409, "there is no server to try it on", {"code": 409})
        if not name:
            return {"items": self._list(kind, namespace, query)}
        if Ref(kind, namespace, name) not in self.objects:
            raise ApiError(404, f"{path} not found", {"code": 404})
        return self.objects[Ref(kind, namespace, name)]

    def _locate(self, path):
        words = path.split("/")[1:]
        group, rest = ("", words[2:]) if words[0] == "api" else (words[1], words[3:])
        in_namespace = rest[0] == "namespaces" and rest[2:] not in ([], ["finalize"], ["status"])
        namespace, rest = (rest[1], rest[2:]) if in_namespace else ("", rest)
        return Kind(group, "", "", rest[0]), namespace, "".join(rest[1:2])

    def _list(self, kind, namespace, query):
        terms = [each.partition("=") for each in query.get("labelSelector", "").split(",") if each]

        def selected(labels):
            return all(
                labels.get(key) == value if eq else key in labels for key, eq, value in terms
            )

        return [
            obj
            for ref, obj in self.objects.items()
            if ref.kind == kind
            and namespace in ("", ref.namespace)
            and selected(obj["metadata"].get("labels") or {})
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
                        "verbs": ["get", "list", "patch", "delete"],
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


class _Client(Client):
    def __init__(self, memory):
        super().__init__(None, None, print)
        self._memory = memory
        self.minor_version = 34

    async def _retrying(self, method, url, headers, *_):
        reply = copy.deepcopy(self._memory.answer(method, url))
        if "PartialObjectMetadata" in headers["Accept"]:
            return {"items": [{"metadata": obj["metadata"]} for obj in reply["items"]]}
        return reply
