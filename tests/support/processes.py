"""Child processes that cannot outlive the tests."""

import socket
import subprocess

# The shell waits on a pipe that only we hold, so it notices even our SIGKILL.
_TETHER = '"$@" </dev/null & child=$!; read -r _; kill -9 $child 2>/dev/null; wait'


class Tethered:
    """A program that runs until kill(), or until this process ends."""

    def __init__(self, command, log, **options):
        with open(log, "ab") as output:
            self._shell = subprocess.Popen(
                ["/bin/sh", "-c", _TETHER, "sh", *map(str, command)],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                start_new_session=True,
                **options,
            )

    def kill(self):
        self._shell.stdin.close()
        self._shell.wait()


def free_ports(count):
    sockets = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in sockets]
    for each in sockets:
        each.close()
    return ports
