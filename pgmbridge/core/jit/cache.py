"""Compiled kernels on disk, in files that are named after everything that went into them.

Numba's own cache watches only the file that defines a kernel, so after an upgrade it keeps running the old code of
whatever that kernel calls. Here other source means another file name. The cache only saves time: a file that cannot be
read is compiled again, and one that cannot be written is done without.
"""

from __future__ import annotations

import functools
import hashlib
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import resources
from pathlib import Path
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

from pgmbridge.core.files import atomic_write
from pgmbridge.core.jit.fingerprint import fingerprint

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def folder() -> Path:
    """Where kernels are kept: under `NUMBA_CACHE_DIR` if that is set, and otherwise in the user's cache folder."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("pgmbridge"), "kernels")


class KernelCache(caching.NullCache):
    """The cache of one kernel, with a file for each signature. Numba's dispatcher calls the two methods."""

    def __init__(self, kernel: Any, on_miss: Callable[[], None]) -> None:
        self._kernel = kernel
        self._on_miss = on_miss
        self._paths: dict[Any, Path] = {}

    def load_overload(self, signature: Any, context: Any) -> Any:
        """The compiled kernel. If there is no whole file for it, None after a call of `on_miss`."""
        content = b""
        with suppress(OSError):
            content = self._path(signature, context.codegen()).read_bytes()
        checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(payload).digest():
            self._on_miss()
            return None
        rtsys.initialize(context)  # all that machine code needs of Numba, and far quicker than readying its compiler
        return compiler.CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Keep a compiled kernel, unless it holds addresses that mean nothing to another process."""
        if compiled.library.has_dynamic_globals:
            return
        path = self._path(signature, compiled.codegen)
        payload = serialize.dumps(compiled._reduce())
        with suppress(OSError):
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(hashlib.sha256(payload).digest() + payload)

    def _path(self, signature: Any, codegen: Any) -> Path:
        if signature not in self._paths:
            source = (fingerprint(self._kernel), _machinery())
            tools = (sys.version, np.__version__, numba.__version__, llvmlite.__version__)
            target = (numba.config.BOUNDSCHECK, int(numba.config.OPT), codegen.magic_tuple())
            key = repr((source, tools, target, [_describe(argument) for argument in signature]))
            digest = hashlib.sha256(key.encode()).hexdigest()
            self._paths[signature] = folder() / f"{self._kernel.__name__}-{digest[:32]}"
        return self._paths[signature]


@functools.cache
def _machinery() -> list[str]:
    """The source that goes into every kernel: the options that all share, and what the instructions emit."""
    files = (resources.files(__package__) / name for name in ("compiler.py", "instructions.py"))
    return [hashlib.sha256(file.read_bytes()).hexdigest() for file in files]


def _describe(argument: Any) -> Any:
    """An argument's Numba type, with the fields of named tuples, which its name leaves out."""
    if not isinstance(argument, numba.types.BaseTuple):
        return str(argument)
    group = getattr(argument, "instance_class", tuple)
    return group.__module__, group.__name__, getattr(argument, "fields", ()), [_describe(part) for part in argument]
