"""`pgmbridge learn`: a model from files of data."""

from __future__ import annotations

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

import pgmbridge as pb
from pgmbridge.cli import options
from pgmbridge.core.errors import InvalidQuery, check_choice, listing

if TYPE_CHECKING:
    import pandas as pd

_KINDS = ("spn", "bn", "mn", "fg", "rbm")
_LISTED = 40  # with more columns than this, their types are only counted


def learn(
    data: Annotated[list[Path], typer.Argument(metavar="DATA...", help="CSV or TSV files with the same columns.")],
    output: Annotated[Path, options.output("Where to save the model.")],
    kind: Annotated[str | None, typer.Option(help="spn (the default), bn, mn, fg or rbm.")] = None,
    method: Annotated[str | None, typer.Option(help="Such as chow-liu, pc, learnspn, cd or bmm.")] = None,
    start: Annotated[
        str | None, typer.Option("--model", metavar="MODEL", help="Keep this model's structure, and learn its numbers.")
    ] = None,
    valid: Annotated[Path | None, typer.Option(metavar="FILE", help="Rows on which the learner chooses.")] = None,
    test: Annotated[
        str | None, typer.Option(metavar="FILE|SHARE", help="Rows to score on: a file, or a share such as 0.2.")
    ] = None,
    typed: Annotated[
        list[str] | None, typer.Option("--type", metavar="COLUMN=TYPE", help="discrete, continuous or count.")
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="COLUMN", help="Leave a column out.")] = None,
    bins: Annotated[
        int | None, typer.Option(help="Cut measurements into this many ranges; by default 4, if the kind needs it.")
    ] = None,
    hidden: Annotated[int | None, typer.Option(help="The hidden units of an RBM.")] = None,
    scheduler: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Learn an SPN on this Dask cluster.")] = None,
    seed: options.SeedOption = None,
    as_json: options.JsonFlag = False,
) -> None:
    """Learn a model from data, and say which type each column was given."""
    given = None if start is None else options.open_model(start)
    kind = (kind or (given.kind if given else "spn")).lower()
    check_choice("kind", kind, _KINDS)
    _check_output(output, kind, [*data, *(Path(path) for path in (valid, test) if path)])
    types = dict.fromkeys(ignore or [], "ignore") | dict(map(_column_type, typed or []))
    chosen = options.stated(seed=seed, method=method and method.lower(), hidden=hidden)
    if hidden is not None and (given or kind != "rbm"):
        raise InvalidQuery("--hidden sets the size of a new RBM, so it needs --kind rbm and no --model.")
    if given and (typed or bins is not None):
        raise InvalidQuery("With --model the columns' types are the model's, so --type and --bins do not apply.")
    if scheduler is not None or chosen.get("method") == "bmm":
        if valid or test or bins is not None or (given.kind if given else kind) != "spn":
            raise InvalidQuery("--scheduler and --method bmm learn an SPN, without --valid, --test or --bins.")
        model: pb.Model = pb.learn.distributed(
            data, cast("pb.SPN | None", given), scheduler=scheduler, types=types, **chosen
        )
        assert model.history is not None
        figures: dict[str, float] = {"rows": int(model.history["rows"].iloc[-1])}
    else:
        from pgmbridge.cli.splits import prepared, read_tables

        tables, known = prepared(read_tables(data, valid, test, given), given, kind, types, bins)
        if given:
            model = pb.learn.parameters(given, tables["train"], valid=tables.get("valid"), **chosen)
        else:
            learner = getattr(pb.learn, kind if kind in ("spn", "rbm") else "bayesian_network")
            model = learner(tables["train"], valid=tables.get("valid"), types=known, **chosen)
        figures = {"rows": len(tables["train"])} | _likelihoods(model, tables)
    model = model if model.kind == kind else pb.convert(model, kind)
    pb.save(model, output)
    _report(model, output, figures, as_json)


def _check_output(output: Path, kind: str, inputs: list[Path]) -> None:
    """Find out before the learning, which may be long, whether its result can be saved."""
    if options.overwrites(output, inputs):
        raise InvalidQuery(f"{output} holds the data. Save the model under another name, such as model.pgmb.")
    from pgmbridge.io.formats import format_of

    form = format_of(output)
    if kind not in form.kinds:
        raise InvalidQuery(f"A {form.title} file cannot hold --kind {kind}. Choose another kind, or save as .pgmb.")
    if not output.expanduser().parent.is_dir():
        raise InvalidQuery(f"The model cannot be saved, because there is no folder {output.parent}.")


def _column_type(text: str) -> tuple[str, str]:
    name, _, wanted = text.rpartition("=")
    if not name:
        raise InvalidQuery(f"Write --type as COLUMN=TYPE, such as year=discrete, not {text!r}.")
    return name.strip(), wanted.strip().lower()


def _likelihoods(model: pb.Model, tables: dict[str, pd.DataFrame]) -> dict[str, float]:
    try:
        return {role: model.log_prob(table).mean() for role, table in tables.items()}
    except pb.TooLarge:  # a large RBM has no exact likelihood
        return {}


def _report(model: pb.Model, output: Path, figures: dict[str, Any], as_json: bool) -> None:
    columns = [model.variables[name] for name in model.visible]
    if as_json:
        described = {v.name: {"type": v.kind} | ({"states": v.states} if v.states else {}) for v in columns}
        options.print_json({"kind": model.kind, "size": model.size, "output": output, "columns": described} | figures)
        return
    if len(columns) <= _LISTED:
        table = Table.grid(padding=(0, 2))
        for variable in columns:
            table.add_row(Text(variable.name), Text(_described(variable)))
        console = Console(width=None if sys.stdout.isatty() else 10_000)  # only a terminal needs lines wrapped
        for line in console.render_lines(table, pad=False):
            print("".join(segment.text for segment in line).rstrip())
    else:
        for text, count in Counter(map(_described, columns)).most_common():
            print(f"{count:,} × {text}  ({listing((v.name for v in columns if _described(v) == text), 5)})")
    print(f"\nLearned from {figures['rows']:,} rows: {model.title} of size {model.size:,}, saved as {output}")
    for name, label in (("train", "training"), ("valid", "validation"), ("test", "test")):
        if name in figures:
            print(f"Mean log-likelihood of the {label} data: {figures[name]:.4f}")
    from pgmbridge.learn.ranges import is_cut

    if cut := [variable.name for variable in columns if is_cut(variable)]:
        print(f"Cut into ranges: {listing(cut)}. Compare likelihoods only between models with the same --bins.")


def _described(variable: pb.Variable) -> str:
    return f"discrete: {listing(variable.states)}" if variable.states else variable.kind
