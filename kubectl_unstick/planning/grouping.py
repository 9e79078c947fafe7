"""Groups stuck targets by root cause, each with the complete commands that free them."""

from __future__ import annotations

from collections import Counter, defaultdict

from kubectl_unstick.kube.events import quotes
from kubectl_unstick.model.actions import Action
from kubectl_unstick.model.causes import Cause
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import API_SERVICE, WEBHOOK_CONFIGURATIONS, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Group
from kubectl_unstick.model.steps import allow_flag

# Past this many names, a command says --all or -A, if that means the same objects.
_MANY_NAMES = 10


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


def by_root_cause(stuck: list[Plan], suspects: list[Ref], options: Options) -> list[Group]:
    """`suspects` are all that --all and -A would consider."""
    members: dict[tuple[Cause, str], tuple[Finding, dict[Ref, Plan]]] = {}
    # The first member that reports something speaks for its group.
    speaking: dict[tuple[Cause, str], Finding] = {}
    for plan in stuck:
        for root in roots(plan):
            detail = "" if root.cause.is_shared else root.detail
            if quotes(root.evidence):
                speaking.setdefault((root.cause, root.held_by + detail), root)
            members.setdefault((root.cause, root.held_by + detail), (root, {}))[1][plan.target] = (
                plan
            )
    counts = Counter(ref.kind for ref in suspects)
    groups = [
        Group(
            speaking.get(key, root),
            list(plans.values()),
            _commands(list(plans.values()), counts, options),
        )
        for key, (root, plans) in members.items()
    ]
    return sorted(
        groups, key=lambda group: (-len(group.plans), group.root.cause.slug, group.root.held_by)
    )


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
    fixable = [plan for plan in plans if not plan.having(State.BLOCKED)]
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
