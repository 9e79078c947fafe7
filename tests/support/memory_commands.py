"""Runs the plugin in this process, from arguments to output and exit code, on a Server.

It replaces only kubectl (the kubeconfig and the proxy) and the socket.
"""

import asyncio
import gc
import itertools
import json
import os
import re
import shlex
import signal
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from kubectl_unstick.cli import main
from kubectl_unstick.cluster import kubeconfig
from kubectl_unstick.cluster.errors import NO_REPLY, ApiError
from kubectl_unstick.cluster.proxy import Proxy
from kubectl_unstick.cluster.transport import ProxyConnection, Reply
from support.plugin import Result

# A script returns this for a reply that never comes.
SILENCE = object()

_KUBECONFIG = {
    "current-context": "prod",
    "contexts": [{"name": "prod", "context": {"cluster": "prod", "user": "me"}}],
    "clusters": [{"name": "prod", "cluster": {"server": "https://127.0.0.1:6443"}}],
    "users": [{"name": "me", "user": {}}],
}


@contextmanager
def home():
    with tempfile.TemporaryDirectory(prefix="home-") as folder:
        yield Path(folder)


def run(server, line, columns, answers):
    """On a terminal, `stdout` is what is left on the screen, and `stderr` is empty.

    Each of `answers` is typed at a question. One that is a function is called then, for its text.
    """
    columns = columns or (80 if answers else 0)
    with ExitStack() as stack:
        stdout = stack.enter_context(tempfile.TemporaryFile())
        stderr = stdout if columns else stack.enter_context(tempfile.TemporaryFile())
        stdin, keyboard = (stack.enter_context(open(*end)) for end in zip(os.pipe(), ("rb", "wb")))
        with ExitStack() as running:
            for stand_in in (
                *_cluster(server),
                *_terminal(columns, keyboard, list(answers)),
                patch.dict(os.environ, HOME=str(server.home), TERM="xterm", clear=True),
                patch("os.fsync", lambda _: None),
                # The end of a run's id.
                patch("os.urandom", _counted(server)),
                _process(stdin, stdout, stderr),
            ):
                running.enter_context(stand_in)
            code = main.run(shlex.split(line))
        out, err = _read(stdout), "" if columns else _read(stderr)
    if columns:
        out = re.sub(r".*\r\x1b\[K|\x1b\[[\d;]+m", "", out)
    return Result(f"kubectl unstick {line}", int(code), out, err)


def _counted(server):
    numbers = itertools.count(len(list(server.home.rglob("journal.jsonl"))))
    return lambda size: next(numbers).to_bytes(size, "big")


def _read(file):
    file.seek(0)
    return file.read().decode()


def _cluster(server):
    async def exchange(_, method, url, headers, content, largest):
        await asyncio.sleep(0)
        try:
            reply = server.serve(method, url, json.loads(content) if content else None)
        except ApiError as error:
            if error.code == NO_REPLY:
                raise
            said = json.dumps({**error.status, "message": error.message}) if error.status else ""
            return Reply(error.code, {}, (said or error.message).encode())
        if reply is SILENCE:
            await asyncio.Event().wait()
        if isinstance(reply, bytes):
            return Reply(200, {}, reply)
        if "PartialObjectMetadata" in headers["Accept"] and "items" in reply:
            reply = {"items": [{"metadata": obj["metadata"]} for obj in reply["items"]]}
        return Reply(200, {}, json.dumps(reply).encode())

    def start(proxy, endpoint, **_):
        proxy.endpoint, proxy.socket = endpoint, "memory"

    def connect(connection, socket):
        connection.socket = socket

    def nothing(_):
        return None

    quiet = ("is_starting", "wait_until_serving", "is_logging_in", "revive", "close")
    idle = dict.fromkeys(quiet, nothing)
    return (
        patch.multiple(kubeconfig, read=lambda _: _KUBECONFIG, find_kubectl=lambda: "kubectl"),
        patch.multiple(Proxy, __init__=start, **idle),
        patch.multiple(ProxyConnection, __init__=connect, exchange=exchange, close=nothing),
    )


def _terminal(columns, keyboard, answers):
    if not columns:
        return ()
    add_reader = asyncio.SelectorEventLoop.add_reader

    def type_answer(loop, stream, *callback):
        if answers:
            answer = answers.pop(0)
            typed = (answer() if callable(answer) else answer).encode()
            os.write(2, typed)
            os.write(keyboard.fileno(), typed + b"\n")
        else:
            keyboard.close()
        add_reader(loop, stream, *callback)

    return (
        patch("os.isatty", lambda stream: stream <= 2),
        patch("os.get_terminal_size", lambda _=1: os.terminal_size((columns, 24))),
        patch.object(asyncio.SelectorEventLoop, "add_reader", type_answer),
    )


@contextmanager
def _process(*streams):
    """Lends the standard streams, and puts back what the plugin changes for the whole process."""
    handlers = {
        each: signal.getsignal(each) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    }
    threshold = gc.get_threshold()
    sys.stdout.flush()
    saved = [os.dup(number) for number in range(3)]
    for number, stream in enumerate(streams):
        os.dup2(stream.fileno(), number)
    try:
        with patch("gc.freeze", lambda: None):
            yield
    finally:
        for number, copy in enumerate(saved):
            os.dup2(copy, number)
            os.close(copy)
        for number, handler in handlers.items():
            signal.signal(number, handler)
        gc.set_threshold(*threshold)
        gc.enable()
