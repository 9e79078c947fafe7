"""The one question."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from kubectl_unstick.cli.console import STDERR, STDIN, Console
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.steps import NEED_TYPED_NAME
from kubectl_unstick.report.lines import wrap


async def confirm(console: Console, plans: Sequence[Plan]) -> bool:
    names = [plan.target.name for plan in plans if plan.risks & NEED_TYPED_NAME]
    if names:
        *above, last = wrap(
            f"To go ahead, type {' '.join(names)}:", console.style(STDERR).width - 1
        )
        console.print(STDERR, above)
        answer = await read_line(console, f"{last} ")
        return answer.split() == " ".join(names).split()
    return (await read_line(console, "Go ahead? [y/N] ")).strip().lower() in ("y", "yes")


async def read_line(console: Console, prompt: str) -> str:
    """Through the event loop, so that a signal can still end the run."""
    console.write(STDERR, prompt)
    loop, typed = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(STDIN, typed.set)
    line = b""
    try:
        await typed.wait()
        with suppress(OSError):
            line = os.read(STDIN, 65536)
    finally:
        loop.remove_reader(STDIN)
        console.write(STDERR, "\n" if line.endswith(b"\n") else "\n\n")
    return os.fsdecode(line)
