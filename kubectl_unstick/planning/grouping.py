"""Groups stuck targets by root cause, each with the complete commands that free them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator

from kubectl_unstick.kube.events import quotes
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State, walk
from kubectl_unstick.model.kinds import API_SERVICE, POD, WEBHOOK_CONFIGURATIONS, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Group
from kubectl_unstick.model.steps import allow_flag

# Past this many names, a command says --all or -A, if that means the same objects.
_MANY_NAMES = 10
# A cause that holds so many does more harm than an old deletion.
_MANY_HELD = 3
# Below one of these is what should have created it.
_MISSING = (Cause.REFERENCE_MISSING, Cause.CLAIM_MISSING)
# Their details, such as "it does not exist", do not say which object is meant.
_OF_ONE_OBJECT = (Cause.PAUSED, Cause.REFERENCE_MISSING, Cause.REFERENCE_CYCLE)


def outermost(plans: list[Plan]) -> list[Plan]:
    """Without those that another plan frees on its way."""
    kept: set[Ref] = set()
    covered: set[Ref] = set()
    for plan in sorted(plans, key=lambda plan: -len(plan.chain)):
        if plan.target not in covered or plan.target.kind in (API_SERVICE, *WEBHOOK_CONFIGURATIONS):
            kept.add(plan.target)
            covered |= {finding.ref for finding in plan.chain if finding.state is not State.INFO}
            covered |= {step.ref for step in plan.steps if step.action is Action.SET_CLAIM_REF}
    return [plan for plan in plans if plan.target in kept]


def by_root_cause(
    stuck: list[Plan], suspects: list[Ref], down: list[Plan], options: Options
) -> list[Group]:
    """The most harmful first.

    `suspects` are all that --all and -A would consider, and `down` the workloads with no Ready pod.
    """
    members: dict[Hashable, tuple[Finding, dict[Ref, Plan]]] = {}
    # The first member that reports something speaks for its group.
    speaking: dict[Hashable, Finding] = {}
    for plan in stuck:
        for key, root in (each for top in roots(plan) for each in _keyed(top, top.ref)):
            if quotes(root.evidence):
                speaking.setdefault((root.cause, key), root)
            members.setdefault((root.cause, key), (root, {}))[1][plan.target] = plan
    keeps_down: dict[Hashable, dict[Ref, None]] = defaultdict(dict)
    for plan in down:
        for key, root in (each for top in roots(plan) for each in _keyed(top, top.ref)):
            keeps_down[root.cause, key][plan.target] = None
    counts = Counter(ref.kind for ref in suspects)
    groups = [
        Group(
            speaking.get(key, root),
            list(plans.values()),
            _commands(list(plans.values()), counts, options),
            tuple(keeps_down[key]),
        )
        for key, (root, plans) in members.items()
    ]
    return sorted(groups, key=_harm)


def _harm(group: Group) -> tuple[int, bool, bool, int, str, str]:
    cause, held = group.root.cause, len(group.plans)
    blocks_many = cause.is_outage or cause is Cause.NODE_NOT_READY
    only_deletions = held < _MANY_HELD and all(plan.goal == "gone" for plan in group.plans)
    return -len(group.down), not blocks_many, only_deletions, -held, cause.slug, group.root.held_by


def _keyed(root: Finding, above: Ref) -> Iterator[tuple[Hashable, Finding]]:
    """The deepest causes, each with what makes it the same as another of its sort."""
    below = [each for each in root.children if each.state is not State.INFO]
    if below and (root.cause.is_ailment or root.cause in _MISSING):
        # A branch that only waits is no cause while there is another.
        firm = [top for top in below if any(it.state is State.BLOCKED for _, it in walk([top]))]
        for each in firm or below:
            yield from _keyed(each, root.ref)
    elif root.cause.is_shared or root.cause is Cause.NODE_NOT_READY:
        yield root.held_by, root
    elif root.cause.is_ailment or root.cause in _OF_ONE_OBJECT:
        # The pods of one workload crash for one reason. Those of two have only the word in common.
        yield (above if root.ref.kind == POD else root.ref).by_name, root
    else:
        yield root.held_by + root.detail, root


def roots(plan: Plan) -> list[Finding]:
    def counts(finding: Finding) -> bool:
        if finding.cause.is_user or (finding.cause is Cause.LEFTOVERS and not finding.held_by):
            return any(map(counts, finding.children))
        return finding.state is not State.INFO or finding.cause.is_outage

    ends = [each for each in plan.chain if counts(each) and not any(map(counts, each.children))]
    # A controller that only waits is no cause while there is another.
    causes = [
        each
        for each in ends
        if each.state is not State.WAITING and each.cause is not Cause.NAMESPACE_CONTROLLER
    ]
    return causes or ends or list(plan.findings[:1])


def _commands(plans: list[Plan], suspects: Counter[Kind], options: Options) -> list[str]:
    fixable = [plan for plan in plans if plan.is_on_offer]
    whole = _whole_kinds(fixable, suspects, options.namespace)
    commands = []
    if whole:
        selected = [plan for plan in fixable if plan.target.kind in whole]
        commands.append(_command(_selecting(whole, options.namespace), selected, options))
    by_namespace: dict[str, list[Plan]] = defaultdict(list)
    for plan in fixable:
        if plan.target.kind not in whole:
            by_namespace[plan.target.namespace].append(plan)
    for here in by_namespace.values():
        names = [plan.target.words[0] for plan in here]
        commands.append(_command([*names, *here[0].target.scope], here, options))
    return commands


def _whole_kinds(plans: list[Plan], suspects: Counter[Kind], namespace: str) -> set[Kind]:
    """The kinds for which a selection means just these targets."""
    if len(plans) <= _MANY_NAMES:
        return set()
    # Namespaces that were forced away are in no list, so --all would miss them.
    listed = Counter(plan.target.kind for plan in plans if plan.target.uid)
    # With -n, other namespaces' volumes were not looked at.
    looked_at = (kind for kind in listed if kind.namespaced or not namespace)
    return {kind for kind in looked_at if listed[kind] == suspects[kind]}


def _selecting(kinds: set[Kind], namespace: str) -> list[str]:
    types = ",".join(sorted(kind.type for kind in kinds))
    if namespace:
        return [types, "--all", "-n", namespace]
    return [types, "-A" if any(kind.namespaced for kind in kinds) else "--all"]


def _command(words: list[str], plans: list[Plan], options: Options) -> str:
    flags = sorted({flag for plan in plans for flag in plan.needed_flags})
    if options.intent.older_than is not None:
        flags.append(f"--older-than={options.intent.older_than:.0f}s")
    allow = allow_flag(risk for plan in plans for risk in plan.risks)
    return options.commands.unstick(*words, *flags, "--yes", *allow)
