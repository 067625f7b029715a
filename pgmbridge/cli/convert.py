"""`pgmbridge convert`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

import pgmbridge as pb
from pgmbridge.cli.options import JsonFlag, ModelName, by_commas, open_any, print_json
from pgmbridge.core.errors import InvalidQuery


def convert(
    model: ModelName,
    kind: Annotated[
        str | None,
        typer.Argument(metavar="[KIND]", help="bn, mn, fg, rbm or spn. Without it, only the format changes."),
    ] = None,
    to: Annotated[str | None, typer.Option("--to", metavar="KIND", help="The kind, given as an option.")] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="Save the result. The extension is the format."),
    ] = None,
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
    as_json: JsonFlag = False,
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
    source = open_any(model)
    if not isinstance(source, pb.Model):
        if output is None or kind or to or order or tables or minimal:
            raise InvalidQuery(f"{model} has decisions or utilities, so only its format can change: give just -o FILE.")
        pb.save(source, output)
        return print_json({"kind": source.kind, "output": output}) if as_json else print(f"Saved to {output}.")
    if bins is not None:
        source = source.discretize(bins)
    target = kind or to or source.kind
    if output is not None and not minimal and issubclass(class_of(target), NetworkModel):
        tables = tables or format_of(output).spelling is not None  # so that the account is of what is saved
    names: str | list[str] | None = order
    if order is not None and ("," in order or order in source.variables):
        names = by_commas(order)
    if cost:
        predicted = pb.cost(source, target, names, tables, minimal)
        print_json(predicted.to_dict()) if as_json else print(predicted)
        return
    account = pb.explain(source, target, names, tables, minimal)
    if output is not None:
        pb.save(account.model, output)
    if as_json:
        print_json(account.to_dict() | {"output": output})
    else:
        print(account)
        print(f"Saved to {output}." if output else "Nothing was saved: add -o FILE to keep the result.")
