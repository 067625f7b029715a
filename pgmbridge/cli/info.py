"""`pgmbridge info`."""

from __future__ import annotations

from typing import Annotated

import typer

import pgmbridge as pb
from pgmbridge.cli.options import JsonFlag, ModelName, open_any, report


def info(
    model: ModelName,
    variables: Annotated[bool, typer.Option("--variables", help="List every variable, however many.")] = False,
    as_json: JsonFlag = False,
) -> None:
    """Describe a model: its variables, its size, and what exact inference and each conversion would cost."""
    from pgmbridge.converters.summary import Summary  # loads Numba

    if not isinstance(subject := open_any(model), pb.Model):
        from pgmbridge.cli.decide import print_diagram

        return print_diagram(subject, as_json)
    summary = Summary(subject, every_variable=variables)
    report(as_json, summary.to_dict(), summary)
