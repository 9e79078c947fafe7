"""Runs a command, and writes its seconds and the peak KiB of its largest process to a file.

A child's peak starts at its parent's size, so the benchmark itself cannot be that parent.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.monotonic()
    code = subprocess.call(sys.argv[2:])
    seconds = time.monotonic() - started
    with open(sys.argv[1], "w") as file:
        print(seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=file)
    sys.exit(code)
