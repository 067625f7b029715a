"""The table of file formats, and loading and saving by extension."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import FormatError, InvalidQuery, NotRepresentable
from pgmbridge.core.files import PathLike, extension, text_output
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.io.notes import Spelling, Stored, find_note, respelled, restored
from pgmbridge.io.source import Source
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN

if TYPE_CHECKING:
    from pgmbridge.extensions.decisions.spmn import SPMN

_NETWORKS = ("bn", "mn", "fg", "rbm")
_DIRECTED = ("bn", "spmn")

# Labels are spelled as pyAgrum, pgmpy and bnlearn all read them, which is narrower than the formats' own grammars.
_IDENTIFIER = "[A-Za-z][A-Za-z0-9_]*"
_XML_TEXT = r"(?!\s)[^\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+(?<!\s)"
_NO_BIF_WORD = "(?!(?:network|variable|probability|property|type|discrete|table|default)$)"
_NO_NET_WORD = "(?!(?:net|node|potential|data|class|instance|discrete|continuous|decision|utility|function|temporal)$)"
# pgmpy finds its keywords inside names too, as in `defaulted` and `lymph_node`.
_BIF_NAME = f"(?!.*(?:table|default)[0-9eE]){_NO_BIF_WORD}{_IDENTIFIER}"
_NET_NAME = f"(?!.*node$){_NO_NET_WORD}{_IDENTIFIER}"
_BIF = Spelling(_BIF_NAME, f"{_NO_BIF_WORD}[A-Za-z_][A-Za-z0-9_.-]*|-?[0-9]+")
_NET = Spelling(_NET_NAME, "(?!.*//)[A-Za-z0-9_.<>=+/-]+")


@dataclass(frozen=True)
class Format:
    """A file format. Its module has `read(source)` and, if it holds any `kinds`, `write(model, note)`.

    Attributes:
        kinds: The kinds of model that can be saved in it.
        spelling: The labels that it can hold; None if it holds every model as it is.
        xml: Whether it is XML, whose reader finds the note itself.
    """

    title: str
    module: str
    extensions: tuple[str, ...]
    kinds: tuple[str, ...]
    spelling: Spelling | None
    xml: bool = False

    @cached_property
    def code(self) -> ModuleType:
        return import_module(f"pgmbridge.io.{self.module}")


FORMATS = (
    Format("pgmbridge", "pgmb", (".pgmb",), (*_NETWORKS, "spn", "spmn"), None),
    Format("BIF", "bif", (".bif",), ("bn",), _BIF),
    Format("XMLBIF", "xmlbif", (".xmlbif", ".bifxml", ".xml"), _DIRECTED, Spelling(_XML_TEXT, _XML_TEXT), xml=True),
    Format("Hugin NET", "hugin", (".net",), _DIRECTED, _NET),
    Format("GeNIe XDSL", "xdsl", (".xdsl",), _DIRECTED, Spelling(_IDENTIFIER, _IDENTIFIER), xml=True),
    Format("Netica", "netica", (".dne", ".dnet"), (), Spelling(_IDENTIFIER, _IDENTIFIER)),
    Format("UAI", "uai", (".uai",), _NETWORKS, Spelling()),
    Format("libDAI", "libdai", (".fg",), _NETWORKS, Spelling(free_names=True)),
    Format("DeeProb-kit JSON", "deeprob", (".json",), ("spn",), Spelling(free_names=True, free_states=True)),
    Format("Juice JPC", "juice", (".jpc",), ("spn",), Spelling(free_names=True)),
    Format("PSDD", "juice", (".psdd",), (), Spelling(free_names=True)),
)


def load(path: PathLike, *, order: Sequence[str] | None = None) -> Model | SPMN:
    """Read a model. Loading never runs code, and opens no other file.

    Text that is not Unicode is read in the code page `pgmbridge.settings.encoding`.

    Args:
        path: The file. Its extension gives the format, and may be followed by `.gz`.
        order: For an influence diagram whose arcs leave it open, the decisions in the order in which they are taken.

    Returns:
        The model. A file with decision or utility nodes gives an `SPMN`.

    Raises:
        FormatError: The file is malformed, is past a limit, could be read in two ways, or holds another kind of model.
        InvalidModel: Its numbers or its graph do not make a valid model.
        TooLarge: It would not fit `pgmbridge.settings.memory`.

    Examples:
        >>> import pgmbridge as pb, tempfile
        >>> save(pb.catalog.asia(), path := tempfile.mkdtemp() + "/asia.bif")
        >>> load(path).parents["either"]
        ('lung', 'tub')
    """
    form = format_of(path)
    source = Source(path)
    if form.spelling is None:
        model, state, arrays = form.code.load_checkpoint(path)
        if isinstance(state, dict) and "utilities" in state:
            model = _decisions().from_checkpoint(source, model, state, arrays)
    else:
        source.require_room()
        if not form.xml:
            find_note(source)
        model = restored(source, form.code.read(source), form.spelling)
    if isinstance(model, InfluenceDiagram):
        return _decisions().solved(model, order, source.path)
    if order is not None:
        raise InvalidQuery(f"{source.path} leaves no order of decisions open, so `order` does not apply.")
    return model


def save(model: Model | SPMN, path: PathLike) -> None:
    """Write a model in full precision, replacing `path` only once the file is whole. `.pgmb` holds every model.

    Where a format cannot spell a name or a state so that other programs read it, they see a stand-in and a warning
    says so. The original is kept in a comment, from which `load` restores it.

    Args:
        model: A model of any kind, or an `SPMN`.
        path: The file. Its extension gives the format, and may be followed by `.gz`.

    Raises:
        FormatError: The format cannot hold the model. The message names one that can.

    Examples:
        >>> import pgmbridge as pb, tempfile
        >>> save(pb.catalog.asia(), path := tempfile.mkdtemp() + "/asia.net.gz")
        >>> load(path)
        <BayesianNetwork: 8 variables, size 36>
    """
    if not isinstance(model, Model) and not isinstance(model, _decisions().SPMN):
        raise InvalidQuery(f"save(model, path) takes a model first, not a {type(model).__name__}.")
    form = format_of(path)
    _check_kind(model, form)
    if isinstance(model, SPN):
        model.check()
    if form.spelling is None:
        checkpoint = (model,) if isinstance(model, Model) else _decisions().to_checkpoint(model)
        form.code.save_checkpoint(checkpoint[0], path, *checkpoint[1:])
        return
    stored = _as_stored(model, form)
    spelled, note, change = respelled(stored, form.spelling, integers=model.kind == "spn")
    with text_output(path) as file:
        file.writelines(form.code.write(spelled, note))
    if change:
        warnings.warn(
            f"{form.title} cannot spell every label of this model, so other programs will see {change}. pgmbridge "
            f"restores the labels from a comment in {path}. A .pgmb file holds them as they are.",
            stacklevel=2,
        )
    if peers := _misreaders(stored, form):
        way = ".bifxml" if model.kind == "bn" else "pgmbridge.to_pyagrum"
        warnings.warn(
            f"{path} follows the {form.title} standard, which {' and '.join(peers)} would misread, taking the axes of "
            f"its tables in another order. Use {way} there.",
            stacklevel=2,
        )


def load_evidence(path: PathLike, model: Model | SPMN) -> dict[str, Hashable]:
    """Read a UAI evidence file, with or without the leading count of cases.

    Args:
        path: The file.
        model: The model whose variables and states the file numbers.

    Returns:
        The observations, for `given`.

    Raises:
        FormatError: The file is malformed, holds several cases, or does not fit the model.

    Examples:
        >>> import pgmbridge as pb, pathlib, tempfile
        >>> _ = (path := pathlib.Path(tempfile.mkdtemp(), "asia.evid")).write_text("1 0 1")
        >>> load_evidence(path, pb.catalog.asia())
        {'asia': 'no'}
    """
    source = Source(path)
    source.require_room()
    return import_module("pgmbridge.io.uai").read_evidence(source, model.variables)


def _decisions() -> ModuleType:
    """It imports pandas, which other files do without."""
    return import_module("pgmbridge.io.decisions")


def _check_kind(model: Model | SPMN, form: Format) -> None:
    if model.kind in form.kinds:
        return
    able = ", ".join(other.extensions[0] for other in FORMATS if model.kind in other.kinds)
    if not form.kinds:
        raise FormatError(f"{form.title} files can be read but not written. Save this {model.title} as {able}.")
    other_way = f", or convert it to {form.kinds[0]!r} first" if isinstance(model, Model) else ""
    raise FormatError(f"{form.title} cannot hold a {model.title}. Save it as {able}{other_way}.")


def _as_stored(model: Model | SPMN, form: Format) -> Stored:
    """The model with plain tables, or the influence diagram of an SPMN."""
    from pgmbridge.converters.to_tables import with_tables

    if not model.variables:
        raise FormatError(f"{form.title} cannot hold a model with no variables. A .pgmb file can.")
    try:
        return with_tables(model) if isinstance(model, Model) else model.explicit_diagram()
    except NotRepresentable as error:
        raise FormatError(f"{form.title} holds only tables. {error} A .pgmb file holds it as it is.") from None


def _misreaders(model: Stored, form: Format) -> list[str]:
    """The libraries that would silently load another distribution from the file."""
    if form.module not in ("xdsl", "uai") or isinstance(model, InfluenceDiagram):
        return []
    axes = max(map(len, model.structure.scopes), default=0) if isinstance(model.structure, Network) else 2
    if model.kind != "bn":
        return ["pyAgrum"] if axes > 1 else []
    misreads = {"pyAgrum": axes > 2, "pgmpy": axes > 1 and form.module == "uai"}
    return [peer for peer, is_wrong in misreads.items() if is_wrong]


def format_of(path: PathLike) -> Format:
    """The format that a file's name calls for."""
    suffix = extension(path)[0]
    for form in FORMATS:
        if suffix in form.extensions:
            return form
    known = ", ".join(form.extensions[0] for form in FORMATS)
    problem = f"{suffix} is not a model format" if suffix else "The name has no extension to give its format"
    raise FormatError(f"{path}: {problem}. Use one of {known}, with or without .gz.")
