import pytest

from kubectl_unstick.cli.commands import ANY_TYPE, SUBCOMMANDS
from kubectl_unstick.cli.help import help_text

ROWS = {**SUBCOMMANDS, "": ANY_TYPE}


@pytest.mark.parametrize("name", ROWS)
def test_fits_80_columns_with_the_examples_first(name):
    lines = help_text(f"kubectl unstick {name}", ROWS[name]).splitlines()

    assert [line for line in lines if len(line) > 80 and "  kubectl unstick" not in line] == []
    assert lines.index("Examples:") < 6


def test_own_flags_come_before_the_common_ones():
    text = help_text("kubectl unstick helm", SUBCOMMANDS["helm"])

    assert text.index("\n  --uninstall") < text.index("\n  -l, --selector")
    assert text.index("\n  -l, --selector") < text.index("\n  -y, --yes")
