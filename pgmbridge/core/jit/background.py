"""Compiling kernels in another process, while this one goes on interpreting them.

The other process takes a batch of jobs on its standard input, fills the cache, and ends. It finishes its batch even if
this one ends first, so that the next run finds the kernels.
"""

from __future__ import annotations

import atexit
import os
import pickle
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Any

from pgmbridge.core.jit.kernels import Kernel, compiler

Job = tuple[Kernel, tuple[Any, ...]]
"""A kernel and the Numba types of its arguments."""


class Queue:
    """Jobs that wait, that the one running process has, and that have had their turn."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._waiting: list[Job] = []
        self._running: list[Job] = []
        self._finished: set[Job] = set()
        self._process: subprocess.Popen[bytes] | None = None

    def add(self, job: Job) -> None:
        """Queue a job unless it is known, and start the next batch if none is running."""
        with self._lock:
            if self._process is not None and self._process.poll() is not None:
                self._finished.update(self._running)
                self._running = []
                self._process = None
            if job not in self._waiting and job not in self._running and job not in self._finished:
                self._waiting.append(job)
            if self._process is None and self._waiting:
                self._start()

    def is_finished(self, job: Job) -> bool:
        """Whether the process that had this job has ended, for good or ill."""
        return job in self._finished

    def hand_over(self) -> None:
        """Start the jobs that still wait, since this process is ending."""
        if self._waiting:
            self._start()

    def _start(self) -> None:
        batch, self._waiting = self._waiting, []
        try:
            self._process = _worker(pickle.dumps(batch))
            self._running = batch
        except (OSError, pickle.PicklingError):  # as where processes cannot be started
            self._finished.update(batch)


def _worker(batch: bytes) -> subprocess.Popen[bytes]:
    """Start the same Python on the same modules, with nothing added from the working folder."""
    if not os.path.basename(sys.executable or "").lower().startswith("python"):
        raise OSError("Python is embedded in another program, which must not be started again.")
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"from {__name__} import work; work()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    )
    assert process.stdin is not None
    with suppress(BrokenPipeError), process.stdin as pipe:
        pipe.write(batch)
    return process


def work() -> None:
    """What the other process does."""
    for kernel, signature in pickle.loads(sys.stdin.buffer.read()):
        compiler().compile_signature(kernel, signature)


queue = Queue()
atexit.register(queue.hand_over)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: Queue.__init__(queue))
