"""The one question."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from contextlib import suppress

from kubectl_unstick.cli.console import STDERR, STDIN, Console
from kubectl_unstick.model.findings import Plan
from kubectl_unstick.model.steps import NEED_TYPED_NAME
from kubectl_unstick.model.text import visible


async def confirm(console: Console, plans: Sequence[Plan]) -> bool:
    names = [plan.target.name for plan in plans if plan.risks & NEED_TYPED_NAME]
    if names:
        answer = await _read(console, f"To go ahead, type {visible(' '.join(names))}: ")
        return answer.split() == " ".join(names).split()
    return (await _read(console, "Go ahead? [y/N] ")).strip().lower() in ("y", "yes")


async def _read(console: Console, prompt: str) -> str:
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
