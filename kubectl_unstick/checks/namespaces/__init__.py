"""Terminating namespaces, and what a forced one left behind."""
