"""Small random worlds on a real control plane, a command in each, and an oracle that judges it."""
