"""`scan`: everything that is stuck, grouped by root cause, with GETs only."""

from __future__ import annotations

from collections import defaultdict

from kubectl_unstick.causes import apiservices, guided, leftovers
from kubectl_unstick.causes.admission.webhooks import CONFIGURATIONS
from kubectl_unstick.causes.case import Mode, Past
from kubectl_unstick.causes.survey import survey
from kubectl_unstick.cluster.view import each
from kubectl_unstick.model.errors import CannotTellError, Exit, NotFoundError, UnstickError
from kubectl_unstick.model.findings import Finding, Plan, State
from kubectl_unstick.model.kinds import API_SERVICE, METRICS_GROUPS, Kind
from kubectl_unstick.model.objects import Ref
from kubectl_unstick.model.options import Options
from kubectl_unstick.model.results import Group, Outcome
from kubectl_unstick.model.steps import Action, risk_names
from kubectl_unstick.model.text import some
from kubectl_unstick.run.session import Session

# Past this many names, a command says --all, if that means the same objects.
_MANY_NAMES = 10
_AT_A_TIME = 500
# What is in use is the cause, rather than each of its users.
_MERE_USERS = ("claim-user", "volume-user", "helm-object", "helm-hook")


async def scan(session: Session) -> None:
    view, report = session.cluster.view(), session.report
    session.frontend.progress("listing every kind")
    refs = await survey(view, session.options.namespace)
    session.frontend.progress(f"looking into {len(refs)} objects")

    async def diagnose(ref: Ref) -> Plan | None:
        try:
            return await session.plan(guided.plan, view, ref, Mode.READ, Past())
        except NotFoundError:
            return None
        except UnstickError as error:
            view.note_unread(str(ref), ref.namespace, str(error))
            return None

    plans: list[Plan] = []
    for start in range(0, len(refs), _AT_A_TIME):
        plans += filter(None, await each(map(diagnose, refs[start : start + _AT_A_TIME])))
    report.note(
        f"{plan.target}: {plan.result or plan.findings[0].detail}" for plan in plans if plan.resting
    )
    suspects = _outermost([plan for plan in plans if not (plan.result or plan.resting)])
    stuck = [plan for plan in suspects if plan.due <= view.now]
    report.too_young, report.unread = len(suspects) - len(stuck), view.unread
    report.add(plan.without_steps() for plan in stuck)
    report.outcomes = [Outcome(plan.target, Exit.STUCK, "stuck", plan) for plan in stuck]
    report.groups = _groups(
        stuck, suspects=[plan.target for plan in plans], options=session.options
    )
    gaps = sorted(name for name in view.unread if name.partition("/")[0] not in METRICS_GROUPS)
    if gaps and not stuck:
        raise CannotTellError(f"found nothing stuck, but could not read {some(gaps)}")


def _outermost(plans: list[Plan]) -> list[Plan]:
    """Without those that another plan frees on its way."""
    kept, covered = set(), set()
    for plan in sorted(plans, key=lambda plan: -len(plan.chain)):
        if plan.target not in covered or plan.target.kind in (API_SERVICE, *CONFIGURATIONS):
            kept.add(plan.target)
            covered |= {finding.ref for finding in plan.chain if finding.state is not State.INFO}
            covered |= {step.ref for step in plan.steps if step.action is Action.SET_CLAIM_REF}
    return [plan for plan in plans if plan.target in kept]


def _roots(plan: Plan) -> list[Finding]:
    def counts(finding: Finding) -> bool:
        if finding.cause in _MERE_USERS or (
            finding.cause == leftovers.CAUSE and not finding.held_by
        ):
            return any(map(counts, finding.children))
        return finding.state is not State.INFO or finding.cause == apiservices.CAUSE

    ends = [each for each in plan.chain if counts(each) and not any(map(counts, each.children))]
    # A controller that only waits is no cause while there is another.
    causes = [
        each
        for each in ends
        if each.state is not State.WAITING and each.cause != "namespace-controller"
    ]
    return causes or ends or list(plan.findings[:1])


def _groups(stuck: list[Plan], suspects: list[Ref], options: Options) -> list[Group]:
    members: dict[tuple[str, str], tuple[Finding, dict[Ref, Plan]]] = {}
    for plan in stuck:
        for root in _roots(plan):
            shared = root.cause.startswith(("controller-", "dead-", "node-", "abandoned-", "live-"))
            key = (root.cause, root.held_by if shared else f"{root.held_by} {root.detail}")
            members.setdefault(key, (root, {}))[1][plan.target] = plan
    groups = [
        Group(root, list(plans.values()), _commands(list(plans.values()), suspects, options))
        for root, plans in members.values()
    ]
    return sorted(
        groups, key=lambda group: (-len(group.plans), group.root.cause, group.root.held_by)
    )


def _commands(plans: list[Plan], suspects: list[Ref], options: Options) -> list[str]:
    fixable: dict[Kind, list[Plan]] = defaultdict(list)
    for plan in plans:
        if not plan.having(State.BLOCKED):
            fixable[plan.target.kind].append(plan)
    commands = []
    for kind, alike in fixable.items():
        scopes: dict[str, list[Plan]] = defaultdict(list)
        for plan in alike:
            scopes[plan.target.namespace].append(plan)
        rivals = [ref for ref in suspects if ref.kind == kind]
        if len(scopes) > _MANY_NAMES and len(rivals) == len(alike):
            commands.append(_command([kind.type, "-A"], alike, options))
            continue
        for namespace, here in scopes.items():
            all_here = len(here) == sum(ref.namespace == namespace for ref in rivals)
            # Namespaces that were forced away are in no list, so --all would miss them.
            short = len(here) > _MANY_NAMES and all_here and all(plan.target.uid for plan in here)
            names = ["--all"] if short else [plan.target.name for plan in here]
            commands.append(_command([kind.type, *names, *here[0].target.scope], here, options))
    return commands


def _command(words: list[str], plans: list[Plan], options: Options) -> str:
    risks = risk_names(risk for plan in plans for risk in plan.risks)
    flags = sorted({flag for plan in plans for flag in plan.needed_flags})
    age = options.intent.older_than
    flags += [] if age is None else [f"--older-than={age:f}".rstrip("0").rstrip(".") + "s"]
    return options.commands.unstick(
        *words, *flags, "--yes", *(["--allow", ",".join(risks)] if risks else [])
    )
