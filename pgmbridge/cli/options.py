"""The arguments that several subcommands take."""

from __future__ import annotations

import codecs
import json
import math
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

import pgmbridge as pb
from pgmbridge.cli.evidence import assignments
from pgmbridge.core.errors import InvalidQuery, nearest

ModelName = Annotated[str, typer.Argument(metavar="MODEL", help="A model file, or a catalog name such as asia.")]
GivenOption = Annotated[
    list[str] | None,
    typer.Option(
        "--given",
        "-g",
        metavar="NAME=STATE",
        help='Evidence, such as xray=yes, "sky=sun|rain" or "age>=50". Repeat it, or separate several by commas.',
    ),
]
EvidenceFile = Annotated[Path | None, typer.Option("--evidence", metavar="FILE", help="A UAI evidence file.")]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]
SeedOption = Annotated[int | None, typer.Option("--seed", help="Makes random results repeatable.")]


def output(help: str) -> Any:
    """The option -o, for use in `Annotated`."""
    return typer.Option("--output", "-o", metavar="FILE", help=help)


ResultFile = Annotated[Path | None, output("Save the result. The extension is the format.")]


def open_model(name: str) -> pb.Model:
    """Like `open_any`, for a command that needs a distribution."""
    if not isinstance(model := open_any(name), pb.Model):
        raise InvalidQuery(
            f"{name} has decisions or utilities. It works with decide, query, info, draw and convert -o."
        )
    return model


def open_any(name: str) -> pb.Model | pb.SPMN:
    """The model in a file or, if there is no such file, the one with this name in the catalog."""
    if Path(name).is_file() or Path(name).suffix:
        return pb.load(name)
    if (key := name.replace("-", "_").lower()) in pb.catalog.MODELS:
        return pb.catalog.MODELS[key]()
    raise InvalidQuery(
        f"{name!r} is neither a file nor in the catalog.{nearest(name, pb.catalog.MODELS)} "
        f"The catalog has {', '.join(pb.catalog.MODELS)}."
    )


def evidence(model: pb.Model | pb.SPMN, texts: list[str] | None, file: Path | None = None) -> dict[str, Any]:
    """The evidence of `--evidence` and `--given` together. The second overrides the first."""
    return (pb.load_evidence(file, model) if file else {}) | assignments(model, texts, events=True)


def variable_names(model: pb.Model | pb.SPMN, texts: list[str] | None) -> list[str]:
    """The names in texts such as `a` or `a,b`. A name may itself hold a comma."""
    return [name for text in texts or [] for name in ([text] if text in model.variables else by_commas(text))]


def order_of(model: pb.Model, text: str | None) -> list[str] | str | None:
    """The variables that --order lists, or else the heuristic that it names."""
    return variable_names(model, [text]) if text and ("," in text or text in model.variables) else text


def stated(**options: Any) -> dict[str, Any]:
    """Those options that the user gave."""
    return {name: value for name, value in options.items() if value is not None}


def by_commas(text: str) -> list[str]:
    """The items of a text such as `a, b`."""
    return [item.strip() for item in text.split(",") if item.strip()]


def overwrites(path: Path, inputs: Iterable[str | Path]) -> bool:
    """Whether a file to write is one of the input files, under any name."""
    return path.exists() and any(Path(other).exists() and path.samefile(other) for other in inputs)


def saved(model: pb.Model | pb.SPMN, path: Path | None) -> str:
    """Save a result if a file is named, and say what was done."""
    if path is None:
        return "Nothing was saved: add -o FILE to keep the result."
    pb.save(model, path)
    return f"Saved to {path}."


def report(as_json: bool, facts: Any, words: object) -> None:
    """Print a command's result for a script, or for a reader."""
    if as_json:
        print_json(facts)
    else:
        print(words)


def print_json(value: Any) -> None:
    """Print strict JSON, in which a number that is not finite is a string such as "-inf"."""
    is_unicode = codecs.lookup(sys.stdout.encoding or "utf-8").name == "utf-8"
    print(json.dumps(_strict(value), indent=2, ensure_ascii=not is_unicode, default=str))


def _strict(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value
