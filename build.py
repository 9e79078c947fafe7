#!/usr/bin/env python3
"""Build dist/kubectl-unstick, one file for any Python from 3.9 on, and its archive for krew."""

from __future__ import annotations

import argparse
import gzip
import hashlib
import io
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path, PurePosixPath

from kubectl_unstick import __version__

ROOT = Path(__file__).resolve().parent
BUNDLE = ROOT / "kubectl_unstick" / "bundle"
LOCK = ROOT / "requirements.lock"
MANIFEST = ROOT / "krew-manifest.yaml"
DIST = ROOT / "dist"
PLACEHOLDER_URL = "https://placeholder.invalid"

# Every host takes the same wheels. PyYAML has no pure one, and works without its compiled part.
WHEEL_TAGS = "--python-version 3.9 --implementation cp --abi cp39 --platform manylinux2014_x86_64"
# kr8s imports these for features that we never call: its own session and TLS, version checks,
# whoami, object classes, exec, port-forward, the synchronous API and the kubeconfig reader.
# The first is compiled code, and the others would only slow the start.
STAND_INS = (
    *("cryptography.py", "httpx.py", "httpx_ws.py", "kr8s/_auth.py", "ssl.py"),
    *("kr8s/_constants.py", "packaging/__init__.py", "packaging/version.py"),
    *("anyio/__init__.py", "anyio/from_thread.py", "anyio/to_thread.py"),
    *("kr8s/_config.py", "kr8s/_objects.py", "kr8s/objects.py", "kr8s/asyncio/objects.py"),
    *("kr8s/_portforward.py", "kr8s/portforward.py", "kr8s/asyncio/portforward.py"),
)
UNNEEDED = re.compile(
    r"^(kr8s/tests/|kr8s/conftest\.py|_yaml/)|\.(so|pyi|typed)$"
    r"|\.dist-info/(RECORD|WHEEL|entry_points\.txt|top_level\.txt)$"
)

Files = dict[str, bytes]


def locked_wheels() -> list[Path]:
    """Downloads them once for each version of the lock, so that later builds need no network."""
    wheels = ROOT / ".wheel_cache" / hashlib.sha256(LOCK.read_bytes()).hexdigest()[:16]
    if not wheels.exists():
        wheels.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=wheels.parent) as scratch:
            # Many distributions' Python has no pip outside a virtual environment.
            subprocess.run([sys.executable, "-m", "venv", f"{scratch}/venv"], check=True)
            pip = [f"{scratch}/venv/bin/python", "-m", "pip", "--disable-pip-version-check", "-q"]
            exactly = ["--require-hashes", "--no-deps", "--only-binary=:all:", *WHEEL_TAGS.split()]
            download = ["download", *exactly, "-r", str(LOCK), "-d", f"{scratch}/wheels"]
            subprocess.run([*pip, *download], check=True)
            Path(scratch, "wheels").rename(wheels)
    return sorted(wheels.glob("*.whl"))


def dependency_files() -> Files:
    files = {}
    for path in locked_wheels():
        with zipfile.ZipFile(path) as wheel:
            for name in wheel.namelist():
                if not name.endswith("/") and not UNNEEDED.search(name):
                    files[name] = wheel.read(name)
    return {**files, **dict.fromkeys(STAND_INS, (BUNDLE / "stand_in.py").read_bytes())}


def own_files() -> Files:
    sources = {
        path.relative_to(ROOT).as_posix(): path
        for path in BUNDLE.parent.rglob("*")
        if path.suffix in (".py", ".json") and path.parent != BUNDLE
    }
    sources.update({"__main__.py": BUNDLE / "launcher.py", "LICENSE": ROOT / "LICENSE"})
    return {name: path.read_bytes() for name, path in sources.items()}


def table_of_contents(files: Files) -> bytes:
    """The launcher names its unpacked copy by the digest, and checks it against the sizes."""
    sizes = "".join(f"{len(files[name])} {name}\n" for name in sorted(files))
    digest = hashlib.sha256(sizes.encode() + b"".join(files[name] for name in sorted(files)))
    return f"{digest.hexdigest()[:20]}\n{sizes}".encode()


def zipapp(files: Files) -> bytes:
    # Before Python 3.14, a package without __init__.py is found only by its folder's entry.
    folders = {f"{parent}/" for name in files for parent in PurePosixPath(name).parents} - {"./"}
    entries = {**dict.fromkeys(folders, b""), **files, "CONTENTS": table_of_contents(files)}
    output = io.BytesIO()
    output.write(b"#!/usr/bin/env python3\n")
    with zipfile.ZipFile(output, "w") as archive:
        for name, content in sorted(entries.items()):
            entry = zipfile.ZipInfo(name, date_time=(1980, 1, 1, 0, 0, 0))
            entry.external_attr = (0o40755 if name in folders else 0o100644) << 16
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED if content else None)
    return output.getvalue()


def krew_archive(plugin: bytes) -> bytes:
    members = [
        ("LICENSE", 0o644, (ROOT / "LICENSE").read_bytes()),
        ("kubectl-unstick", 0o755, plugin),
    ]
    output = io.BytesIO()
    with (
        gzip.GzipFile(fileobj=output, mode="wb", mtime=0) as compressed,
        tarfile.open(fileobj=compressed, mode="w", format=tarfile.USTAR_FORMAT) as archive,
    ):
        for name, mode, content in members:
            entry = tarfile.TarInfo(name)
            entry.mode, entry.size = mode, len(content)
            archive.addfile(entry, io.BytesIO(content))
    return output.getvalue()


def krew_manifest(archive: Path, base_url: str) -> str:
    values = {
        "version": f"v{__version__}",
        "uri": f"{base_url}/{archive.name}",
        "sha256": f'"{hashlib.sha256(archive.read_bytes()).hexdigest()}"',
    }
    field = re.compile(rf"^( +)({'|'.join(values)}): .*", re.MULTILINE)
    template = MANIFEST.read_text(encoding="utf-8")
    return field.sub(lambda line: f"{line[1]}{line[2]}: {values[line[2]]}", template)


def write(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    print(f"wrote {path} ({len(content):,} bytes)")
    return path


def build(base_url: str | None, index: Path | None) -> None:
    plugin = zipapp({**dependency_files(), **own_files()})
    for earlier in DIST.glob("kubectl-unstick-*.tar.gz"):
        earlier.unlink()
    write(DIST / "kubectl-unstick", plugin).chmod(0o755)
    archive = write(DIST / f"kubectl-unstick-{__version__}.tar.gz", krew_archive(plugin))
    write(MANIFEST, krew_manifest(archive, PLACEHOLDER_URL).encode())
    if base_url and index:
        published = re.sub(r"\A(#.*\n)+", "", krew_manifest(archive, base_url))
        write(index / "plugins" / "unstick.yaml", published.encode())
        print(f"Serve {archive} at {base_url}/{archive.name}, and commit {index} to git.")


def web_folder(url: str) -> str:
    if not re.fullmatch(r"https?://[^\s/?#]+[^\s?#]*", url):
        raise argparse.ArgumentTypeError(f"{url!r} is not the http or https URL of a folder")
    return url.rstrip("/")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--base-url", metavar="URL", type=web_folder, help="where you will serve the archive"
    )
    parser.add_argument(
        "--index", metavar="DIR", type=Path, help="write a krew index for that URL here"
    )
    arguments = parser.parse_args()
    if bool(arguments.base_url) != bool(arguments.index):
        parser.error("--base-url and --index go together")
    try:
        build(arguments.base_url, arguments.index)
    except subprocess.CalledProcessError:
        sys.exit("error: could not download the locked packages; the reason is above")
    except OSError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    if __spec__:
        sys.exit(
            "error: build.py shadows `python -m build`; for a wheel, run `pip wheel --no-deps .`"
        )
    main()
