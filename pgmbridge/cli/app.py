"""The command's entry point: it lists the subcommands, and turns an error or a warning into one message."""

from __future__ import annotations

import codecs
import importlib
import io
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from pgmbridge.core.budget import settings
from pgmbridge.core.errors import PGMError

COMMANDS = (
    "info",
    "query",
    "decide",
    "steps",
    "convert",
    "approximate",
    "sample",
    "independent",
    "draw",
    "learn",
    "compare",
)
"""Each is the function of that name in the module of that name."""

_SPELT_OUT = "pgmbridge-spelt-out"
_SIGNS = str.maketrans(
    {"→": "->", "←": "<-", "—": "--", "⊥": "_|_", "…": "...", "≤": "<=", "≥": ">=", "−": "-", "·": "*", "×": "x"}
    | {"Σ": "sum", "∝": "~", "≈": "~", "∂": "d"}
    | {"β": "beta", "δ": "delta", "λ": "lambda", "μ": "mu", "τ": "tau", "φ": "phi", "ψ": "psi"}
)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, and exit with its status."""
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a redirected stream on Windows has a code page, which lacks ⊥ and →
            stream.reconfigure(errors=_SPELT_OUT)
    app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_shared_options)
    for name in [name for name in COMMANDS if arguments[:1] == [name]] or COMMANDS:
        app.command(name)(getattr(importlib.import_module(f"pgmbridge.cli.{name}"), name))
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: print(f"pgmbridge: {message}", file=sys.stderr)
            app(arguments, prog_name="pgmbridge")
    except PGMError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except MemoryError:
        _fail("The machine ran out of memory.")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version  # slow to load

        print("pgmbridge", version("pgmbridge"))
        raise typer.Exit


def _shared_options(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The code page of files not in Unicode. By default cp1252.")
    ] = None,
) -> None:
    """Query, convert, compare, learn and draw probabilistic graphical models."""
    if encoding is not None:
        context.with_resource(settings.using(encoding=encoding))


def _fail(message: str) -> None:
    print(f"pgmbridge: {message}", file=sys.stderr)
    sys.exit(1)


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """In place of characters that the output's encoding lacks: our signs in ASCII, and any others as escapes."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return lacking.translate(_SIGNS).encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error(_SPELT_OUT, _spell_out)
