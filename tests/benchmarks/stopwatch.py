"""Runs a command, and writes to a file when it began, and what time and memory it took.

A child's peak starts at its parent's size, so the benchmark itself cannot be that parent.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    began, started = time.time(), time.monotonic()
    code = subprocess.call(sys.argv[2:])
    seconds, used = time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN)
    with open(sys.argv[1], "w") as file:
        print(began, seconds, used.ru_utime + used.ru_stime, used.ru_maxrss, file=file)
    sys.exit(code)
