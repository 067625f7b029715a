"""The table of file formats, and loading and saving by extension."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from pgmbridge.core.errors import FormatError, InvalidQuery, NotRepresentable
from pgmbridge.core.files import PathLike, extension, text_output
from pgmbridge.io.notes import Spelling, find_note, respelled, restored
from pgmbridge.io.source import Source
from pgmbridge.models.model import Model

if TYPE_CHECKING:
    from pgmbridge.models.spn import SPN

_NETWORKS = ("bn", "mn", "fg", "rbm")
_CONTROL = r"\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff"
_QUOTABLE = rf'[^"\\{_CONTROL}]+'
_XML_TEXT = rf"(?!\s)[^{_CONTROL}]+(?<!\s)"
_IDENTIFIER = "[A-Za-z][A-Za-z0-9_]*"
_NET_WORDS = "net|node|potential|class|instance|discrete|continuous|decision|utility|function|temporal"


@dataclass(frozen=True)
class Format:
    """A file format. Its module has `read(source)` and, if it holds any `kinds`, `write(model, note)`.

    Attributes:
        kinds: The kinds of model that can be saved in it.
        spelling: The labels that it can hold; None if it holds every model as it is.
        xml: Whether the file, and not UTF-8, decides the encoding.
    """

    title: str
    module: str
    extensions: tuple[str, ...]
    kinds: tuple[str, ...]
    spelling: Spelling | None
    xml: bool = False

    @property
    def code(self) -> ModuleType:
        return import_module(f"pgmbridge.io.{self.module}")


FORMATS = (
    Format("pgmbridge", "pgmb", (".pgmb",), (*_NETWORKS, "spn"), None),
    Format("BIF", "bif", (".bif",), ("bn",), Spelling(_QUOTABLE, _QUOTABLE)),
    Format("XMLBIF", "xmlbif", (".xmlbif", ".bifxml", ".xml"), ("bn",), Spelling(_XML_TEXT, _XML_TEXT), xml=True),
    Format("Hugin NET", "hugin", (".net",), ("bn",), Spelling(f"(?!(?:{_NET_WORDS})$){_IDENTIFIER}", _QUOTABLE)),
    Format("GeNIe XDSL", "xdsl", (".xdsl",), ("bn",), Spelling(_IDENTIFIER, _IDENTIFIER), xml=True),
    Format("UAI", "uai", (".uai",), _NETWORKS, Spelling()),
    Format("libDAI", "libdai", (".fg",), _NETWORKS, Spelling(free_names=True)),
    Format("DeeProb-kit JSON", "deeprob", (".json",), ("spn",), Spelling(free_names=True, free_states=True)),
    Format("Juice JPC", "juice", (".jpc",), ("spn",), Spelling(free_names=True)),
    Format("PSDD", "juice", (".psdd",), (), Spelling(free_names=True)),
)


def load(path: PathLike) -> Model:
    """The model in a file. Its extension gives the format, and may be followed by `.gz`.

    Raises:
        FormatError: The file is malformed, is past a limit, or holds something that is not one of the five kinds.
        InvalidModel: Its numbers or its graph do not make a valid model.
    """
    form = format_of(path)
    source = Source(path)
    if form.spelling is None:
        return form.code.read(source)
    source.require_room()
    if not form.xml:
        find_note(source)
    return restored(source, form.code.read(source), form.spelling)


def save(model: Model, path: PathLike) -> None:
    """Write a model in full precision, replacing `path` only once the file is whole. `.pgmb` holds every model.

    Where a format cannot spell a name or a state, other programs see a stand-in and a warning says so. The original
    is kept in a comment, from which `load` restores it.

    Raises:
        FormatError: The format cannot hold the model. The message names one that can.
    """
    if not isinstance(model, Model):
        raise InvalidQuery(f"save(model, path) takes a model first, not a {type(model).__name__}.")
    form = format_of(path)
    if model.kind not in form.kinds:
        able = ", ".join(other.extensions[0] for other in FORMATS if model.kind in other.kinds)
        if not form.kinds:
            raise FormatError(f"{form.title} files can be read but not written. Save this {model.title} as {able}.")
        raise FormatError(
            f"{form.title} cannot hold a {model.title}. Save it as {able}, or convert it to {form.kinds[0]!r} first."
        )
    if model.kind == "spn":
        cast("SPN", model).check()
    if form.spelling is None:
        form.code.save_checkpoint(model, path)
        return
    if not model.variables:
        raise FormatError(f"{form.title} cannot hold a model with no variables. A .pgmb file can.")
    from pgmbridge.converters.to_tables import with_tables

    try:
        model = with_tables(model)
    except NotRepresentable as error:
        raise FormatError(f"{form.title} holds only tables. {error} A .pgmb file holds it as it is.") from None
    spelled, note, change = respelled(model, form.spelling, integers=model.kind == "spn")
    with text_output(path) as file:
        file.writelines(form.code.write(spelled, note))
    if change:
        warnings.warn(
            f"{form.title} cannot spell every label of this model, so other programs will see {change}. pgmbridge "
            f"restores the labels from a comment in {path}. A .pgmb file holds them as they are.",
            stacklevel=2,
        )


def load_evidence(path: PathLike, model: Model) -> dict[str, Any]:
    """The observations in a UAI evidence file, which numbers the model's variables and states, for `given`."""
    source = Source(path)
    source.require_room()
    return import_module("pgmbridge.io.uai").read_evidence(source, model.variables)


def format_of(path: PathLike) -> Format:
    """The format that a file's name calls for."""
    suffix = extension(path)[0]
    for form in FORMATS:
        if suffix in form.extensions:
            return form
    known = ", ".join(form.extensions[0] for form in FORMATS)
    problem = f"{suffix} is not a model format" if suffix else "The name has no extension to give its format"
    raise FormatError(f"{path}: {problem}. Use one of {known}, with or without .gz.")
