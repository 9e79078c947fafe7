"""Builds and installed copies of the plugin. A build runs in a copy, to keep the checkout clean."""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

from support import objects
from support.plugin import PROJECT

_SOURCES = (
    *("build.py", "krew-manifest.yaml", "pyproject.toml", "requirements.lock"),
    *("LICENSE", "README.md"),
)


def run(*command, **options):
    """Return what a command that must succeed printed."""
    done = subprocess.run(
        list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True, text=True, **options
    )
    assert done.returncode == 0, f"{done.args}\n{done.stdout}{done.stderr}"
    return done.stdout


def made_once(folder, make):
    """Return the folder after make(folder), which only one of several processes calls."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / ".made").open("a") as marker:
        fcntl.flock(marker, fcntl.LOCK_EX)
        if not (folder / ".made").read_text():
            make(folder)
            marker.write("yes")
    return folder


def copy_sources(folder):
    shutil.copytree(
        PROJECT / "kubectl_unstick",
        folder / "kubectl_unstick",
        ignore=shutil.ignore_patterns("__pycache__"),
        dirs_exist_ok=True,
    )
    for name in _SOURCES:
        shutil.copy(PROJECT / name, folder)
    return folder


def build(project, *arguments, python=sys.executable, **options):
    run(python, project / "build.py", *arguments, **options)
    return project


def built_project(cluster):
    """A copy of the project with its dist/. It is built once, and goes when the cluster does."""
    return made_once(cluster.folder / "project", lambda folder: build(copy_sources(folder)))


def zipapp(project):
    return Path(project, "dist", "kubectl-unstick")


def commit_all(folder):
    # The user's own settings could ask for a signature or run hooks.
    env = {"PATH": os.environ["PATH"]}
    author = ["-c", "user.name=Test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "Publish"]):
        run("git", *command, cwd=folder, env=env)


def make_stuck(cluster, *namespaces):
    for name in namespaces:
        cluster.create(objects.namespace(name))
        cluster.create(objects.held("settings", name))
        cluster.delete(objects.namespace(name))
    for name in namespaces:
        cluster.wait_condition(objects.namespace(name), "NamespaceFinalizersRemaining")


def assert_freed(cluster, namespace):
    assert cluster.get(objects.namespace(namespace)) is None
    assert cluster.stored_keys(namespace) == []
