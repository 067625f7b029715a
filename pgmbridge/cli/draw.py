"""`pgmbridge draw`: a picture of a model."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import Annotated

import typer

import pgmbridge as pb
from pgmbridge.cli import options
from pgmbridge.core.errors import InvalidQuery

_VIEWS = "structure, posterior (the default with evidence), mpe, tables, junction-tree, diagrams, values or regions."


def draw(
    model: options.ModelName,
    output: Annotated[
        Path | None, options.output("A .svg, .png, .pdf or .dot file. By default SVG is printed.")
    ] = None,
    view: Annotated[str | None, typer.Option(help=_VIEWS)] = None,
    given: options.GivenOption = None,
    evidence_file: options.EvidenceFile = None,
    to: Annotated[
        str | None, typer.Option(metavar="KIND", help="Show the conversion to bn, mn, fg, rbm or spn.")
    ] = None,
    steps: Annotated[bool, typer.Option("--steps", help="With --to, show the elimination step by step.")] = False,
    trails: Annotated[
        tuple[str, str] | None, typer.Option(metavar="A B", help="Show the trails between two variables.")
    ] = None,
    around: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="Show only these variables' neighbourhood.")
    ] = None,
    radius: Annotated[int | None, typer.Option(help="How many edges a neighbourhood reaches; by default 2.")] = None,
    limit: Annotated[int | None, typer.Option(help="The most nodes to show.")] = None,
    against: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Mark how the edges and posteriors differ from its.")
    ] = None,
    like: Annotated[str | None, typer.Option(metavar="MODEL", help="Take this model's layout.")] = None,
    rows: Annotated[
        list[str] | None, typer.Option("--row", metavar="A,B", help="The variables of one row; repeat from the top.")
    ] = None,
    method: Annotated[str, typer.Option(help="How to find the posterior, such as gibbs or loopy.")] = "exact",
    seed: options.SeedOption = None,
    title: Annotated[str, typer.Option(help="A heading above the picture.")] = "",
    transparent: Annotated[bool, typer.Option("--transparent", help="Leave out the white background.")] = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Draw a model, its posterior, its trails or its conversion."""
    loaded = options.open_any(model)
    known = options.evidence(loaded, given, evidence_file) or None
    centres = options.variable_names(loaded, around) or None
    chosen = options.stated(trails=trails, around=centres, radius=radius, limit=limit, seed=seed)
    chosen |= {name: options.open_model(other) for name, other in options.stated(against=against, like=like).items()}
    if rows:
        chosen["rows"] = [[name.strip() or None for name in row.split(",")] for row in rows]
    if method != "exact":
        chosen["method"] = method
    if not isinstance(loaded, pb.Model):
        if view or to or steps or chosen.keys() - {"around", "radius", "limit"}:
            raise InvalidQuery(
                "An influence diagram is drawn with no options but --given, --around, --radius and --limit."
            )
        picture = loaded.draw(known, **chosen)
    elif to is None and not steps:
        picture = loaded.draw(view or ("posterior" if "method" in chosen else None), known, **chosen)
    elif to is None or view or known or chosen:
        raise InvalidQuery("A conversion is drawn with --to KIND, and perhaps --steps, but without a view or evidence.")
    else:
        picture = (pb.drawing.elimination if steps else pb.drawing.conversion)(pb.explain(loaded, to))
    picture = picture.titled(title) if title else picture
    facts = {"description": picture.description, "width": round(picture.width), "height": round(picture.height)}
    if output:
        picture.save(output, transparent)
        options.report(as_json, facts | {"file": output}, f"Wrote {output}: {picture.description}.")
    elif as_json:
        options.print_json(facts | {"svg": picture.to_bytes("svg", transparent).decode()})
    else:
        sys.stdout.buffer.write(picture.to_bytes("svg", transparent))
