"""The plugin as its users meet it: a process, with a home of its own."""

import fcntl
import functools
import json
import os
import pty
import re
import select
import shlex
import signal
import struct
import subprocess
import termios
from pathlib import Path
from typing import NamedTuple

PROJECT = Path(__file__).resolve().parents[2]
NOW = "--older-than 0s"
TIMEOUT = 150
_CRASHES = ("Traceback (most recent call last)", "a bug in the plugin", "cannot make sense of")


class Result(NamedTuple):
    command: str
    code: int
    stdout: str
    stderr: str

    def __repr__(self):
        return f"$ {self.command}\n{self.stdout}--- stderr\n{self.stderr}--- exit {self.code}"

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    def found(self, kind):
        """The names of the objects of this kind that the JSON findings are about."""
        about = [finding["object"] for finding in self.json["findings"]]
        return {each["name"] for each in about if each["kind"] == kind}

    def expect(self, code):
        """`code` is one exit code, a tuple of them, or None for any."""
        __tracebackhide__ = True
        if code is not None and self.code not in (code if isinstance(code, tuple) else (code,)):
            raise AssertionError(f"expected exit {code}\n{self!r}")
        if any(sign in self.output for sign in _CRASHES):
            raise AssertionError(f"the plugin crashed\n{self!r}")
        return self

    def mentions(self, *words):
        __tracebackhide__ = True
        missing = [word for word in words if word not in self.output]
        if missing:
            raise AssertionError(f"the output lacks {missing}\n{self!r}")
        return self

    def offered(self, flag):
        """The first `kubectl unstick` command in the output that has this flag."""
        __tracebackhide__ = True
        for command in re.findall(r"kubectl unstick [^`\n]*", self.output):
            if flag in command:
                return command.strip()
        raise AssertionError(f"no command with {flag} is offered\n{self!r}")


class Running:
    """A run that nobody waits for yet. Its output goes to files, so it can be read meanwhile."""

    def __init__(self, command, folder, **options):
        self._command = shlex.join(command)
        self._stdout, self._stderr = folder / "stdout", folder / "stderr"
        with self._stdout.open("w") as stdout, self._stderr.open("w") as stderr:
            streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
            self.process = subprocess.Popen(
                command, start_new_session=True, **{**streams, **options}
            )

    @property
    def stdout(self):
        return self._stdout.read_text()

    @property
    def stderr(self):
        return self._stderr.read_text()

    def finish(self, code=0):
        __tracebackhide__ = True
        try:
            self.process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self.kill()
        result = Result(self._command, self.process.returncode, self.stdout, self.stderr)
        print(repr(result))  # pytest shows it when a later assertion fails.
        return result.expect(code)

    def kill(self):
        self.process.kill()
        self.process.wait()


class OnTerminal(Running):
    """A run whose stdin, stdout and stderr are one terminal, read back as `stdout`."""

    def __init__(self, command, folder, columns, **options):
        self._terminal, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
        self._screen, self._answered = "", 0
        super().__init__(command, folder, stdin=theirs, stdout=theirs, stderr=theirs, **options)
        os.close(theirs)

    @property
    def stdout(self):
        """As it is left on the screen: without colour, and without what was erased."""
        return re.sub(r".*\r\x1b\[K|\x1b\[\d+m", "", self.raw)

    @property
    def raw(self):
        return self._screen.replace("\r\n", "\n")

    def wait_for_prompt(self):
        """A prompt is an unfinished line that ends in `? `, `: ` or `] `."""
        while not re.search(r"[?:\]] $", self._screen[self._answered :]):
            assert self._read(), f"nothing was asked:\n{self.stdout}"
        return self

    def answer(self, text, end="\n"):
        self.wait_for_prompt()
        self._answered = len(self._screen)
        os.write(self._terminal, f"{text}{end}".encode())
        return self

    def interrupt(self):
        """Ctrl-C, at a prompt."""
        self.answer("", end="")
        os.killpg(self.process.pid, signal.SIGINT)
        return self

    def finish(self, code=0):
        __tracebackhide__ = True
        while self._read():
            pass
        os.close(self._terminal)
        return super().finish(code)

    def _read(self):
        if not select.select([self._terminal], [], [], TIMEOUT)[0]:
            return False
        try:
            data = os.read(self._terminal, 65536)
        except OSError:  # How Linux says that the other side has closed.
            return False
        self._screen += data.decode()
        return bool(data)


class Plugin:
    """Call it with a command line: `plugin("ns demo --yes", code=0)`.

    Further positional arguments are passed as they are. In `env`, None removes a variable.
    """

    def __init__(self, cluster, folder, command):
        self.command = [str(word) for word in command]
        self.folder = Path(folder)
        self.home, self.state, self.tmp, self.bin = (
            self.folder / name for name in ("home", "state", "tmp", "bin")
        )
        for each in (self.home, self.state, self.tmp, self.bin):
            each.mkdir(parents=True)
        launcher = self.bin / "kubectl-unstick"
        launcher.write_text(f'#!/bin/sh\nexec {shlex.join(self.command)} "$@"\n')
        launcher.chmod(0o755)
        self.env = {
            "PATH": os.pathsep.join([str(cluster.bin), str(self.bin), os.defpath]),
            "KUBECONFIG": str(cluster.kubeconfig),
            "HOME": str(self.home),
            "XDG_STATE_HOME": str(self.state),
            "TMPDIR": str(self.tmp),
        }
        self._runs = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for run in self._runs:
            run.kill()

    def __call__(self, line, *more, code=0, env=None):
        __tracebackhide__ = True
        return self.start(line, *more, env=env).finish(code)

    def now(self, line, *more, code=0, env=None):
        """As a call, but what the test has only just deleted counts as stuck."""
        __tracebackhide__ = True
        return self(f"{line} {NOW}", *more, code=code, env=env)

    def start(self, line, *more, env=None):
        return self._launch(Running, [*self.command, *shlex.split(line), *more], env)

    def on_terminal(self, line, *more, env=None, columns=80):
        kind = functools.partial(OnTerminal, columns=columns)
        return self._launch(kind, [*self.command, *shlex.split(line), *more], env)

    def shell(self, line, code=0, env=None):
        """Run a line as a user would paste it. `kubectl unstick` is this plugin."""
        __tracebackhide__ = True
        return self.start_shell(line, env).finish(code)

    def start_shell(self, line, env=None):
        return self._launch(Running, ["/bin/sh", "-c", line], env)

    def saved_text(self):
        """Everything under the default backup folder, as one string."""
        return "\n".join(file.read_text() for file in self.state.rglob("*") if file.is_file())

    def _launch(self, kind, command, env):
        folder = self.folder / f"run-{len(self._runs)}"
        folder.mkdir()
        merged = {**self.env, **(env or {})}
        variables = {key: str(value) for key, value in merged.items() if value is not None}
        self._runs.append(kind(list(map(str, command)), folder, env=variables, cwd=self.home))
        return self._runs[-1]
