"""`pgmbridge steps`: a question worked as a textbook does it."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import pgmbridge as pb
from pgmbridge.cli import options
from pgmbridge.cli.evidence import assignments

_METHODS = "elimination (the default), mpe, junction-tree, loopy, ancestral, gibbs, tracing or, for an SPN, passes."


def steps(
    model: options.ModelName,
    targets: Annotated[list[str] | None, typer.Argument(metavar="[VARIABLE]...", help="What is asked about.")] = None,
    given: options.GivenOption = None,
    evidence_file: options.EvidenceFile = None,
    method: Annotated[str | None, typer.Option(help=_METHODS)] = None,
    order: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="The variables in order, or a heuristic such as min-fill.")
    ] = None,
    start: Annotated[list[str] | None, typer.Option(metavar="NAME=STATE", help="Where Gibbs sampling starts.")] = None,
    damping: Annotated[float | None, typer.Option(help="The share of an old loopy message that is kept.")] = None,
    seed: options.SeedOption = None,
    output: Annotated[Path | None, options.output("Slides: .pdf or .html, or .svg or .png for a file each.")] = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Show the working: each step with its formula, its tables and its cost."""
    subject = options.open_model(model)
    names = options.variable_names(subject, targets)
    chosen = options.stated(seed=seed, damping=damping, start=assignments(subject, start) or None)
    known = options.evidence(subject, given, evidence_file)
    worked = subject.steps(names, known, method, options.order_of(subject, order), **chosen)
    files = worked.save(output) if output else []
    if as_json:
        options.print_json({"title": worked.title, "steps": [_plain(step) for step in worked], "files": files})
    elif files:
        print(f"Wrote {len(worked)} slides to {files[0]}" + ("." if len(files) == 1 else f" … {files[-1]}."))
    else:
        print(worked)


def _plain(step: pb.Step) -> dict[str, Any]:
    tables = [{"name": table.name, "states": table.states, "values": table.values} for table in step.tables]
    return {"title": step.title, "formula": step.formula, "tables": tables, "cost": step.cost._asdict()}
