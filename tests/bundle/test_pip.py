"""Installs by Python's package tools. They take the newest dependencies allowed, not the lock's."""

import os
import shutil
import sys

import pytest

from kubectl_unstick import __version__
from support import bundle


def new_venv(folder):
    bundle.run(sys.executable, "-m", "venv", folder / "venv")
    return folder / "venv/bin"


def with_wheel(project, folder):
    programs = new_venv(folder)
    bundle.run(programs / "pip", "wheel", "--no-deps", project, "-w", folder)
    wheel = folder / f"kubectl_unstick-{__version__}-py3-none-any.whl"
    bundle.run(programs / "pip", "install", "--no-compile", wheel)
    return programs


def with_pip_from_git(project, folder):
    if not shutil.which("git"):
        pytest.skip("left out pip install git+file://: it needs git on PATH")
    bundle.commit_all(project)
    programs = new_venv(folder)
    bundle.run(programs / "pip", "install", "--no-compile", f"git+{project.as_uri()}")
    return programs


def with_pipx(project, folder):
    places = {f"PIPX_{kind}": folder / kind for kind in ("HOME", "BIN_DIR", "MAN_DIR")}
    pipx = [sys.executable, "-m", "pipx", "install", "--pip-args=--no-compile"]
    bundle.run(*pipx, project, env={**os.environ, **places})
    return folder / "BIN_DIR"


def with_uv(project, folder):
    places = {f"UV_TOOL_{kind}": folder / kind for kind in ("DIR", "BIN_DIR")}
    uv = [sys.executable, "-m", "uv", "tool", "install", "--python", sys.executable]
    bundle.run(*uv, project, env={**os.environ, **places})
    return folder / "BIN_DIR"


@pytest.mark.parametrize("install", [with_wheel, with_pip_from_git, with_pipx, with_uv])
def test_installed_plugin_works_without_its_source(cluster, plugin_for, name, tmp_path, install):
    project = bundle.copy_sources(tmp_path / "project")
    programs = install(project, tmp_path)
    shutil.rmtree(project)
    plugin = plugin_for(cluster, command=[cluster.bin / "kubectl", "unstick"])
    plugin.env.update(PATH=f"{programs}:{cluster.bin}:{os.defpath}")

    assert plugin("--version").stdout == f"kubectl-unstick {__version__}\n"
    plugin.shell("kubectl __complete unstick patch-f").mentions("patch-finalizers")
    bundle.make_stuck(cluster, name)
    plugin(f"ns {name} --yes --older-than 0s")
    bundle.assert_freed(cluster, name)
