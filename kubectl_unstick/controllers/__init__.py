"""Whose a finalizer is, and whether that controller still exists."""
