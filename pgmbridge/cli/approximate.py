"""`pgmbridge approximate`."""

from __future__ import annotations

import math
from typing import Annotated

import typer

import pgmbridge as pb
from pgmbridge.cli import options
from pgmbridge.core.errors import InvalidQuery


def approximate(
    model: options.ModelName,
    kind: Annotated[str, typer.Argument(metavar="KIND", help="bn, mn, fg, rbm or spn.")],
    max_size: Annotated[int | None, typer.Option(metavar="N", help="The most entries, edges or parameters.")] = None,
    parents: Annotated[
        list[str] | None,
        typer.Option(metavar="CHILD=NAMES", help="A variable's parents, by commas. Repeat it for each."),
    ] = None,
    hidden: Annotated[int | None, typer.Option(metavar="N", help="The hidden units of an RBM.")] = None,
    seed: options.SeedOption = 0,
    output: options.ResultFile = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Find the closest model of another formalism within a size, on a graph, or with so many hidden units."""
    from pgmbridge.approximation.closest import curve_of
    from pgmbridge.converters.cost import UNITS

    result = pb.approximate(
        options.open_model(model), kind, max_size, _arcs(parents) if parents else None, hidden, seed
    )
    _, kl = curve_of(result)[-1]
    facts = {"kind": result.kind, "size": result.size, "kl": None if math.isnan(kl) else kl, "output": output}
    closeness = "is too costly to measure" if math.isnan(kl) else f"is {kl:.3g} nats"
    words = f"The {result.title} has {result.size:,} {UNITS[result.kind]}. Its KL from {model} {closeness}."
    options.report(as_json, facts, f"{words}\n{options.saved(result, output)}")


def _arcs(families: list[str]) -> list[tuple[str, str]]:
    arcs = []
    for family in families:
        child, sign, names = family.partition("=")
        if not sign:
            raise InvalidQuery(f"--parents takes a variable and its parents, as in wet=rain,hose, not {family!r}.")
        arcs += [(parent, child.strip()) for parent in options.by_commas(names)]
    return arcs
