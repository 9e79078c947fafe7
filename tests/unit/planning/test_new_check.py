"""One row in the registry is enough for every command to find an object, whatever its kind."""

from dataclasses import replace

import pytest

from kubectl_unstick.checks import registry
from kubectl_unstick.model import kinds
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, State
from kubectl_unstick.model.steps import step_on
from kubectl_unstick.model.writes import Change, Edit
from kubectl_unstick.planning.survey import suspects_of
from support.memory import causes
from support.objects import manifest

OVEN = kinds.Kind("toys.example", "v1", "Oven", "ovens")
JAMMED = {"jammed": "yes"}


async def jammed(context, obj):
    return [Finding(obj.ref, Cause.UNKNOWN, State.BLOCKED, "", "it is jammed")]


def use(monkeypatch, explain, load=registry.load):
    monkeypatch.setattr(registry, "load", lambda name: explain if name == "toy" else load(name))


@pytest.fixture(autouse=True)
def row(monkeypatch, request):
    of = (kinds.SERVICE, kinds.STORAGE_CLASS, kinds.NAMESPACE, OVEN)
    check = registry.Check(of, lambda obj: "jammed" in obj.labels, "toy")
    use(monkeypatch, jammed)
    monkeypatch.setattr(registry, "CHECKS", (*registry.CHECKS, check))
    for name in ("checks_of", "inspected_kinds"):
        request.addfinalizer(getattr(registry, name).cache_clear)
        getattr(registry, name).cache_clear()


@pytest.mark.parametrize(
    ("obj", "in_shop"),
    [
        (manifest("Service", "web", "shop", labels=JAMMED), True),
        (manifest("Namespace", "shop", labels=JAMMED), True),
        (manifest("Oven", "big", "shop", apiVersion="toys.example/v1", labels=JAMMED), True),
        (manifest("StorageClass", "fast", labels=JAMMED), False),
    ],
)
def test_why_scan_and_all_find_it(world, obj, in_shop):
    ref = world.ref(world.add(obj))

    selected = world.run(lambda context: suspects_of(context.view, ref.kind, "", ""))

    assert [each.by_name for each in selected] == [ref]
    assert causes(world.plan(ref)) == ["unknown"]
    assert world.scan() == [ref.name]
    assert world.scan("shop") == ([ref.name] if in_shop else [])


@pytest.mark.parametrize("served", [[], ["v1beta1"]])
def test_scan_asks_for_a_custom_kind_only_at_the_version_that_is_served(world, served):
    for version in served:
        world.add(manifest("Oven", "big", "shop", apiVersion=f"toys.example/{version}"))

    world.scan()

    assert {url.split("/")[3] for _, url in world.requests if "/ovens" in url} == set(served)


def test_its_fix_outranks_its_children_and_words_the_result(world, monkeypatch):
    async def explain(context, obj):
        write = Edit((Change.of(obj, ("metadata", "labels", "jammed"), None),))
        below = Finding(obj.ref, Cause.UNEXPLAINED, State.BLOCKED, "", "it has no fix of its own")
        finding = Finding(obj.ref, Cause.UNKNOWN, State.FIXABLE, "", "jammed", goal="unjammed")
        step = step_on(obj, Action.RELABEL, "unjam it", write)
        return [replace(finding, children=[below], steps=[step])]

    use(monkeypatch, explain)
    oven = manifest("Oven", "big", "shop", apiVersion="toys.example/v1", labels=JAMMED)
    world.add(oven, conditions=[{"type": "Ready", "status": "True"}])

    assert "freed: unjammed" in world.command("oven big -n shop --yes", 0).stdout
    assert not world.get(oven)["metadata"]["labels"]
