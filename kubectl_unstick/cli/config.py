"""Reads the config file."""

from __future__ import annotations

from kubectl_unstick.model.config import Config


def load_config(given: str | None) -> Config:
    return Config(given or "")
