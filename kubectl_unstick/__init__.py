"""A kubectl plugin that frees stuck objects. Its modules are private; the command is the API."""

__version__ = "0.3.0"
