"""Where the user's rights end: one block that they can send to an administrator."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from kubectl_unstick.model.errors import Exit, is_denial
from kubectl_unstick.model.goals import GOAL_FLAGS
from kubectl_unstick.model.kinds import NAMESPACE, RUN
from kubectl_unstick.model.options import Commands, Options
from kubectl_unstick.model.results import Outcome, Report
from kubectl_unstick.model.text import Advice, some
from kubectl_unstick.report import answer
from kubectl_unstick.report.lines import Tone, about, marked

_MOST_TOLD = 5


def beyond_rights(outcomes: Sequence[Outcome]) -> list[Outcome]:
    return [
        each
        for each in outcomes
        if (each.plan and each.plan.needs_administrator)
        or (each.exit is Exit.ERROR and is_denial(each.text) and each.target.kind != RUN)
    ]


def commands(report: Report, outcomes: Sequence[Outcome], options: Options) -> list[str]:
    """Each shows its plan and asks. It has none of the user's files, identity or consent."""
    theirs = Commands((("context", report.context),) if report.context else ())
    kept = {*GOAL_FLAGS, "--finalizer", "--older-than"} - {"--delete-volumes"}
    flags = [word for word in options.arguments if word.partition("=")[0] in kept]
    by_scope = defaultdict(list)
    for each in beyond_rights(outcomes):
        by_scope[each.target.scope].append(each.target.words[0])
    return [theirs.unstick(*names, *scope, *flags) for scope, names in by_scope.items()]


def block(report: Report, outcomes: Sequence[Outcome], options: Options) -> list[str]:
    handed = beyond_rights(outcomes)
    if not handed:
        return []
    return [
        marked(Tone.STRONG, "Your rights end here. Send this to your cluster administrator:"),
        f"  - Cluster: {report.context or '<none>'} ({report.server})",
        f"  - Stuck: {some([each.target.described for each in handed], _MOST_TOLD)}",
        *dict.fromkeys(
            f"  - Known: {line}" for each in handed[:_MOST_TOLD] for line in _known(each)
        ),
        "  Please run this. It shows its plan, and asks before it changes anything:",
        *(Advice("    ", command) for command in commands(report, handed, options)),
    ]


def _known(outcome: Outcome) -> list[str]:
    if not outcome.plan:
        lost = "it may be Terminating: Kubernetes then deletes the RoleBindings in it"
        unseen = outcome.target.kind == NAMESPACE and "cannot get resource" in outcome.text
        return [outcome.text, *([lost] if unseen else [])]
    unprotected = [each for each in outcome.plan.chain if each.needs_flag == "--delete-volumes"]
    told = [*answer.causes(outcome.plan)[:1], *unprotected[:1]]
    return [about(str(each.ref), each.detail) for each in told]
