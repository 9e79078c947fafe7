"""A handle on the cluster that keeps its connection. A world polls, and handshakes are costly."""

import time
from types import SimpleNamespace

from support.cluster import Cluster

# The server hangs up after 90s of silence.
_LONGEST_SILENCE = 30


class Connected(Cluster):
    """For one thread."""

    def __enter__(self):
        self._connection, self._used = super().connect(), time.monotonic()
        return self

    def __exit__(self, *_):
        self._connection.close()

    def connect(self):
        kept = self._connection
        if time.monotonic() > self._used + _LONGEST_SILENCE:
            kept.close()  # It opens again on the next request.
        self._used = time.monotonic()
        return SimpleNamespace(request=kept.request, getresponse=kept.getresponse, close=lambda: 0)
