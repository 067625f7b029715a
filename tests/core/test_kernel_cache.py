"""The cache of compiled kernels never runs old code and never stops a run. Each case is a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import pgmbridge as pb

CALLER = """
from pgmbridge.core.jit import kernel
from pgmbridge import _callee
from pgmbridge._callee import Pair, scaled

@kernel
def outer(pair):
    return scaled(pair.first) + _callee.OFFSET
"""
CALLEE = """
from typing import NamedTuple
from pgmbridge.core.jit import inline_kernel

SCALE = 2.0
OFFSET = 1.0

class Pair(NamedTuple):
    first: float
    second: float

@inline_kernel
def scaled(x):
    return SCALE * x
"""
CALL = """
import pgmbridge as pb
from pgmbridge._caller import Pair, outer
pb.settings.interpret = False
print(outer(Pair(first=10.0, second=100.0)))
"""
LOOP = """
import sys, time
from pgmbridge._caller import Pair, outer
from pgmbridge.core.jit.kernels import ledger
assert outer(Pair(10.0, 100.0)) == 21 and "numba" not in sys.modules
ledger.patience = 0.0
for _ in range(12_000):
    assert outer(Pair(10.0, 100.0)) == 21
    if outer.dispatcher.signatures:
        break
    time.sleep(0.01)
print(len(outer.dispatcher.signatures))
"""


class Installed:
    """A copy of the package with two more modules, in which one kernel calls another."""

    def __init__(self, folder):
        self.package = shutil.copytree(Path(pb.__file__).parent, folder / "pgmbridge", ignore=self._unneeded)
        self.cache = folder / "cache"
        (self.package / "_caller.py").write_text(CALLER)
        (self.package / "_callee.py").write_text(CALLEE)

    @staticmethod
    def _unneeded(folder, names):
        return [name for name in names if Path(folder).name == "pgmbridge" and name != "core" and "." not in name]

    def run(self, program=CALL):
        """What the program prints, and whether it waited for the compiler."""
        environment = os.environ | {"NUMBA_CACHE_DIR": str(self.cache), "PYTHONPATH": str(self.package.parent)}
        command = [sys.executable, "-B", "-c", program]
        done = subprocess.run(command, cwd=self.package.parent, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return float(done.stdout), "compiling" in done.stderr


@pytest.fixture
def installed(tmp_path):
    return Installed(tmp_path)


def test_a_change_to_anything_that_a_kernel_reaches_takes_effect(installed):
    assert installed.run() == (21, True)
    assert installed.run() == (21, False)
    source = CALLEE
    for old, new, expected in [
        ("SCALE * x", "SCALE + x", 13),
        ("SCALE = 2.0", "SCALE = 3.0", 14),
        ("OFFSET = 1.0", "OFFSET = 5.0", 18),
        ("first: float\n    second: float", "second: float\n    first: float", 18),
    ]:
        source = source.replace(old, new)
        (installed.package / "_callee.py").write_text(source)
        assert installed.run() == (expected, True)


def test_an_empty_or_damaged_file_is_rebuilt(installed):
    installed.run()
    empty, damaged = (installed.cache / "kernels").iterdir()
    empty.write_bytes(b"")
    damaged.write_bytes(damaged.read_bytes()[:-100] + bytes(100))
    assert installed.run() == (21, True)
    assert installed.run() == (21, False)


def test_a_cheap_loop_has_its_kernel_compiled_in_the_background(installed):
    assert installed.run(LOOP) == (1, False)
    assert installed.run() == (21, False)


def test_a_cache_that_cannot_be_written_is_done_without(installed):
    installed.cache.write_text("a file where the folder should be")
    assert installed.run(LOOP) == (1, True)
