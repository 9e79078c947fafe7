"""A private `kubectl proxy`, so that kubectl alone decides on cluster, user and login.

It outlives Ctrl-C and a dropped terminal, because clean-up needs it, and dies with us even on
SIGKILL. It stays in our process group, where a login plugin can prompt.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import subprocess
import tempfile
import threading
import time
from typing import IO

from kubectl_unstick.cluster.kubeconfig import Endpoint
from kubectl_unstick.model.errors import UnstickError
from kubectl_unstick.model.text import excerpt

_IGNORING_SIGNALS = ("/bin/sh", "-c", 'trap "" INT HUP; exec "$@"', "sh")
# Its stdin is a pipe that only we hold, so the second read returns when we end, however we end.
# With a second argument, the proxy may have a login plugin as its child.
_WATCHDOG = """
read -r proxy; read -r _
[ -z "$proxy" ] || [ -z "$2" ] || { kill -STOP "$proxy"; pkill -KILL -P "$proxy"; }
[ -z "$proxy" ] || kill -KILL "$proxy"
rm -rf "$1"
"""
# kubectl's own log repeats what the replies tell us. Anything else comes from a login plugin.
_LOG_LINE = re.compile(rb"^(?:[EFIW]\d{4} \d\d:|\d{4}/\d\d/\d\d \d\d:|[Ee]rror: ).*\n?", re.M)
# A kuberc can change the default of any flag that we do not give. kubectl listens on no port beside
# a socket, but refuses any other number. An empty value leaves the choice to the kubeconfig.
_FLAGS = (
    *("--port=8001", "--api-prefix=/", "--www=", "--accept-hosts=^localhost$"),
    *("--accept-paths=^.*", "--reject-paths=^$", "--reject-methods=^$"),
    *("--kubeconfig=", "--server=", "--cluster=", "--user=", "--as=", "--token="),
)
# A socket's whole path must fit in about 100 bytes.
_LONGEST_FOLDER = 70


def _tools_env() -> dict[str, str]:
    return {"PATH": os.environ.get("PATH", "") + os.pathsep + os.defpath}


class Proxy:
    def __init__(self, endpoint: Endpoint, *, may_prompt: bool) -> None:
        self.endpoint = endpoint
        self._may_prompt = may_prompt
        self._logging_in, self._looked_at = False, 0.0
        self._start()

    def _start(self) -> None:
        fits = len(os.fsencode(tempfile.gettempdir())) <= _LONGEST_FOLDER
        folder = tempfile.mkdtemp(prefix="unstick-", dir=None if fits else "/tmp")
        self.socket = os.path.join(folder, "s")
        self._watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "sh", folder, "plugin" * bool(self.endpoint.login_plugin)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=_tools_env(),
            start_new_session=True,
            bufsize=0,
        )
        flags = [f"--unix-socket={self.socket}", *_FLAGS, *self.endpoint.flags]
        if self.endpoint.has_path:
            flags.append("--append-server-path")
        self._process = subprocess.Popen(
            [*_IGNORING_SIGNALS, self.endpoint.kubectl, "proxy", *flags],
            stdin=None if self._may_prompt else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=not self._may_prompt,
            bufsize=0,
        )
        assert self._watchdog.stdin
        self._watchdog.stdin.write(b"%d\n" % self._process.pid)
        self._last_words = b""
        self._listener = threading.Thread(
            target=self._pass_on_prompts, args=(self._process.stderr,), daemon=True
        )
        self._listener.start()

    def _pass_on_prompts(self, stderr: IO[bytes]) -> None:
        while chunk := stderr.read(65536):
            self._last_words = chunk
            if self._may_prompt:
                with contextlib.suppress(OSError):
                    os.write(2, _LOG_LINE.sub(b"", chunk))

    def is_starting(self) -> bool:
        return not select.select([self._process.stdout], [], [], 0)[0]

    def wait_until_serving(self) -> None:
        """Blocks. kubectl prints one line once it listens."""
        assert self._process.stdout
        while chunk := self._process.stdout.read(4096):
            if b"Starting to serve" in chunk:
                return
            # kubectl asks here for a user name when the context has no credentials.
            if b"Please enter" in chunk:
                raise UnstickError(
                    "the kubeconfig has no credentials for this cluster; log in first"
                )
        self._listener.join(timeout=2)
        said = excerpt(self._last_words.decode(errors="replace")).removeprefix("error: ")
        raise UnstickError(f"kubectl proxy did not start: {said}")

    def is_logging_in(self) -> bool:
        """A login plugin is the only child that kubectl starts. Without pgrep, assume one runs."""
        if self.endpoint.login_plugin and time.monotonic() > self._looked_at + 0.5:
            look = ["/bin/sh", "-c", f"pgrep -P {self._process.pid}"]
            found = subprocess.run(look, env=_tools_env(), capture_output=True, check=False)
            self._logging_in, self._looked_at = found.returncode != 1, time.monotonic()
        return self._logging_in

    def revive(self) -> None:
        """SIGTERM to the process group ends the proxy, and clean-up still needs one."""
        if self._process.poll() is not None:
            self.close()
            self._start()
            self.wait_until_serving()

    def close(self) -> None:
        assert self._watchdog.stdin
        self._watchdog.stdin.close()
        self._watchdog.wait()
        self._process.kill()
        self._process.wait()
