"""How long a new process takes, with the kernels cached and with none."""

import os
import subprocess
import sys
import tempfile

import psutil

from tests.benchmarks.harness import duration, once, table, typical

QUERY = ["-m", "pgmbridge", "query", "asia", "lung", "--given", "xray=yes"]
COMPARE = ["-m", "pgmbridge", "compare", "asia", "--given", "xray=yes"]


def run(arguments, **environment):
    subprocess.run([sys.executable, *arguments], env=os.environ | environment, capture_output=True, check=True)


def settle(cache):
    """Wait for the processes that are still filling this cache in the background."""
    others = psutil.process_iter(["environ"])
    psutil.wait_procs([other for other in others if (other.info["environ"] or {}).get("NUMBA_CACHE_DIR") == cache])


def main():
    row = table("Start-up", "Command", "Kernels cached", "Very first run")
    for title, arguments in {
        "import numpy, pandas": ["-c", "import numpy, pandas"],
        "import pgmbridge": ["-c", "import pgmbridge"],
        "pgmbridge --help": ["-m", "pgmbridge", "--help"],
        "pgmbridge query asia lung --given xray=yes": QUERY,
        "pgmbridge compare asia --given xray=yes": COMPARE,
        "import pgmpy.inference": ["-c", "import pgmpy.inference"],
    }.items():
        with tempfile.TemporaryDirectory() as cache:
            first, _ = once(run, arguments, NUMBA_CACHE_DIR=cache)
            settle(cache)
            run(arguments, NUMBA_CACHE_DIR=cache)
            settle(cache)
            later = typical(lambda words: run(words, NUMBA_CACHE_DIR=cache), [arguments] * 5)
        row(f"`{title}`", duration(later), duration(first) if arguments in (QUERY, COMPARE) else "")


if __name__ == "__main__":
    main()
