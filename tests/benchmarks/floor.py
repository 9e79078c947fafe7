"""Frees a namespace with the plugin's writes and nothing else: no diagnosis, saving or kubectl.

floor.py FOLDER PORT NAMESPACE
"""

import http.client
import json
import ssl
import sys
import time
from concurrent.futures import ThreadPoolExecutor

IN_FLIGHT = 16


def main(folder, port, name):
    tls = ssl.create_default_context(cafile=f"{folder}/ca.crt")
    tls.load_cert_chain(f"{folder}/admin.crt", f"{folder}/admin.key")
    namespace = f"/api/v1/namespaces/{name}"

    def connect():
        return http.client.HTTPSConnection("127.0.0.1", int(port), context=tls)

    def release(share):
        connection = connect()
        for metadata in share:
            patch = [
                {"op": "test", "path": "/metadata/uid", "value": metadata["uid"]},
                {"op": "test", "path": "/metadata/finalizers", "value": metadata["finalizers"]},
                {"op": "replace", "path": "/metadata/finalizers", "value": []},
            ]
            assert send(connection, f"{namespace}/configmaps/{metadata['name']}", patch)

    first = connect()
    listed = json.loads(send(first, f"{namespace}/configmaps"))["items"]
    held = [each["metadata"] for each in listed if each["metadata"].get("finalizers")]
    wake = {"op": "add", "path": "/metadata/annotations", "value": {"wake": "up"}}
    assert send(first, namespace, [wake])
    with ThreadPoolExecutor(IN_FLIGHT) as pool:
        list(pool.map(release, [held[start::IN_FLIGHT] for start in range(IN_FLIGHT)]))
    while send(first, namespace):
        time.sleep(0.1)


def send(connection, path, patch=None):
    """The reply, or None for a 404."""
    headers = {"Content-Type": "application/json-patch+json", "User-Agent": "kubectl-floor"}
    connection.request("PATCH" if patch else "GET", path, patch and json.dumps(patch), headers)
    reply = connection.getresponse()
    text = reply.read()
    assert reply.status in (200, 404), text
    return text if reply.status == 200 else None


if __name__ == "__main__":
    main(*sys.argv[1:])
