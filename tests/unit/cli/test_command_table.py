"""A row names its function as text, so no linter sees a typing mistake in it."""

import inspect

import pytest

from kubectl_unstick.cli.commands import ANY_TYPE, SUBCOMMANDS

ROWS = {**SUBCOMMANDS, "TYPE": ANY_TYPE}


@pytest.mark.parametrize("name", ROWS)
def test_row_loads_a_function_that_takes_what_it_will_be_given(name):
    row = ROWS[name]
    given = ("options", "console") if row.standalone else ("session",)

    inspect.signature(row.load()).bind(*given)
