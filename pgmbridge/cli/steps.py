"""`pgmbridge steps`: a question worked as a textbook does it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from pgmbridge.cli.evidence import assignments
from pgmbridge.cli.options import (
    EvidenceFile,
    GivenOption,
    JsonFlag,
    ModelName,
    SeedOption,
    evidence,
    open_model,
    print_json,
    variable_names,
)

_METHODS = "elimination (the default), mpe, junction-tree, loopy, ancestral, gibbs, tracing or, for an SPN, passes."


def steps(
    model: ModelName,
    targets: Annotated[list[str] | None, typer.Argument(metavar="[VARIABLE]...", help="What is asked about.")] = None,
    given: GivenOption = None,
    evidence_file: EvidenceFile = None,
    method: Annotated[str | None, typer.Option(help=_METHODS)] = None,
    order: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The variables in order, or a heuristic such as min-fill.")
    ] = None,
    start: Annotated[list[str] | None, typer.Option(metavar="NAME=STATE", help="Where Gibbs sampling starts.")] = None,
    damping: Annotated[float | None, typer.Option(help="The share of an old loopy message that is kept.")] = None,
    seed: SeedOption = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Slides: .pdf or .html, or .svg or .png for a file each."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Show the working: each step with its formula, its tables and its cost."""
    subject = open_model(model)
    chosen = {"seed": seed, "damping": damping, "start": assignments(subject, start) or None}
    options = {name: value for name, value in chosen.items() if value is not None}
    turns = variable_names(subject, [order]) if order and "," in order else order
    worked = subject.steps(
        variable_names(subject, targets), evidence(subject, given, evidence_file), method, turns, **options
    )
    files = worked.save(output) if output else []
    if as_json:
        listed = [
            {
                "title": step.title,
                "formula": step.formula,
                "tables": [{"name": t.name, "states": t.states, "values": t.values} for t in step.tables],
                "cost": step.cost._asdict(),
            }
            for step in worked
        ]
        print_json({"title": worked.title, "steps": listed, "files": files})
    elif files:
        print(f"Wrote {len(worked)} slides to {files[0]}" + ("." if len(files) == 1 else f" … {files[-1]}."))
    else:
        print(worked)
