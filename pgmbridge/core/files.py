"""Writing files: atomically, and gzipped if the name ends in `.gz`."""

from __future__ import annotations

import gzip
import io
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, BinaryIO

PathLike = str | os.PathLike[str]

_STREAM_FOLDERS = (Path("/dev"), Path("/dev/fd"), Path("/proc/self/fd"))  # /dev/stdout may lead to an ordinary file


def extension(path: PathLike) -> tuple[str, bool]:
    """A file's extension in lower case, and whether `.gz` follows it.

    >>> extension("Alarm.BIF.gz")
    ('.bif', True)
    """
    name = os.path.basename(path).lower()
    return os.path.splitext(name.removesuffix(".gz"))[1], name.endswith(".gz")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary file that replaces `path` only once it is whole. After any failure `path` is as it was.

    A pipe or a device is not replaced, but written to.
    """
    target = Path(path).expanduser()
    if target.exists() and (not target.is_file() or target.parent in _STREAM_FOLDERS):
        with target.open("ab") as stream:
            yield stream
        return
    target = target.resolve()
    draft = target.with_name(f".{os.urandom(8).hex()}.part")
    try:
        with draft.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def binary_output(path: PathLike) -> Iterator[Any]:
    """Like `atomic_write`, through gzip if the name asks for it."""
    with atomic_write(path) as file:
        if extension(path)[1]:
            with gzip.GzipFile("", "wb", 6, file, mtime=0) as packed:
                yield packed
        else:
            yield file


@contextmanager
def text_output(path: PathLike) -> Iterator[IO[str]]:
    """Like `binary_output`, for UTF-8 text."""
    with binary_output(path) as file:
        text = io.TextIOWrapper(file, encoding="utf-8", newline="\n")
        try:
            yield text
        finally:
            text.detach()
