"""The one-file build, on hosts that have only kubectl and a bare Python."""

import ast
import os
import re
import shutil
import sys
import zipfile

import pytest

from kubectl_unstick import __version__
from support import bundle, tools
from support.plugin import PROJECT

OLDEST, NEWEST, TOO_OLD = "3.9", "3.14", "3.6"
VERSION_LINE = f"kubectl-unstick {__version__}\n"
# Not even root can make this folder.
UNWRITABLE = "/proc/no-home"
CLASHING = ("click", "httpx", "kr8s", "yaml", "cryptography", "trio", "h2", "rich")


def python(version):
    return tools.conda_bin(f"python={version}") / f"python{version}"


@pytest.fixture
def files(project):
    with zipfile.ZipFile(bundle.zipapp(project)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def host(cluster, project, plugin_for):
    """Makes a Plugin that is a copy of the built file, where python3 is the given program."""

    def with_python(python3):
        plugin = plugin_for(cluster, command=[cluster.bin / "kubectl", "unstick"])
        shutil.copy(bundle.zipapp(project), plugin.bin)
        (plugin.bin / "kubectl").symlink_to(cluster.bin / "kubectl")
        (plugin.bin / "python3").write_text(f'#!/bin/sh\nexec "{python3}" "$@"\n')
        (plugin.bin / "python3").chmod(0o755)
        plugin.env.update(PATH=str(plugin.bin), LC_ALL="C")
        return plugin

    return with_python


def cache_of(plugin):
    return plugin.home / ".cache" / "kubectl-unstick"


def test_oldest_python_with_no_writable_home(cluster, host, name, tmp_path):
    plugin = host(python(OLDEST))
    bundle.make_stuck(cluster, name)
    homeless = {"HOME": UNWRITABLE, "XDG_STATE_HOME": None}
    plugin(f"ns {name} --yes --older-than 0s --backup-dir", tmp_path, env=homeless)
    bundle.assert_freed(cluster, name)


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_first_runs_at_once_among_clashing_packages(cluster, host, name, tmp_path, version):
    bundle.run(python(version), "-m", "venv", "--without-pip", tmp_path / "venv")
    site_packages = tmp_path / f"venv/lib/python{version}/site-packages"
    (tmp_path / "path").mkdir()
    for folder in (site_packages, tmp_path / "path"):
        for module in CLASHING:
            (folder / f"{module}.py").write_text(f"raise SystemExit('imported the host {module}')")
    (site_packages / "tabulate.py").touch()
    (site_packages / "early.pth").write_text("import tabulate\n")
    plugin = host(tmp_path / "venv/bin/python")
    plugin.env.update(PYTHONPATH=tmp_path / "path", PYTHONDONTWRITEBYTECODE="1")
    namespaces = [f"{name}-{number}" for number in range(3)]
    bundle.make_stuck(cluster, *namespaces)

    runs = [plugin.start(f"ns {each} --yes --older-than 0s") for each in namespaces]

    for run, namespace in zip(runs, namespaces):
        assert "Warning" not in run.finish().stderr
        bundle.assert_freed(cluster, namespace)
    [copy] = cache_of(plugin).iterdir()
    assert list(copy.glob("kr8s/__pycache__/*.pyc"))


def test_documented_command_installs_completion(host):
    plugin = host(python(OLDEST))
    programs = plugin.home / ".local/bin"
    programs.mkdir(parents=True)
    plugin.env["PATH"] += f":{programs}:{os.defpath}"
    [command] = re.findall(r".*__complete.*", (PROJECT / "docs/install.md").read_text())
    plugin.shell(command)
    plugin.shell("kubectl __complete unstick patch-f").mentions("patch-finalizers")


def test_old_python_says_what_it_needs(host):
    plugin = host(python(TOO_OLD))
    (plugin.bin / "python3.10").symlink_to(python(TOO_OLD))
    [line] = plugin("--version", code=1).stderr.splitlines()
    assert "needs Python 3.9" in line
    assert f"is {TOO_OLD}." in line


def test_old_python_hands_over_to_a_newer_one(host):
    plugin = host(python(TOO_OLD))
    (plugin.bin / "python3.9").symlink_to(shutil.which("false"))
    (plugin.bin / f"python{NEWEST}").symlink_to(python(NEWEST))
    assert plugin("--version").stdout == VERSION_LINE


def test_damaged_copy_is_unpacked_again(host):
    plugin = host(python(OLDEST))
    plugin("--version")
    [copy] = cache_of(plugin).iterdir()
    (copy / "click" / "core.py").write_text("")
    assert plugin("--version").stdout == VERSION_LINE
    assert (copy / "click" / "core.py").read_text()


def test_only_long_unused_copies_are_pruned(host):
    plugin = host(python(OLDEST))
    cache_of(plugin).mkdir(mode=0o700, parents=True)
    unused, recent = cache_of(plugin) / "unused", cache_of(plugin) / "recent"
    unused.mkdir()
    recent.mkdir()
    os.utime(unused, (0, 0))
    plugin("--version")
    assert recent.exists()
    assert not list(cache_of(plugin).glob("unused*"))


@pytest.mark.parametrize("flaw", ["writable by all", "owned by another"])
def test_cache_that_others_control_is_not_used(host, flaw):
    plugin = host(python(OLDEST))
    cache_of(plugin).mkdir(mode=0o700, parents=True)
    if flaw == "writable by all":
        cache_of(plugin).chmod(0o777)
    elif os.geteuid() == 0:
        os.chown(cache_of(plugin), 65534, -1)
    else:
        pytest.skip("only root can give a folder away")
    assert plugin("--version").stdout == VERSION_LINE
    assert not list(cache_of(plugin).iterdir())


def test_is_small_and_pure(project, files):
    assert bundle.zipapp(project).stat().st_size < 2_000_000
    assert [name for name, content in files.items() if b"\0" in content] == []


def test_holds_a_licence_for_each_package(files):
    pins = re.findall(r"^([\w-]+)==(\S+)", (PROJECT / "requirements.lock").read_text(), re.M)
    licensed = {
        name.partition("/")[0] for name in files if ".dist-info/" in name and "LICENSE" in name
    }
    assert licensed == {f"{name.replace('-', '_')}-{version}.dist-info" for name, version in pins}
    assert files["LICENSE"] == (PROJECT / "LICENSE").read_bytes()


def test_left_out_packages_have_no_new_use(files):
    """If this fails, check that we never reach the new use, or bundle the package."""
    left_out = {"cryptography", "x509", "httpx_ws", "jsonpath", "wsproto", "cffi", "pycparser"}
    uses = {}
    for name, source in files.items():
        if name.endswith(".py") and any(word.encode() in source for word in left_out):
            uses[name] = set(scopes_that_use(left_out, ast.parse(source), "top level"))
    assert {name: scopes for name, scopes in uses.items() if scopes} == {
        "kr8s/_api.py": {"import", "async_whoami", "open_websocket"},
    }
    assert not [name for name, text in files.items() if re.search(rb"(from|import) box\b", text)]


def scopes_that_use(modules, node, scope):
    if isinstance(node, (ast.Import, ast.ImportFrom)):
        if modules & set(re.findall(r"\w+", ast.unparse(node))):
            yield "import"
    elif isinstance(node, ast.Name) and node.id in modules:
        yield scope
    if isinstance(node, (ast.FunctionDef, ast.AsyncFunctionDef)):
        scope = node.name
    for child in ast.iter_child_nodes(node):
        yield from scopes_that_use(modules, child, scope)


def test_stand_in_raises_when_used(project):
    use = "import kr8s; kr8s.objects.Pod({})"
    attempt = f"try: {use}\nexcept RuntimeError as error: print(error)"
    said = bundle.run(python(OLDEST), "-c", attempt, env={"PYTHONPATH": bundle.zipapp(project)})
    assert "left out of kubectl-unstick" in said


@pytest.mark.parametrize("version", [OLDEST, NEWEST])
def test_another_python_builds_the_same_bytes(project, tmp_path, version):
    again = shutil.copytree(project, tmp_path / "again", copy_function=shutil.copyfile)
    shutil.rmtree(again / "dist")
    bundle.build(again, python=python(version), umask=0o077, env={"TZ": "UTC-9", "LC_ALL": "C"})
    # The manifest holds the checksum of the archive, which holds the built file.
    assert (again / "krew-manifest.yaml").read_text() == (
        project / "krew-manifest.yaml"
    ).read_text()
    assert bundle.zipapp(again).read_bytes() == bundle.zipapp(project).read_bytes()


@pytest.mark.parametrize(
    ("line", "code", "words"),
    [
        ("-m build", 1, "pip wheel"),
        ("build.py --index index", 2, "go together"),
        ("build.py --index index --base-url example.com/krew", 2, "http or https"),
    ],
)
def test_build_refuses_misuse(cluster, plugin_for, line, code, words):
    builder = plugin_for(cluster, command=[sys.executable])
    bundle.copy_sources(builder.home)
    builder(line, code=code).mentions(words)
    assert not (builder.home / "dist").exists()
