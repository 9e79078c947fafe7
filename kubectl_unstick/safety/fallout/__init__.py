"""What a plan sets off: everything that Kubernetes will delete because of its steps."""
