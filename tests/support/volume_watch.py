"""The check behind every storage test: no volume is ever handed over for destruction."""

import json
import socket
import threading

from support import objects
from support.cluster import dig
from support.waiting import wait_for


class VolumeWatch:
    """Sees every state of the volumes whose names start with `prefix`, however brief."""

    def __init__(self, cluster, prefix):
        self._cluster, self._prefix = cluster, prefix
        self._states = []
        self._excused = set()

    def excuse(self, volume):
        """The test dooms this volume itself, or asks the plugin to."""
        self._excused.add(volume["metadata"]["name"])

    def __enter__(self):
        self._connection = self._cluster.connect(timeout=None)
        # With no resourceVersion the server waits for a signal that etcd 3.4 never sends.
        self._connection.request("GET", "/api/v1/persistentvolumes?watch=1&resourceVersion=0")
        self._socket = self._connection.sock
        events = self._connection.getresponse()
        self._thread = threading.Thread(target=self._record, args=[events], daemon=True)
        self._thread.start()
        return self

    def __exit__(self, *_):
        try:
            self._catch_up()
        finally:
            # The plain socket's shutdown wakes the reader without pulling TLS from under it.
            socket.socket.shutdown(self._socket, socket.SHUT_RDWR)
            self._thread.join()
            self._connection.close()
        doomed = {name for name, phase, policy in self._states if _is_doomed(phase, policy)}
        doomed -= self._excused
        assert not doomed, f"released with policy Delete: {sorted(doomed)} in {self._states}"

    def _catch_up(self):
        """Events come in order, so once a new volume is seen, so is everything before it."""
        name = f"{self._prefix}-end-of-watch"
        self._cluster.create_deleting(objects.volume(name, name, "none.example", "Retain"))
        wait_for(lambda: any(state[0] == name for state in self._states), "the volume watch")

    def _record(self, events):
        fields = ("metadata.name", "status.phase", "spec.persistentVolumeReclaimPolicy")
        try:
            for line in events:
                if self._prefix.encode() in line:
                    volume = json.loads(line)["object"]
                    self._states.append(tuple(dig(volume, field) for field in fields))
        except Exception:  # A watch that broke early fails in _catch_up().
            return


def _is_doomed(phase, policy):
    return phase in ("Released", "Failed") and policy == "Delete"
