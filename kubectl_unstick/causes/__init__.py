"""One module for each way of being stuck. They read, and return findings with their steps."""
