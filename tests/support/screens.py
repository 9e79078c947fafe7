"""What a terminal's text must be like."""

import re

_COMMAND = re.compile(r" *(kubectl|helm|printf) ")


def too_wide(text, columns):
    """The lines that do not fit, although they are neither one command nor one name."""
    return [
        line
        for line in text.splitlines()
        if len(line) > columns and not _COMMAND.match(line) and len(line.split()) > 1
    ]


def commands(text):
    """Those that stand alone on their line."""
    return [line.strip() for line in text.splitlines() if _COMMAND.match(line)]


def unwrapped(text):
    return " ".join(text.split())
