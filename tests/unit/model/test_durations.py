"""Durations, in Go's spelling."""

import pytest

from kubectl_unstick.model.times import parse_duration


def test_durations_add_up(dice):
    units = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
    numbers = ["0", "7", "007", "90", "1.5", ".25", "3."]
    for _ in range(1000):
        terms = [
            (dice.choice(numbers), dice.choice(list(units))) for _ in range(dice.randint(1, 4))
        ]

        parsed = parse_duration("".join(number + unit for number, unit in terms))

        assert parsed == pytest.approx(sum(float(number) * units[unit] for number, unit in terms))
