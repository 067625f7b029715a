"""`pgmbridge compare`: every method on every representation of a model."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import Annotated

import typer

import pgmbridge as pb
from pgmbridge.cli.options import (
    EvidenceFile,
    GivenOption,
    JsonFlag,
    SeedOption,
    by_commas,
    evidence,
    open_model,
    print_json,
)
from pgmbridge.comparison.choices import DRAWS, SECONDS, output_format
from pgmbridge.core.errors import InvalidQuery


def compare(
    models: Annotated[
        list[str], typer.Argument(metavar="MODEL...", help="Model files, or catalog names such as asia.")
    ],
    given: GivenOption = None,
    evidence_file: EvidenceFile = None,
    representations: Annotated[
        list[str] | None,
        typer.Option("--representations", "-r", metavar="KINDS", help="Some of bn, mn, fg, rbm and spn, by commas."),
    ] = None,
    methods: Annotated[
        list[str] | None,
        typer.Option("--methods", "-m", metavar="NAMES", help="Methods such as gibbs and loopy, by commas."),
    ] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="TASKS", help="More tasks beside marginals: log_partition, mpe or both.")
    ] = None,
    reference: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="A published .MAR or .PR answer. Repeat it for both.")
    ] = None,
    approximate: Annotated[
        int | None, typer.Option(metavar="SIZE", help="Add the closest model of each kind within this size.")
    ] = None,
    draws: Annotated[int, typer.Option("--draws", "-n", help="How many draws each sampler takes.")] = DRAWS,
    seconds: Annotated[float, typer.Option(help="The time budget of the whole comparison.")] = SECONDS,
    seed: SeedOption = 0,
    pgmpy: Annotated[bool, typer.Option("--pgmpy", help="Add pgmpy's variable elimination as a row.")] = False,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the report (.html), its table (.csv) or its plots."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Run exact and approximate inference on each representation of a model, and compare them."""
    if output is not None:
        output_format(output)
        if not output.expanduser().parent.is_dir():
            raise InvalidQuery(f"There is no folder {str(output.parent)!r} to save {output.name!r} in.")
    short = [Path(name).name.removesuffix(".gz") for name in models]
    subjects = dict(zip(short if len(set(short)) == len(short) else models, map(open_model, models), strict=True))
    report = pb.compare(
        subjects,
        evidence(next(iter(subjects.values())), given, evidence_file),
        representations=_listed(representations),
        methods=_listed(methods),
        also=_listed(also) or (),
        reference=reference or (),
        approximate=approximate,
        n=draws,
        seconds=seconds,
        seed=seed,
        pgmpy=pgmpy,
    )
    if as_json:
        print_json(report.to_dict())
    else:
        typer.echo(report.to_text(min(shutil.get_terminal_size((100, 24)).columns, 120), colour=True))
    if output is not None:
        report.save(output)
    if not as_json:
        typer.secho(f"\nSaved to {output}." if output else "\nAdd -o report.html for pictures and plots.", dim=True)


def _listed(texts: list[str] | None) -> list[str] | None:
    return by_commas(",".join(texts)) if texts else None
