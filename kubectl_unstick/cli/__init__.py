"""Commands, flags, prompts and exit codes. kr8s is imported only once a command runs."""
