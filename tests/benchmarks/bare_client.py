"""The floor: the plugin's requests and nothing else, with no diagnosis, saving or kubectl.

bare_client.py FOLDER PORT free NAMESPACE    takes the finalizers off its ConfigMaps
bare_client.py FOLDER PORT list FILE         FILE has a JSON list of [URL, Accept header]
"""

import gc
import http.client
import json
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

IN_FLIGHT = 16


class Client(threading.local):
    """One connection for each thread."""

    def __init__(self, tls, port):
        self._connection = http.client.HTTPSConnection("127.0.0.1", int(port), context=tls)

    def send(self, path, patch=None, accept="application/json"):
        """The reply, or None for a 404."""
        headers = {"Content-Type": "application/json-patch+json", "Accept": accept}
        headers["User-Agent"] = "kubectl-floor"
        body = patch and json.dumps(patch)
        self._connection.request("PATCH" if patch else "GET", path, body, headers)
        reply = self._connection.getresponse()
        text = reply.read()
        assert reply.status in (200, 404), text
        return text if reply.status == 200 else None


def free(client, name):
    namespace = f"/api/v1/namespaces/{name}"

    def release(metadata):
        patch = [
            {"op": "test", "path": "/metadata/uid", "value": metadata["uid"]},
            {"op": "test", "path": "/metadata/finalizers", "value": metadata["finalizers"]},
            {"op": "replace", "path": "/metadata/finalizers", "value": []},
        ]
        assert client.send(f"{namespace}/configmaps/{metadata['name']}", patch)

    listed = json.loads(client.send(f"{namespace}/configmaps"))["items"]
    held = [each["metadata"] for each in listed if each["metadata"].get("finalizers")]
    wake = {"op": "add", "path": "/metadata/annotations", "value": {"wake": "up"}}
    assert client.send(namespace, [wake])
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(release, held))
    while client.send(namespace):
        time.sleep(0.1)


def list_all(client, file):
    def count(request):
        url, accept = request
        return len(json.loads(client.send(url, accept=accept))["items"] or ())

    with open(file) as requests, ThreadPoolExecutor(IN_FLIGHT) as pool:
        print(sum(pool.map(count, json.load(requests))))


def main(folder, port, work, argument):
    # Parsing makes no cycles, and looking for them would only slow it.
    gc.disable()
    tls = ssl.create_default_context(cafile=f"{folder}/ca.crt")
    tls.load_cert_chain(f"{folder}/admin.crt", f"{folder}/admin.key")
    {"free": free, "list": list_all}[work](Client(tls, port), argument)


if __name__ == "__main__":
    main(*sys.argv[1:])
