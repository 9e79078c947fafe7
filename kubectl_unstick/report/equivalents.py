"""The kubectl command that does what a step does."""

from __future__ import annotations

from kubectl_unstick.model.actions import Kubectl
from kubectl_unstick.model.options import Commands
from kubectl_unstick.model.steps import Step
from kubectl_unstick.model.text import compact, shell
from kubectl_unstick.model.writes import EXEMPTION_PREFIX, Create, Delete, Finalize, Unexempt


def equivalent(step: Step, commands: Commands) -> str:
    spell = _SPELLINGS.get(step.action.kubectl)
    return step.command or (spell(step, commands) if spell and step.write else "")


def _patch(step: Step, commands: Commands) -> str:
    return commands.kubectl(
        "patch", *step.ref.words, "--type=json", "-p", compact(step.request.body)
    )


def _delete(step: Step, commands: Commands) -> str:
    now = isinstance(step.write, Delete) and step.write.grace == 0
    flags = ["--force", "--grace-period=0"] if now else []
    return commands.kubectl("delete", *step.ref.words, *flags, "--wait=false")


def _create(step: Step, commands: Commands) -> str:
    assert isinstance(step.write, Create)
    manifest = shell("printf", "%s", compact(step.write.manifest))
    create = f"{manifest} | {commands.kubectl('create', '-f', '-')}"
    return f"{create} && {_delete(step, commands)}" if step.write.delete_at_once else create


def _evict(step: Step, commands: Commands) -> str:
    eviction = shell("printf", "%s", compact(step.request.body))
    return f"{eviction} | {commands.kubectl('create', '--raw', step.request.path, '-f', '-')}"


def _finalize(step: Step, commands: Commands) -> str:
    assert isinstance(step.write, Finalize)
    edit = f".spec.finalizers -= {compact(step.write.remove)}"
    return _replace(step, commands, edit, "--raw", step.request.path)


def _unexempt(step: Step, commands: Commands) -> str:
    assert isinstance(step.write, Unexempt)
    name = compact(EXEMPTION_PREFIX + step.write.run)
    return _replace(
        step, commands, f"del(.webhooks[].matchConditions[]? | select(.name == {name}))"
    )


def _replace(step: Step, commands: Commands, edit: str, *flags: str) -> str:
    read = commands.kubectl("get", *step.ref.words, "-o", "json")
    return f"{read} | {shell('jq', edit)} | {commands.kubectl('replace', *flags, '-f', '-')}"


_SPELLINGS = {
    Kubectl.PATCH: _patch,
    Kubectl.DELETE: _delete,
    Kubectl.CREATE: _create,
    Kubectl.EVICT: _evict,
    Kubectl.FINALIZE: _finalize,
    Kubectl.UNEXEMPT: _unexempt,
}
