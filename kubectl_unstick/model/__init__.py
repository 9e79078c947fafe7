"""Plain values that every layer shares. Nothing here talks to a cluster or a terminal."""
