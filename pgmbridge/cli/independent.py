"""`pgmbridge independent`: does a model's structure imply an independence, and why?"""

from __future__ import annotations

from typing import Annotated

import typer

import pgmbridge as pb
from pgmbridge.cli.evidence import assignments, exact_reading
from pgmbridge.cli.options import JsonFlag, ModelName, by_commas, open_model, report, stated

_SIDE = "A variable, or several separated by commas."


def independent(
    name: ModelName,
    a: Annotated[str, typer.Argument(metavar="A", help=_SIDE)],
    b: Annotated[str, typer.Argument(metavar="B", help=_SIDE)],
    given: Annotated[
        list[str] | None, typer.Option("--given", "-g", metavar="NAME", help="An observed variable, in whatever state.")
    ] = None,
    context: Annotated[
        list[str] | None,
        typer.Option("--context", "-c", metavar="NAME=STATE", help="A fixed value, for context-specific independence."),
    ] = None,
    trails: Annotated[int, typer.Option("--trails", min=1, help="The most blocked trails to list.")] = 10,
    information: Annotated[
        bool, typer.Option("--information", help="Also compute the conditional mutual information.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Say whether the structure makes A independent of B, and why."""
    model = open_model(name)
    question = _names(model, [a]), _names(model, [b]), _names(model, given), assignments(model, context) or None
    answer = model.why(*question, limit=trails)
    nats = model.mutual_information(*question) if information else None
    asked = {"a": answer.a, "b": answer.b, "given": answer.given, "context": answer.context}
    listed = [{"nodes": trail.nodes, "active": trail.active, "blockers": trail.blockers} for trail in answer.trails]
    facts = {"independent": answer.separated, **asked, "trails": listed, "complete": answer.complete}
    words = answer if nats is None else f"{answer}\nConditional mutual information: {nats:.6g} nats"
    report(as_json, facts | stated(mutual_information=nats), words)


def _names(model: pb.Model, texts: list[str] | None) -> list[str]:
    """The variables in texts such as `a,b` or `a=yes`. A name may itself hold `,` or `=`."""
    names: list[str] = []
    for text in texts or []:
        whole = text in model.variables or exact_reading(model, text)
        for part in [text] if whole else by_commas(text):
            names += [part] if part in model.variables or "=" not in part else assignments(model, [part])
    return names
