"""We take the durations that kubectl takes, and no others."""

import subprocess

from kubectl_unstick.model.times import parse_duration


def test_durations_are_those_that_kubectl_takes(cluster, dice):
    parts = ["1", "0", "1.5", ".", "e3", "_", "s", "ms", "h", "1s", "2m", "9" * 12 + "h"]
    texts = {"".join(dice.choices(parts, k=dice.randint(1, 3))) for _ in range(12)}
    for text in sorted({*texts, "0", "30", "+1s", "1h30m", "inf", ""}):
        command = [cluster.bin / "kubectl", "wait", f"--timeout={text}", "--help"]
        taken = subprocess.run(command, capture_output=True, env={}).returncode == 0

        assert (parse_duration(text) is not None) == taken, text
