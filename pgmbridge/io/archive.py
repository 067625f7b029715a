"""The container of a `.pgmb` file: a ZIP archive of one JSON header and named `.npy` arrays, with no pickle."""

from __future__ import annotations

import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from pgmbridge.core.budget import require_memory
from pgmbridge.core.errors import FormatError, PGMError
from pgmbridge.core.files import PathLike, binary_output, extension
from pgmbridge.io.labels import parse_json
from pgmbridge.io.source import MAX_DECOMPRESSED, Source

VERSIONS = (1, 2)
_HEADER = "header.json"

Arrays = dict[str, np.ndarray]


def write_archive(path: PathLike, header: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> None:
    """The header names its version. The same contents give the same bytes."""
    with binary_output(path) as file:
        target = io.BytesIO() if extension(path)[1] else file  # ZIP goes back to fill in sizes, which gzip cannot
        with zipfile.ZipFile(target, "w") as archive:
            archive.writestr(zipfile.ZipInfo(_HEADER), json.dumps({"format": "pgmb", **header}))
            for name, array in arrays.items():
                if array.dtype.kind not in "biuf":
                    raise FormatError(f"A .pgmb file holds arrays of numbers, but {name!r} has the type {array.dtype}.")
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=array.nbytes > 2e9) as member:
                    npy.write_array(member, np.asarray(array, order="C"), version=(1, 0), allow_pickle=False)
        if target is not file:
            file.write(target.getbuffer())


def read_archive(source: Source) -> tuple[dict[str, Any], Arrays]:
    """The header and the arrays, each checked against its checksum."""
    with io.BytesIO(source.data) if extension(source.path)[1] else open(os.path.expanduser(source.path), "rb") as file:
        try:
            return _contents(source, file)
        except PGMError:
            raise
        except Exception as error:  # zipfile and NumPy raise a dozen types on damaged bytes
            raise source.error(f"It is not a whole .pgmb file ({error}). It may be damaged or cut short.") from None


def _contents(source: Source, file: IO[bytes]) -> tuple[dict[str, Any], Arrays]:
    stored = file.seek(0, io.SEEK_END)
    with zipfile.ZipFile(file) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > max(stored, MAX_DECOMPRESSED):
            raise source.error(f"It declares {size:,} bytes; the limit for a compressed one is {MAX_DECOMPRESSED:,}.")
        require_memory(2 * size + 16 * archive.getinfo(_HEADER).file_size, f"Reading {source.path}")
        header = parse_json(source, archive.read(_HEADER), "Its header")
        if header["format"] != "pgmb" or header["version"] not in VERSIONS:
            cause = f"It has format version {header['version']!r}, and this pgmbridge reads up to {VERSIONS[-1]}."
            raise source.error(f"{cause} Upgrade pgmbridge.")
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        return header, {member.filename.removesuffix(".npy"): _array(archive, member) for member in members}


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        npy.read_magic(file)
        shape, _, dtype = npy.read_array_header_1_0(file)
        if dtype.kind not in "biuf" or math.prod(shape) * dtype.itemsize != member.file_size - file.tell():
            raise ValueError(f"{member.filename} is not an array of numbers of the size that it declares")
        file.seek(0)
        return npy.read_array(file, allow_pickle=False).astype(dtype.newbyteorder("="), order="C", copy=False)
