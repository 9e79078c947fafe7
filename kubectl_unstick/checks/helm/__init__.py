"""Helm releases, read from their records with no helm binary."""
