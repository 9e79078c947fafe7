"""Objects of any kind that say they are not ready, and the walk to the cause."""
