"""What the plugin sent, according to the API server."""

import json
from typing import NamedTuple

_AGENT = '"userAgent":"kubectl-unstick/'


class Request(NamedTuple):
    verb: str
    resource: str  # With its subresource, if any: "namespaces/finalize".
    name: str
    uri: str
    user: str
    body: object

    @property
    def is_write(self):
        if self.verb in ("get", "list", "watch") or self.resource.endswith("reviews"):
            return False
        if self.verb.startswith("delete") and self.body:
            # The server ignores the URI's options when a DELETE has a body.
            return not self.body.get("dryRun")
        return "dryRun=All" not in self.uri


def our_requests(log, names, offset=0):
    """The plugin's requests that mention any of the names, oldest first. No names means all."""
    with open(log) as lines:
        lines.seek(offset)
        return [
            _parse(json.loads(line))
            for line in lines
            if _AGENT in line
            and line.startswith('{"kind":"Event"')
            and line.endswith("\n")
            and (not names or any(name in line for name in names))
        ]


def _parse(event):
    target = event.get("objectRef", {})
    return Request(
        verb=event["verb"],
        resource="/".join(filter(None, [target.get("resource"), target.get("subresource")])),
        name=target.get("name", ""),
        uri=event["requestURI"],
        user=event.get("impersonatedUser", event["user"]).get("username", ""),
        body=event.get("requestObject"),
    )
