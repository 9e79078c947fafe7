"""A node that is not Ready, and a drain that does not end."""
