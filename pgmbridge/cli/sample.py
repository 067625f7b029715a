"""`pgmbridge sample`."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

import pgmbridge as pb
from pgmbridge.cli import options


def sample(
    model: options.ModelName,
    n: Annotated[int, typer.Option("--n", "-n", min=0, help="The number of rows.")] = 10,
    given: options.GivenOption = None,
    evidence: options.EvidenceFile = None,
    method: Annotated[str, typer.Option(help="exact, or a sampler such as likelihood-weighting or gibbs.")] = "exact",
    seed: options.SeedOption = None,
    thin: Annotated[int | None, typer.Option(min=1, help="With Gibbs, keep one sweep in this many.")] = None,
    latent: Annotated[bool, typer.Option(help="Whether to include the latent variables.")] = True,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="A .csv or .tsv file, or one with .gz.")
    ] = None,
    json: options.JsonFlag = False,
) -> None:
    """Draw rows from a model, given any evidence. They go to standard output as CSV unless a file is named."""
    loaded = options.open_model(model)
    if output is not None and options.overwrites(output, [model, evidence or model]):
        raise pb.InvalidQuery(f"The rows would overwrite the input {output}. Name another file for them.")
    more = {} if thin is None else {"thin": thin}
    frame = loaded.sample(n, options.evidence(loaded, given, evidence), method, seed, **more)
    diagnostics = None if method == "exact" else frame.diagnostics
    frame = frame if latent else frame.drop(columns=list(loaded.latent))
    if output is not None:
        pb.save_data(frame, output)
    if json:
        rows = {"rows": frame.to_dict("records")} if output is None else {"output": str(output)}
        options.print_json({"n": n, "method": method, **rows, "diagnostics": diagnostics and diagnostics.to_dict()})
        return
    if output is None:
        from pgmbridge.data.writing import write_data

        write_data(frame, sys.stdout)
    else:
        print(f"Wrote {n:,} rows to {output}.", file=sys.stderr)
    if diagnostics is not None:
        print(diagnostics, file=sys.stderr)
