"""Groups stuck targets by root cause, each with the complete commands that free them."""

from __future__ import annotations

from collections import Counter, defaultdict

from kubectl_unstick.causes import leftovers
from kubectl_unstick.causes.admission.webhooks import CONFIGURATIONS
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import API_SERVICE, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Group
from kubectl_unstick.model.steps import Action, allow_flag

# Past this many names, a command says --all, if that means the same objects.
_MANY_NAMES = 10
# What is in use is the cause, rather than each of its users.
_MERE_USERS = ("claim-user", "volume-user", "helm-object", "helm-hook")
# One of these is the same cause wherever it shows, even where another step gets around it.
_OUTAGES = ("dead-", "node-", "detach-")
_SHARED = (*_OUTAGES, "controller-", "abandoned-", "live-")


def outermost(plans: list[Plan]) -> list[Plan]:
    """Without those that another plan frees on its way."""
    kept: set[Ref] = set()
    covered: set[Ref] = set()
    for plan in sorted(plans, key=lambda plan: -len(plan.chain)):
        if plan.target not in covered or plan.target.kind in (API_SERVICE, *CONFIGURATIONS):
            kept.add(plan.target)
            covered |= {finding.ref for finding in plan.chain if finding.state is not State.INFO}
            covered |= {step.ref for step in plan.steps if step.action is Action.SET_CLAIM_REF}
    return [plan for plan in plans if plan.target in kept]


def by_root_cause(stuck: list[Plan], suspects: list[Ref], options: Options) -> list[Group]:
    """`suspects` are all that --all and -A would consider."""
    members: dict[tuple[str, str], tuple[Finding, dict[Ref, Plan]]] = {}
    for plan in stuck:
        for root in _roots(plan):
            detail = "" if root.cause.startswith(_SHARED) else root.detail
            members.setdefault((root.cause, root.held_by + detail), (root, {}))[1][plan.target] = (
                plan
            )
    counts = Counter((ref.kind, scope) for ref in suspects for scope in (ref.namespace, None))
    groups = [
        Group(root, list(plans.values()), _commands(list(plans.values()), counts, options))
        for root, plans in members.values()
    ]
    return sorted(
        groups, key=lambda group: (-len(group.plans), group.root.cause, group.root.held_by)
    )


def _roots(plan: Plan) -> list[Finding]:
    def counts(finding: Finding) -> bool:
        if finding.cause in _MERE_USERS or (
            finding.cause == leftovers.CAUSE and not finding.held_by
        ):
            return any(map(counts, finding.children))
        return finding.state is not State.INFO or finding.cause.startswith(_OUTAGES)

    ends = [each for each in plan.chain if counts(each) and not any(map(counts, each.children))]
    # A controller that only waits is no cause while there is another.
    causes = [
        each
        for each in ends
        if each.state is not State.WAITING and each.cause != "namespace-controller"
    ]
    return causes or ends or list(plan.findings[:1])


def _commands(
    plans: list[Plan], counts: Counter[tuple[Kind, str | None]], options: Options
) -> list[str]:
    fixable: dict[Kind, dict[str, list[Plan]]] = defaultdict(lambda: defaultdict(list))
    for plan in plans:
        if not plan.having(State.BLOCKED):
            fixable[plan.target.kind][plan.target.namespace].append(plan)
    commands = []
    for kind, scopes in fixable.items():
        alike = [plan for here in scopes.values() for plan in here]
        if len(scopes) > _MANY_NAMES and len(alike) == counts[kind, None]:
            commands.append(_command([kind.type, "-A"], alike, options))
            continue
        for namespace, here in scopes.items():
            # Namespaces that were forced away are in no list, so --all would miss them.
            listed = all(plan.target.uid for plan in here)
            short = listed and _MANY_NAMES < len(here) == counts[kind, namespace]
            names = ["--all"] if short else [plan.target.name for plan in here]
            commands.append(_command([kind.type, *names, *here[0].target.scope], here, options))
    return commands


def _command(words: list[str], plans: list[Plan], options: Options) -> str:
    flags = sorted({flag for plan in plans for flag in plan.needed_flags})
    if options.intent.older_than is not None:
        flags.append(f"--older-than={options.intent.older_than:.0f}s")
    allow = allow_flag(risk for plan in plans for risk in plan.risks)
    return options.commands.unstick(*words, *flags, "--yes", *allow)
