"""Plain facts about Kubernetes' kinds. Nothing here judges or plans."""
