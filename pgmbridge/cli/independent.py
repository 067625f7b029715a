"""`pgmbridge independent`: does a model's structure imply an independence, and why?"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from pgmbridge.cli.evidence import assignments
from pgmbridge.cli.options import JsonFlag, ModelName, by_commas, open_model, print_json

if TYPE_CHECKING:
    from pgmbridge.models.model import Model

_SIDE = "A variable, or several separated by commas."


def independent(
    name: ModelName,
    a: Annotated[str, typer.Argument(metavar="A", help=_SIDE)],
    b: Annotated[str, typer.Argument(metavar="B", help=_SIDE)],
    given: Annotated[
        list[str] | None,
        typer.Option(
            "--given", "-g", metavar="NAME", help="An observed variable; a state after = makes no difference."
        ),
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
    if not as_json:
        print(answer if nats is None else f"{answer}\nConditional mutual information: {nats:.6g} nats")
        return
    report: dict[str, Any] = {
        "independent": answer.separated,
        "a": answer.a,
        "b": answer.b,
        "given": answer.given,
        "context": answer.context,
        "trails": [{"nodes": t.nodes, "active": t.active, "blockers": t.blockers} for t in answer.trails],
        "complete": answer.complete,
    }
    print_json(report if nats is None else report | {"mutual_information": nats})


def _names(model: Model, texts: list[str] | None) -> list[str]:
    """The variables in texts such as `a,b` or `a=yes`. A name may itself hold `,` or `=`."""
    names: list[str] = []
    for text in texts or []:
        whole = text in model.variables or _is_state(model, text)
        for part in [text] if whole else by_commas(text):
            names += [part] if part in model.variables or "=" not in part else assignments(model, [part])
    return names


def _is_state(model: Model, text: str) -> bool:
    name, _, state = text.partition("=")
    return name in model.variables and model.variables[name].find(state) is not None
