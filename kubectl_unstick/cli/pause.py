"""`--pause`, for a program such as k9s that clears the screen as soon as we exit."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable

from kubectl_unstick.cli.console import STDERR, STDIN, Console


def then_pause(work: Callable[[], int], console: Console) -> int:
    """The work is done in a child. At Ctrl-C k9s kills its parent, and it must still clean up."""
    child = os.fork()
    if not child:
        return work()
    # The terminal sends Ctrl-C to both of us.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda number, _: os.kill(child, number))
    code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)
    if not 0 <= code < 128:
        return code if code > 0 else 128 - code
    console.write(STDERR, "\nPress Enter to go back: ")
    os.read(STDIN, 1024)
    # The result has been read. k9s would report any other code as a failure, in a dialog.
    return 0
