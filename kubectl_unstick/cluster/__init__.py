"""The connection to the cluster. The only package that imports kr8s."""
