"""The controllers and the backend of a rich world. They work only while what they need is there."""

import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support import certificates
from support.cluster import ApiError, Cluster, dig
from support.worlds.model import (
    ACCOUNT,
    API,
    BINDING,
    CONTENT,
    OVEN,
    POD,
    ROLE,
    SERVICE,
    SNAPSHOT,
    WEBHOOK,
    Key,
)
from support.worlds.state import State, listed


def play(cluster, world, state=None):
    """One turn of the operator, and of the snapshot controller."""
    kinds = (OVEN, CONTENT, SNAPSHOT, POD, ACCOUNT, ROLE, BINDING)
    state = state or _look(cluster, world, kinds)
    for key, oven in state.all(OVEN).items():
        if state.is_deleting(key) and state.operator_runs:
            others = [name for name in state.finalizers(key) if name != world.served_finalizer]
            same = {"resourceVersion": oven["metadata"]["resourceVersion"]}
            with contextlib.suppress(ApiError):
                cluster.patch(oven, {"metadata": {**same, "finalizers": others}}, manager="manager")
    for content in state.all(CONTENT).values():
        named = dig(content, "spec.volumeSnapshotRef")
        has_gone = Key(SNAPSHOT, named["namespace"], named["name"]) not in state.objects
        if has_gone and dig(content, "spec.deletionPolicy") == "Delete":
            same = {"resourceVersion": content["metadata"]["resourceVersion"]}
            with contextlib.suppress(ApiError):
                cluster.delete(content, preconditions=same)


def _look(cluster, world, kinds):
    if not (world.all(OVEN) or world.all(CONTENT)):
        return State({})
    present = [kind for kind in kinds if kind == POD or world.all(kind)]
    return State(
        {key: obj for kind in present for key, obj in listed(cluster, world, kind).items()}
    )


class Backend:
    """On loopback, for the world's webhook and APIService."""

    port = authority = None

    def __init__(self, cluster, world):
        self._cluster, self._world, self._server = Cluster(cluster.folder), world, None

    def __enter__(self):
        callers = self._world.all(WEBHOOK) + self._world.all(API)
        if not callers:
            return self
        folder, name = self._cluster.folder, self._world.name
        certificates.issue(folder, name, "/CN=backend", f"backend.{callers[0].traits['home']}.svc")
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(folder / f"{name}.crt", folder / f"{name}.key")
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self._server.runs = lambda: _look(self._cluster, self._world, (POD, SERVICE)).backend_runs
        threading.Thread(target=self._server.serve_forever, daemon=True).start()
        self.port, self.authority = self._server.server_port, self._cluster.encoded("ca.crt")
        return self

    def __exit__(self, *_):
        if self._server:
            self._server.shutdown()
            self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self._reply({**review, "response": {"uid": review.pop("request")["uid"], "allowed": True}})

    def do_GET(self):
        _, _, version = self.path.partition("?")[0].partition("/apis/")
        kind = {"name": "readings", "kind": "Reading", "namespaced": False, "verbs": ["get"]}
        found = {"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": version}
        self._reply({**found, "resources": [kind]}, 200 if version else 404)

    def _reply(self, document, code=200):
        body = json.dumps(document).encode()
        self.send_response(code if self.server.runs() else 503)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
