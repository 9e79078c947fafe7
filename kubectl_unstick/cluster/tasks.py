"""Runs requests side by side."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterable
from typing import TypeVar

T = TypeVar("T")


async def side_by_side(awaitables: Iterable[Awaitable[T]]) -> list[T]:
    """The results in order. Nothing is left running when one of them fails."""
    listed = list(awaitables)
    if len(listed) < 2:
        # Most calls are such, and a task costs more than the work.
        return [await each for each in listed]
    tasks = [asyncio.ensure_future(awaitable) for awaitable in listed]
    try:
        return await asyncio.gather(*tasks)
    finally:
        for task in tasks:
            task.cancel()
