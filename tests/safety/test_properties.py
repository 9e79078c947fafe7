"""What must hold for every input, tried on many that a fixed seed chooses."""

import asyncio
import base64
import gzip
import json
import random
import re
import subprocess
from types import SimpleNamespace

import pytest

from kubectl_unstick.checks.helm import records
from kubectl_unstick.cluster.discovery import ApiResources
from kubectl_unstick.model import kinds
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.objects import Object, Ref
from kubectl_unstick.model.options import Consent
from kubectl_unstick.model.results import Report, Status
from kubectl_unstick.model.steps import Action, Risk, Step
from kubectl_unstick.model.times import parse_duration
from kubectl_unstick.run.consent import refusal
from kubectl_unstick.run.stages import apply_round
from kubectl_unstick.run.target import Target
from kubectl_unstick.run.writer import Result
from support import objects, states
from support.objects import held

RELEASING = [
    Action.EXEMPT,
    Action.WAKE,
    Action.SET_CLAIM_REF,
    Action.UNBLOCK_OWNER,
    Action.SCALE_DOWN,
    Action.DELETE,
    Action.TAINT,
    Action.REOPEN,
    Action.REMOVE_FINALIZERS,
    Action.FINALIZE,
]


@pytest.fixture
def dice():
    return random.Random(8)


def subset(dice, items, chance=0.5):
    return [item for item in items if dice.random() < chance]


def random_step(dice, actions, risks=()):
    """There are few objects, so that findings and targets often share a step."""
    ref = Ref(kinds.VOLUME, "", dice.choice("abc"))
    return Step(dice.choice(actions), ref, "", risks=frozenset(risks))


def plan_of(dice, steps):
    """A plan with these steps scattered over a tree of findings."""
    ref, findings = Ref(kinds.NAMESPACE, "", "target"), []
    for step in dice.sample(steps, len(steps)):
        children = [findings.pop() for _ in range(dice.randint(0, len(findings)))]
        findings.append(
            Finding(ref, Cause.UNKNOWN, State.FIXABLE, "", "", children=children, steps=[step])
        )
    return Plan(ref, findings)


def test_plan_goes_ahead_exactly_when_every_risk_is_allowed(dice):
    for _ in range(2000):
        steps = [
            random_step(dice, RELEASING[:3], subset(dice, Risk, 0.1))
            for _ in range(dice.randint(1, 6))
        ]
        consent = Consent(yes=dice.random() < 0.8, allowed=frozenset(subset(dice, Risk, 0.7)))
        missing = {risk.value for step in steps for risk in step.risks - consent.allowed}

        said = refusal(plan_of(dice, steps), consent, will_ask=False)

        assert bool(said) == bool(missing or not consent.yes)
        assert set(re.split("[ ,]", said)) & {risk.value for risk in Risk} == missing


def test_nothing_can_release_a_volume_until_retain_has_been_applied(dice):
    client = SimpleNamespace(now=lambda: 0)
    session = SimpleNamespace(report=Report(), cluster=SimpleNamespace(client=client))
    outcomes = [Status.APPLIED] * 6 + [Status.STALE, Status.FAILED, Status.UNKNOWN]
    applied, released = set(), []

    async def play_round():
        def steps():
            retains = [random_step(dice, [Action.RETAIN]) for _ in range(dice.randint(0, 2))]
            return retains + [random_step(dice, RELEASING) for _ in range(4)]

        plans = [plan_of(dice, steps()) for _ in range(dice.randint(1, 3))]

        async def apply(stage):
            for step in (step for step in stage if step.action is not Action.RETAIN):
                needed = (each for plan in plans if step in plan.steps for each in plan.steps)
                assert {each for each in needed if each.action is Action.RETAIN} <= applied
                released.append(step)
            results = {step: Result(dice.choice(outcomes)) for step in stage}
            applied.update(step for step in stage if results[step].status is Status.APPLIED)
            return results

        applied.clear()
        targets = [Target(plan.target, plan) for plan in plans]
        await apply_round(session, SimpleNamespace(apply=apply), targets)

    for _ in range(500):
        asyncio.run(play_round())
    assert released


def test_allow_never_changes_a_plan_and_only_allowed_plans_run(cluster, plugin, storage, ns, dice):
    storage.bound()
    storage.pod()
    cluster.delete(objects.claim("data", ns, ns))
    cluster.create_deleting(held("plain", ns))
    cluster.create_deleting(held("machine", ns, finalizers=["karpenter.sh/termination"]))
    states.add_node(cluster, ns, ready=False)
    cluster.create_deleting(objects.pod("stranded", ns, node=ns))
    needs = {"plain": set(), "machine": {"leak"}, "data": {"in-use"}, "stranded": {"node-down"}}
    line = f"cm/plain cm/machine pvc/data pod/stranded -n {ns} -o json"
    risks = [risk.value for risk in Risk]

    def run(flags, allowed):
        allow = f"--allow {','.join(allowed)}" if allowed else ""
        document = plugin.now(f"{line} {flags} {allow}", code=(0, 4)).json
        passed = {each["object"]["name"] for each in document["results"] if not each["exitCode"]}
        assert passed == {name for name, needed in needs.items() if needed <= set(allowed)}
        return document["steps"]

    plan = run("--dry-run", risks)
    for _ in range(2):
        assert run("--dry-run", subset(dice, risks)) == plan
    assert not cluster.our_writes(ns)

    run("--yes", [risk for risk in risks if risk not in ("in-use", "node-down")])
    assert {each.name for each in cluster.our_writes(ns)} == {"plain", "machine"}


def random_json(dice, depth=0):
    text = "".join(dice.choices('a"\\\n\0<&é\u2028😀', k=dice.randint(0, 6)))
    if depth < 4 and dice.random() < 0.5:
        items = [random_json(dice, depth + 1) for _ in range(dice.randint(0, 4))]
        return dice.choice([items, {f"{text}{key}": item for key, item in enumerate(items)}])
    return dice.choice([text, None, True, dice.getrandbits(70), dice.uniform(-1e30, 1e30), 1e-7])


def test_helm_records_round_trip(dice):
    for _ in range(500):
        payload = {"info": {"status": "pending-upgrade"}, "config": random_json(dice)}
        kind = dice.choice([kinds.SECRET, kinds.CONFIG_MAP])
        # Helm's own spelling: UTF-8, compressed unless the record is very old.
        data = json.dumps(payload, ensure_ascii=False).encode()
        data = base64.b64encode(dice.choice([data, gzip.compress(data)]))
        stored = (base64.b64encode(data) if kind == kinds.SECRET else data).decode()
        record = {"metadata": {"name": "record", "uid": "1"}, "data": {"release": stored}}

        decoded = records.decode(Object(kind, record))
        written = base64.b64decode(records.encode(decoded, for_secret=kind == kinds.SECRET))

        written = base64.b64decode(written) if kind == kinds.SECRET else written
        assert json.loads(gzip.decompress(written)) == payload


def test_durations_add_up(dice):
    units = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
    numbers = ["0", "7", "007", "90", "1.5", ".25", "3."]
    for _ in range(1000):
        terms = [
            (dice.choice(numbers), dice.choice(list(units))) for _ in range(dice.randint(1, 4))
        ]

        parsed = parse_duration("".join(number + unit for number, unit in terms))

        assert parsed == pytest.approx(sum(float(number) * units[unit] for number, unit in terms))


def test_durations_are_those_that_kubectl_takes(cluster, dice):
    parts = ["1", "0", "1.5", ".", "e3", "_", "s", "ms", "h", "1s", "2m", "9" * 12 + "h"]
    texts = {"".join(dice.choices(parts, k=dice.randint(1, 3))) for _ in range(12)}
    for text in sorted({*texts, "0", "30", "+1s", "1h30m", "inf", ""}):
        command = [cluster.bin / "kubectl", "wait", f"--timeout={text}", "--help"]
        taken = subprocess.run(command, capture_output=True, env={}).returncode == 0

        assert (parse_duration(text) is not None) == taken, text


def test_types_resolve_as_in_kubectl(cluster, dice, tmp_path):
    served, spellings = ApiResources(), []
    groups = cluster.request("GET", "/apis")["groups"]
    # Other tests add and remove groups of their own.
    built_in = (each for each in groups if kinds.Kind(each["name"], "", "", "").built_in)
    versions = {
        "": "v1",
        **{each["name"]: each["preferredVersion"]["version"] for each in built_in},
    }
    for group, version in versions.items():
        path = f"/apis/{group}/{version}" if group else "/api/v1"
        resources = cluster.request("GET", path)["resources"]
        served.add(group, version, resources)
        for each in resources:
            if "get" in each["verbs"] and "/" not in each["name"]:
                names = [each["name"], each["singularName"], each["kind"]]
                names += [each["name"].upper(), *each.get("shortNames", [])]
                suffixes = ["", f".{group}", f".{version}.{group}"] if group else [""]
                spellings += [name + suffix for name in names for suffix in suffixes]
    typed = dice.sample(sorted(set(spellings)), 120)
    targets = [f"{each}/probe-{index}" for index, each in enumerate(typed)]

    log = subprocess.run(
        [cluster.bin / "kubectl", "get", *targets, "--ignore-not-found", "-v=6"],
        env={"HOME": tmp_path, "KUBECONFIG": cluster.kubeconfig},
        capture_output=True,
        text=True,
    ).stderr

    for index, each in enumerate(typed):
        assert f'{served.resolve(each).path("default", f"probe-{index}")}"' in log, each
