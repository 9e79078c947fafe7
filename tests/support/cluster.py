"""A thin handle on a running control plane.

An object is a plain manifest. Any dict with an apiVersion, a kind and a name identifies one, so
what create() returns can be passed to get(), patch(), delete() and the waits.
"""

import base64
import contextlib
import http.client
import json
import ssl
import subprocess
from pathlib import Path

from support import audit
from support.waiting import wait_for


class ApiError(Exception):
    def __init__(self, code, text):
        super().__init__(f"{code}: {text}")
        self.code = code


def dig(data, dotted):
    """The value at a path such as "status.phase", or None."""
    for key in dotted.split("."):
        data = (data or {}).get(key)
    return data


def collection_path(obj):
    version, kind = obj["apiVersion"], obj["kind"].lower()
    namespace = dig(obj, "metadata.namespace")
    root = f"/apis/{version}" if "/" in version else f"/api/{version}"
    scope = f"/namespaces/{namespace}" if namespace else ""
    plural = {"s": f"{kind}es", "y": f"{kind[:-1]}ies"}.get(kind[-1], f"{kind}s")
    return f"{root}{scope}/{plural}"


def path(obj):
    return f"{collection_path(obj)}/{obj['metadata']['name']}"


class Cluster:
    def __init__(self, folder):
        self.folder = Path(folder)
        facts = json.loads((self.folder / "facts.json").read_text())
        self.bin = Path(facts["bin"])
        self.port = facts["port"]
        self.etcd = facts["etcd"]
        self.token = facts["token"]  # Logs in as token-admin, who may do anything.
        self.server = f"https://127.0.0.1:{self.port}"
        self.kubeconfig = self.folder / "kubeconfig"
        self.ca = self.folder / "ca.crt"
        self._tls = ssl.create_default_context(cafile=self.ca)
        self._tls.load_cert_chain(self.folder / "harness.crt", self.folder / "harness.key")

    # Requests

    def connect(self, timeout=60):
        return http.client.HTTPSConnection(
            "127.0.0.1", self.port, context=self._tls, timeout=timeout
        )

    def request(self, method, uri, body=None, content_type="application/json", manager="kubectl"):
        """The server records `manager` as the field manager of what is written."""
        headers = {"Content-Type": content_type, "User-Agent": manager}

        def answered():
            with contextlib.closing(self.connect()) as connection:
                connection.request(method, uri, None if body is None else json.dumps(body), headers)
                reply = connection.getresponse()
                text = reply.read().decode()
            # The server asks for another try when it is busy, or has just read a changed CRD.
            # A budget asks for one too, but tests want to see its refusal.
            later = reply.status in (429, 503) and reply.getheader("Retry-After")
            return None if later and "/eviction" not in uri else (reply, text)

        reply, text = wait_for(answered, f"the server to take {method} {uri}")
        if reply.status >= 400:
            raise ApiError(reply.status, f"{method} {uri}: {text}")
        return json.loads(text) if text.startswith("{") else text

    def create(self, obj, manager="kubectl"):
        return self.request("POST", collection_path(obj), obj, manager=manager)

    def get(self, obj):
        """The object of that name as it is now, or None."""
        try:
            return self.request("GET", path(obj))
        except ApiError as error:
            if error.code != 404:
                raise
            return None

    def field(self, obj, dotted):
        return dig(self.get(obj), dotted)

    def is_untouched(self, obj):
        """The very object that create() returned is there, and is not being deleted."""
        now = self.get(obj)
        same = dig(now, "metadata.uid") == obj["metadata"]["uid"]
        return same and not dig(now, "metadata.deletionTimestamp")

    def list(self, like, selector=""):
        """The objects of the same kind and namespace as `like`."""
        found = self.request("GET", f"{collection_path(like)}?labelSelector={selector}")["items"]
        return [{"apiVersion": like["apiVersion"], "kind": like["kind"], **obj} for obj in found]

    def patch(self, obj, change, suffix="", manager="kubectl"):
        """A dict is a merge patch and a list is a JSON patch."""
        style = "json" if isinstance(change, list) else "merge"
        content_type = f"application/{style}-patch+json"
        return self.request("PATCH", path(obj) + suffix, change, content_type, manager)

    def set_status(self, obj, **status):
        return self.patch(obj, {"status": status}, "/status", manager="kubelet")

    def delete(self, obj, **options):
        """Start a deletion, with DeleteOptions, and do not wait for it."""
        self.request("DELETE", path(obj), options)

    def create_deleting(self, obj, manager="kubectl", **options):
        created = self.create(obj, manager)
        self.delete(created, **options)
        return created

    def kubectl(self, *arguments, stdin=None):
        done = subprocess.run(
            [self.bin / "kubectl", f"--kubeconfig={self.kubeconfig}", *arguments],
            env={"HOME": str(self.folder)},
            input=stdin or "",
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, f"kubectl {' '.join(arguments)}: {done.stderr}"
        return done.stdout

    # Waits

    def wait(self, obj, dotted="metadata.uid", value=None):
        """Return the object once the field has this value, or with no value given, any."""

        def reached():
            now = self.get(obj)
            found = dig(now, dotted)
            return now if (found if value is None else found == value) else None

        return wait_for(reached, f"{dotted} of {path(obj)} to be {value or 'set'}")

    def wait_condition(self, obj, kind, status="True", **waiting):
        def reached():
            conditions = self.field(obj, "status.conditions") or []
            return any((each["type"], each["status"]) == (kind, status) for each in conditions)

        wait_for(reached, f"{kind}={status} on {path(obj)}", **waiting)

    def wait_gone(self, obj):
        wait_for(lambda: self.get(obj) is None, f"{path(obj)} to go")

    # Evidence

    def etcdctl(self, *arguments):
        command = [self.bin / "etcdctl", f"--endpoints={self.etcd}", *arguments]
        return subprocess.check_output(command, text=True, env={})

    def etcd_keys(self):
        return self.etcdctl("get", "/registry/", "--prefix", "--keys-only").split()

    def stored_keys(self, namespace):
        """What etcd holds in a namespace. Events are left out: they expire by themselves."""
        return [
            key
            for key in self.etcd_keys()
            if f"/{namespace}/" in key and not key.startswith("/registry/events/")
        ]

    def is_erased(self, namespace):
        """Neither the Namespace nor anything in it is stored."""
        itself = f"/registry/namespaces/{namespace}"
        return itself not in self.etcd_keys() and not self.stored_keys(namespace)

    def our_requests(self, *names):
        """Tests share the cluster, so give the random name that this test's objects carry."""
        return audit.our_requests(self.folder / "audit.log", names)

    def our_writes(self, *names):
        """As our_requests(), without reads and dry runs. A write that was refused counts."""
        return [request for request in self.our_requests(*names) if request.is_write]

    # Kubeconfigs

    def certificate_user(self, name="admin"):
        return {
            "client-certificate-data": self.encoded(f"{name}.crt"),
            "client-key-data": self.encoded(f"{name}.key"),
        }

    def config(self, user=None, namespace=None, name="test"):
        """A kubeconfig as a dict, whose cluster, user and context are all called `name`."""
        cluster = {"server": self.server, "certificate-authority-data": self.encoded("ca.crt")}
        context = {"cluster": name, "user": name, **({"namespace": namespace} if namespace else {})}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": name,
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": name, "user": self.certificate_user() if user is None else user}],
            "contexts": [{"name": name, "context": context}],
        }

    def write_kubeconfig(self, file, user=None, namespace=None, name="test"):
        file.write_text(json.dumps(self.config(user, namespace, name)))
        file.chmod(0o600)
        return file

    def encoded(self, file):
        return base64.b64encode((self.folder / file).read_bytes()).decode()
