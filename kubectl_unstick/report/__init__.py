"""Findings, plans and results as tables or JSON. Builds text, and prints none."""
