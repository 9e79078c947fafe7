"""The one-file build's `__main__.py`.

It must parse on Python 3.6, to say what it needs there. It is compiled on every run, so it is
short, and imports what only a first run needs on that run alone.
"""

import gc
import os
import sys

OLDEST_PYTHON = (3, 9)
UNUSED_COPY_SECONDS = 7 * 24 * 3600


def switch_to_newer_python(archive: str) -> None:
    import shutil
    import subprocess

    for minor in range(OLDEST_PYTHON[1], 30):
        python = shutil.which(f"python3.{minor}")
        # A version manager's shim can have the name and not the Python.
        probe = ["-c", f"import sys; sys.exit(sys.version_info < {OLDEST_PYTHON})"]
        quiet = subprocess.DEVNULL
        if python and subprocess.call([python, *probe], stdin=quiet, stderr=quiet) == 0:
            os.execv(python, [python, archive, *sys.argv[1:]])
    sys.exit(
        f"error: kubectl-unstick needs Python 3.9 or later, and {sys.executable} is "
        f"{sys.version.split()[0]}; put a newer one on PATH, as python3 or python3.N"
    )


def hide_host_packages(bundled: "set[str]") -> None:
    standard_library = os.path.dirname(os.__file__)
    sys.path[:] = [
        folder for folder in sys.path if folder == standard_library or folder.endswith("dynload")
    ]
    # A .pth file or sitecustomize may have imported the host's version already.
    for module in list(sys.modules):
        if module != "__main__" and module.partition(".")[0] in bundled:
            del sys.modules[module]


def is_whole(copy: str, sizes: "dict[str, int]") -> bool:
    try:
        return all(os.stat(f"{copy}/{name}").st_size == size for name, size in sizes.items())
    except OSError:
        return False


def discard(copy: str) -> None:
    import contextlib
    import shutil

    # Renamed first, so that another run sees all of it or none.
    doomed = f"{copy}.{os.getpid()}"
    with contextlib.suppress(FileNotFoundError):
        os.rename(copy, doomed)
    shutil.rmtree(doomed, ignore_errors=True)


def unpack(archive: str, copy: str) -> None:
    import shutil
    import tempfile
    import time
    import zipfile

    cache = os.path.dirname(copy)
    # Age, not version, decides: another build may be running from its copy right now.
    for entry in os.scandir(cache):
        if entry.is_dir() and entry.stat().st_mtime < time.time() - UNUSED_COPY_SECONDS:
            discard(entry.path)
    partial = tempfile.mkdtemp(prefix="partial-", dir=cache)
    try:
        with zipfile.ZipFile(archive) as files:
            files.extractall(partial)
        os.rename(partial, copy)
    finally:
        shutil.rmtree(partial, ignore_errors=True)


def cached_copy(archive: str, digest: str, sizes: "dict[str, int]") -> str:
    """Python cannot keep bytecode for a zip file, and compiling it all costs a second a run."""
    caches = os.environ.get("XDG_CACHE_HOME", "")
    if not os.path.isabs(caches):
        caches = os.path.expanduser("~/.cache")
    if not os.path.isabs(caches):
        raise FileNotFoundError("there is no home folder")
    cache = os.path.join(caches, "kubectl-unstick")
    os.makedirs(cache, mode=0o700, exist_ok=True)
    status = os.stat(cache)
    if status.st_uid != os.geteuid() or status.st_mode & 0o022:
        raise PermissionError(f"someone else could put code in {cache}")
    copy = os.path.join(cache, digest)
    if os.path.isdir(copy):
        if is_whole(copy, sizes):
            os.utime(copy)
            return copy
        discard(copy)
    unpack(archive, copy)
    return copy


def launch(archive: str) -> None:
    if sys.version_info[:2] < OLDEST_PYTHON:
        switch_to_newer_python(archive)
    import zipimport

    digest, *lines = zipimport.zipimporter(archive).get_data("CONTENTS").decode().splitlines()
    sizes = {name: int(size) for size, name in (line.split(" ", 1) for line in lines)}
    hide_host_packages({name.partition("/")[0].removesuffix(".py") for name in sizes})
    try:
        sys.path.insert(0, cached_copy(archive, digest, sizes))
    except OSError:
        # No usable cache, or another first run got there before us.
        sys.path.insert(0, archive)
    else:
        sys.dont_write_bytecode = False
        sys.pycache_prefix = None

    # Imports make many objects, and little garbage.
    gc.set_threshold(50_000)
    from kubectl_unstick.cli.main import main

    main()


if __name__ == "__main__":
    try:
        launch(os.path.dirname(__file__))
    except KeyboardInterrupt:
        sys.exit(130)
