"""A relay on loopback in front of the real API server, to delay, break or fake its replies.

with Relay(cluster, delay=0.05) as relay:
    relay.hook = lambda call: status(503, "busy") if call.is_write else None
    plugin("ns demo --yes", env=relay.env)

The hook runs in the request's own thread, and returns what the client gets: None for the server's
reply, a Reply, RESET or HANG. It may call `call.forward()` first, to act after the server has.
"""

import contextlib
import http.client
import json
import socket
import socketserver
import ssl
import struct
import threading
import time
from http.server import BaseHTTPRequestHandler
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

RESET = "reset the connection"
HANG = "never answer"
ALWAYS = float("inf")

_HOP_BY_HOP = ("connection", "content-length", "host", "transfer-encoding")
_JSON = (("Content-Type", "application/json"),)


class Reply(NamedTuple):
    code: int
    body: object  # Bytes, or an iterable of bytes to stream.
    headers: tuple = _JSON


def document(content, code=200):
    return Reply(code, json.dumps(content).encode())


def status(code, message, retry_after=None):
    """A failure in the API server's own format."""
    failure = {"kind": "Status", "apiVersion": "v1", "status": "Failure"}
    reply = document({**failure, "message": message, "code": code}, code)
    extra = () if retry_after is None else (("Retry-After", str(retry_after)),)
    return reply._replace(headers=reply.headers + extra)


class Call:
    """One request. `uri` and `headers` may be changed before it is forwarded."""

    def __init__(self, method, uri, headers, body, upstream):
        self.method, self.uri, self.headers, self.body = method, uri, headers, body
        self.path = unquote(urlsplit(uri).path)
        self.query = dict(parse_qsl(urlsplit(uri).query))
        self.reply = None
        self._upstream = upstream

    def __repr__(self):
        return f"{self.method} {self.uri}"

    @property
    def is_write(self):
        asks_only = "dryRun" in self.query or self.path.endswith("reviews")
        return self.method != "GET" and not asks_only

    def forward(self):
        """Send it to the server, once, and return the reply."""
        if self.reply is None:
            self._upstream.request(self.method, self.uri, self.body or None, self.headers)
            reply = self._upstream.getresponse()
            headers = tuple(_end_to_end(reply.getheaders()).items())
            self.reply = Reply(reply.status, reply.read(), headers)
        return self.reply


class Fault:
    """A hook that hands the first `times` matching calls to act(), and lists them in `hits`."""

    def __init__(self, matches, act, times=1):
        self._matches, self._act, self._times = matches, act, times
        self._lock = threading.Lock()
        self.hits = []

    def __call__(self, call):
        with self._lock:
            if len(self.hits) >= self._times or not self._matches(call):
                return None
            self.hits.append(call)
        return self._act(call) if callable(self._act) else self._act


def reads(suffix):
    return lambda call: call.method == "GET" and call.path.endswith(suffix)


def writes(suffix=""):
    return lambda call: call.is_write and call.path.endswith(suffix)


class Relay:
    """`delay` is added to each round trip, in seconds. A hook's error fails the test on leaving."""

    def __init__(self, cluster, hook=None, delay=0):
        self.cluster, self.hook, self.delay = cluster, hook, delay
        self.calls = []
        self.closed = threading.Event()
        self._errors = []

    def __enter__(self):
        self._server = _Server(self)
        port = self._server.server_address[1]
        self.server = f"https://127.0.0.1:{port}"
        self.kubeconfig = self.cluster.folder / f"relay-{port}.kubeconfig"
        self.env = {"KUBECONFIG": str(self.kubeconfig)}
        # Unlike a client certificate, a token passes through to the server.
        self.log_in_as({"token": self.cluster.token})
        threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    @property
    def writes(self):
        return [call for call in self.calls if call.is_write]

    def log_in_as(self, user):
        config = self.cluster.config(user)
        config["clusters"][0]["cluster"]["server"] = self.server
        self.kubeconfig.touch(0o600)
        self.kubeconfig.write_text(json.dumps(config))

    def outcome(self, call):
        self.calls.append(call)
        time.sleep(self.delay)
        try:
            return (self.hook and self.hook(call)) or call.forward()
        except (ConnectionError, ssl.SSLError, http.client.HTTPException):
            return RESET  # The server is away, and the client should see just that.
        except Exception as error:
            self._errors.append(error)
            return RESET


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, relay):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.relay, folder = relay, relay.cluster.folder
        self.trust = ssl.create_default_context(cafile=relay.cluster.ca)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._tls.load_cert_chain(folder / "server.crt", folder / "server.key")

    def finish_request(self, request, address):
        upstream = http.client.HTTPSConnection(
            "127.0.0.1", self.relay.cluster.port, context=self.trust
        )
        # Clients are killed and hang up at any moment.
        with contextlib.suppress(OSError), contextlib.closing(upstream):
            request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with self._tls.wrap_socket(request, server_side=True) as secured:
                _Handler(secured, address, self, upstream)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, request, address, server, upstream):
        self._upstream = upstream
        super().__init__(request, address, server)

    def _serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = _end_to_end(self.headers.items())
        outcome = self.server.relay.outcome(
            Call(self.command, self.path, headers, body, self._upstream)
        )
        if outcome is HANG:
            self.server.relay.closed.wait()
        if isinstance(outcome, Reply):
            self._send(outcome)
        else:
            self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.close_connection = True

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = _serve

    def _send(self, reply):
        self.send_response_only(reply.code)
        for name, value in reply.headers:
            self.send_header(name, value)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for chunk in filter(None, [reply.body] if isinstance(reply.body, bytes) else reply.body):
            self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *_):
        pass


def _end_to_end(headers):
    return {name.lower(): value for name, value in headers if name.lower() not in _HOP_BY_HOP}
