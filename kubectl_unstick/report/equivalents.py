"""The kubectl command that does what a step does."""

from __future__ import annotations

from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import compact, shell
from kubectl_unstick.model.writes import EXEMPTION_PREFIX, Create, Delete, Finalize, Unexempt


def equivalent(step: Step, commands: Commands) -> str:
    write, words = step.write, step.ref.words
    if step.command or write is None:
        return step.command
    if isinstance(write, Delete):
        now = ["--force", "--grace-period=0"] if write.grace == 0 else []
        return commands.kubectl("delete", *words, *now, "--wait=false")
    if isinstance(write, Create):
        manifest = shell("printf", "%s", compact(write.manifest))
        create = f"{manifest} | {commands.kubectl('create', '-f', '-')}"
        delete = commands.kubectl("delete", *words, "--wait=false")
        return f"{create} && {delete}" if write.delete_at_once else create
    if isinstance(write, Finalize):
        edit, back = f".spec.finalizers -= {compact(write.remove)}", ["--raw", step.request.path]
    elif isinstance(write, Unexempt):
        name = compact(EXEMPTION_PREFIX + write.run)
        edit, back = f"del(.webhooks[].matchConditions[]? | select(.name == {name}))", []
    else:
        return commands.kubectl("patch", *words, "--type=json", "-p", compact(step.request.body))
    read = commands.kubectl("get", *words, "-o", "json")
    return f"{read} | {shell('jq', edit)} | {commands.kubectl('replace', *back, '-f', '-')}"
