"""Turns a target into a plan, for each command."""
