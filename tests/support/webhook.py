"""A working admission or conversion webhook on loopback."""

import base64
import contextlib
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def deny(message):
    return {"allowed": False, "status": {"message": message}}


def add(path, value):
    patch = json.dumps([{"op": "add", "path": path, "value": value}])
    encoded = base64.b64encode(patch.encode()).decode()
    return {"allowed": True, "patchType": "JSONPatch", "patch": encoded}


def convert(request):
    converted = [{**obj, "apiVersion": request["desiredAPIVersion"]} for obj in request["objects"]]
    return {"result": {"status": "Success"}, "convertedObjects": converted}


@contextlib.contextmanager
def serving(cluster, decide):
    """Answer each request with decide(request). Yields the webhook's clientConfig."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            response = {"uid": asked["request"]["uid"], **decide(asked["request"])}
            review = {"apiVersion": asked["apiVersion"], "kind": asked["kind"]}
            body = json.dumps({**review, "response": response}).encode()
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.folder / "server.crt", cluster.folder / "server.key")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            url = f"https://127.0.0.1:{server.server_port}/"
            yield {"url": url, "caBundle": cluster.encoded("ca.crt")}
        finally:
            server.shutdown()
