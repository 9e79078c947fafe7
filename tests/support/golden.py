"""What the user sees of each state in the catalogue. tests/write-golden records it."""

import shutil
from itertools import takewhile
from pathlib import Path

from support.memory_server import Server
from support.stuck import STATES

FOLDER = Path(__file__).resolve().parents[1] / "golden"
# These have no `why`.
FOCUSED = ("finalize-namespace", "patch-finalizers", "clear-claimref")


def path(state):
    return FOLDER / f"{state}.txt"


def screens(state):
    with Server() as world:
        target = STATES[state](world)
        first = target if target.startswith(FOCUSED) else f"why {target}"
        blocks = [_text(world.command(first, columns=80))]
        dry_run = world.command(f"{target} --dry-run")
        blocks.append(_text(dry_run, " | cat"))
        if "The same with kubectl" in dry_run.stdout:
            # There is a fix, which a script may not apply without --yes.
            refusal = world.command(target)
            blocks.append(_text(_after(dry_run, refusal), " | cat"))
        if first != target and " --" not in target:
            blocks.append(_text(world.command("scan", columns=80)))
        assert not world.writes, "nobody agreed to a write"
        return "\n".join(blocks).replace(str(world.home), "~")


def _after(earlier, result):
    """Without the paragraphs at the start that the earlier screen has too."""
    paragraphs = result.stdout.split("\n\n")
    same = sum(takewhile(bool, map(str.__eq__, earlier.stdout.split("\n\n"), paragraphs)))
    rest = [f"[{same} paragraphs as above]", *paragraphs[same:]]
    return result._replace(stdout="\n\n".join(rest)) if 1 < same < len(paragraphs) else result


def _text(result, pipe=""):
    stderr = "".join(f"stderr: {each}".rstrip() + "\n" for each in result.stderr.splitlines())
    return f"$ {result.command}{pipe}\n{result.stdout}{stderr}[exit {result.code}]\n"


def rewrite():
    recorded = {state: screens(state) for state in STATES}
    shutil.rmtree(FOLDER, ignore_errors=True)
    for state, text in recorded.items():
        path(state).parent.mkdir(parents=True, exist_ok=True)
        path(state).write_text(text, encoding="utf-8")
