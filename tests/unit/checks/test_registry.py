"""A row names its function as text, so no linter sees a typing mistake in it."""

import inspect

import pytest

from kubectl_unstick.checks.registry import CHECKS, load


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.function)
def test_row_loads_a_function_of_a_context_and_an_object(check):
    assert inspect.iscoroutinefunction(load(check.function))
    inspect.signature(load(check.function)).bind("context", "object")
