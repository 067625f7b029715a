"""A comparison's defaults and output formats. The command's help reads them without loading any engine."""

from __future__ import annotations

from pathlib import Path

from pgmbridge.core.errors import FormatError
from pgmbridge.core.files import PathLike

PEER = "pgmpy"
PUBLISHED = "published"
LOG_PARTITION = "log_partition"
EXPLANATION = "mpe"
CLOSEST = "closest"
DRAWS = 100_000
SECONDS = 20.0


def output_format(path: PathLike) -> str:
    """The format that a file's extension asks for."""
    extension = Path(path).suffix.lower().removeprefix(".")
    if extension not in ("html", "htm", "csv", "svg", "png", "pdf"):
        raise FormatError(
            f"A comparison cannot be saved as {Path(path).name!r}. Use .html for the report, .csv for its table, or "
            ".svg, .png or .pdf for its plots."
        )
    return extension
