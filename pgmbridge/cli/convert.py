"""`pgmbridge convert`."""

from __future__ import annotations

from typing import Annotated

import typer

import pgmbridge as pb
from pgmbridge.cli import options
from pgmbridge.core.errors import InvalidQuery


def convert(
    model: options.ModelName,
    kind: Annotated[
        str | None,
        typer.Argument(metavar="[KIND]", help="bn, mn, fg, rbm or spn. Without it, only the format changes."),
    ] = None,
    to: Annotated[str | None, typer.Option("--to", metavar="KIND", help="The kind, given as an option.")] = None,
    output: options.ResultFile = None,
    order: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="Every variable in the order of elimination, by commas, or min-fill."),
    ] = None,
    tables: Annotated[bool, typer.Option("--tables", help="Use only plain tables, as other tools need.")] = False,
    minimal: Annotated[
        bool, typer.Option("--minimal", help="For bn: no hidden variable, and no arc that could be removed.")
    ] = False,
    bins: Annotated[
        int | None, typer.Option(metavar="N", help="First cut each continuous variable or count into N ranges.")
    ] = None,
    cost: Annotated[bool, typer.Option("--cost", help="Only predict the size and memory.")] = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Convert a model to another formalism, and say what that did to it."""
    from pgmbridge.converters.routes import class_of
    from pgmbridge.io.formats import format_of
    from pgmbridge.models.factored import NetworkModel

    if kind and to:
        raise InvalidQuery(f"The kind is given twice, as {kind!r} and as --to {to}.")
    if not (kind or to or output):
        raise InvalidQuery("Name the kind to convert to (bn, mn, fg, rbm or spn), a file to write with -o, or both.")
    if cost and output:
        raise InvalidQuery("--cost builds nothing, so it takes no -o.")
    source = options.open_any(model)
    if not isinstance(source, pb.Model):
        if output is None or kind or to or order or tables or minimal:
            raise InvalidQuery(f"{model} has decisions or utilities, so only its format can change: give just -o FILE.")
        return options.report(as_json, {"kind": source.kind, "output": output}, options.saved(source, output))
    if bins is not None:
        source = source.discretize(bins)
    target = kind or to or source.kind
    if output is not None and not minimal and issubclass(class_of(target), NetworkModel):
        tables = tables or format_of(output).spelling is not None  # so that the account is of what is saved
    names = options.order_of(source, order)
    if cost:
        predicted = pb.cost(source, target, names, tables, minimal)
        return options.report(as_json, predicted.to_dict(), predicted)
    account = pb.explain(source, target, names, tables, minimal)
    options.report(
        as_json, account.to_dict() | {"output": output}, f"{account}\n{options.saved(account.model, output)}"
    )
