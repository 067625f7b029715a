"""What each view of `Model.draw` asks of the model, before `pgmbridge.drawing` draws it."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from pgmbridge import drawing, graphs
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.core.events import event_text, is_event
from pgmbridge.core.evidence import Evidence, Given, Likelihood
from pgmbridge.core.factors import table_size
from pgmbridge.core.results import Marginals
from pgmbridge.core.table import Table, conditional_table, table_of
from pgmbridge.core.variables import Names, Variable
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.diagrams import decision_diagrams
from pgmbridge.drawing.networks import compared
from pgmbridge.drawing.picture import Picture
from pgmbridge.drawing.placement import Placement, placed
from pgmbridge.drawing.regions import region_sketch
from pgmbridge.drawing.scene import Scene
from pgmbridge.drawing.sketch import Sketch
from pgmbridge.drawing.style import BLUE, ORANGE, from_log, name_list, shortened
from pgmbridge.drawing.subjects import Extent, Marks, NodeMarks
from pgmbridge.drawing.tables import with_tables
from pgmbridge.drawing.views import model_picture, model_sketch

if TYPE_CHECKING:
    from pgmbridge.models.factored import NetworkModel
    from pgmbridge.models.model import Model
    from pgmbridge.models.spn import SPN

Options = dict[str, Any]

VIEWS = ("structure", "posterior", "mpe", "tables", "values", "regions", "diagrams", "junction-tree")
_MOST_TABLES = 60
_LARGEST_TABLE = 1_000_000


def placement_of(model: Model, positions: Any, rows: Any, like: Any) -> Placement | None:
    """The layout that one of these arguments of `Model.draw` asks for."""
    if sum(argument is not None for argument in (positions, rows, like)) > 1:
        raise InvalidQuery("Give only one of `positions`, `rows` and `like`.")
    if like is not None:
        picture = like.draw() if hasattr(like, "draw") else like
        if not isinstance(picture, Picture):
            raise InvalidQuery(f"`like` is a model or a picture, not a {type(like).__name__}.")
        return picture.placement
    if positions is None and rows is None:
        return None
    if model.kind == "spn":
        raise InvalidQuery("An SPN has no node per variable, so it takes no `positions` or `rows`.")
    placement = Placement.at(positions) if rows is None else Placement.in_rows(rows)
    names = [model.variables.names[v] for v in model.variables.positions(cast(Names, list(placement.points)))]
    return replace(placement, points=dict(zip(names, placement.points.values(), strict=True)))


def draw(
    model: Model, view: Any, given: Given, extent: Extent, against: Any, placement: Placement | None, options: Options
) -> Picture:
    """The picture of one view."""
    view = _checked_view(model, view, given, against)
    if options and view not in ("posterior", "mpe"):
        raise InvalidQuery(f"The view {view!r} has no option {next(iter(options))!r}.")
    if view in ("junction-tree", "diagrams") and (placement or against is not None):
        raise InvalidQuery(f"The view {view!r} takes no `positions`, `rows`, `like` or `against`.")
    if extent.radius is not None and view != "junction-tree" and (view == "diagrams" or model.kind in ("rbm", "spn")):
        raise InvalidQuery("`radius` is for the graphs of networks. Use `limit` to show more or less of this picture.")
    marks = marks_of(model, given)
    extent = replace(extent, interest=sorted(model.variables.positions(list(marks.observed))))
    if view == "junction-tree":
        around = [model.variables.names[v] for v in extent.around]
        return drawing.junction_tree(graphs.junction_tree(model), around, extent.radius, extent.limit, marks.observed)
    if view == "diagrams":
        return decision_diagrams(model, marks, extent)
    notes = None
    note = ""
    keys: list[Scene] = []
    if view == "posterior":
        others, keys = ({}, []) if against is None else _second_bars(model, given, against, options)
        marks = replace(marks, posteriors=model.marginals(given, **options), others=others)
        note = "" if options.get("method", "exact") == "exact" else f"Estimated by {options['method']}."
    elif view == "mpe":
        marks, notes, note = _with_explanation(model, marks, given, options)
    elif view == "values":
        notes = NodeMarks(logs=cast("SPN", model).node_values(given, log=True))
    elif view == "tables" and len(model.variables) > _MOST_TABLES and not extent.limit:
        extent = replace(extent, limit=_MOST_TABLES // 3)
    sketch = region_sketch(model, extent) if view == "regions" else model_sketch(model, marks, extent, notes)
    sketch = replace(sketch, legend=[*sketch.legend, *keys])
    if _has_edges_to_compare(model, against):
        _shared_names(model, against.variables)
        sketch = compared(replace(sketch, groups=()), against.graph.edges, directed=against.kind == "bn")
    if view == "tables":
        sketch = _with_tables(cast("NetworkModel", model), sketch, placement)
    else:
        sketch = placed(sketch, placement)
    return model_picture(model, sketch, marks, extent, note)


def _checked_view(model: Model, view: Any, given: Given, against: Any) -> str:
    """The view, once it is clear that it suits the model and what it is set against."""
    if hasattr(view, "items"):
        raise InvalidQuery("The first argument of `draw` names a view. Pass evidence as draw(given={...}).")
    has_bars = hasattr(against, "items") and not isinstance(against, Table)
    view = view or ("posterior" if given is not None or has_bars else "structure")
    check_choice("view", view, VIEWS)
    if view in ("values", "regions") and model.kind != "spn":
        raise InvalidQuery(f"Only an SPN has the view {view!r}. Draw pgmbridge.convert(model, 'spn').")
    if view == "tables" and model.kind in ("rbm", "spn"):
        raise InvalidQuery(f"This {model.title} has no tables. Draw pgmbridge.convert(model, 'fg').")
    if against is not None and not has_bars and not hasattr(against, "marginals"):
        raise InvalidQuery(
            f"`against` is evidence, a model or a result of `marginals`, not a {type(against).__name__}."
        )
    if against is not None and view != "posterior" and not _has_edges_to_compare(model, against):
        raise InvalidQuery("Only Bayesian and Markov networks compare their edges. Try draw('posterior', against=...).")
    return view


def draw_trails(model: Model, ends: Any, given: Given, placement: Placement | None, options: Options) -> Picture:
    """The picture of the trails between two variables or sets."""
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise InvalidQuery(f"Trails run between two variables, as in trails=('rain', 'wet'), not {ends!r}.")
    if model.kind == "spn":
        raise InvalidQuery("An SPN has no trails between its variables. Draw pgmbridge.convert(model, 'bn').")
    for name in options:
        check_choice("option for trails", name, ("context",))
    return drawing.trails(model.graph, model.why(ends[0], ends[1], given, **options), placement)


def marks_of(model: Model, given: Given) -> Marks:
    """Which variables are hidden, and which are observed to be what."""
    touched = Evidence.of(model.variables, given).touched
    said = ((model.variables.position(name), value) for name, value in (() if given is None else given.items()))
    variables = model.variables.ordered
    observed = {variables[v].name: in_words(variables[v], value) for v, value in said if touched[v]}
    return Marks(observed, set(model.latent), names=model.variables.names)


def in_words(variable: Variable, value: Any) -> str:
    """An observed or chosen value, as a picture shows it."""
    if isinstance(value, Likelihood):
        return glyphs.SOFT
    if is_event(value) and variable.find(value) is None:
        return "∈ " + shortened(event_text(value), 24)
    state = variable.decode(variable.encode(value))
    return shortened(state, 18, variable.states) if variable.states else f"{state:.6g}"


def _second_bars(model: Model, given: Given, against: Any, options: Options) -> tuple[Marginals, list[Scene]]:
    """The posteriors to set beside the model's, and a legend that says whose each are."""
    if isinstance(against, Marginals):
        others = against
        words = "this answer", f"the {others.diagnostics.method} estimate" if others.diagnostics else "the other answer"
    elif hasattr(against, "items"):
        others = model.marginals(against, **options)
        words = _evidence_in_words(model, given), _evidence_in_words(model, against)
    else:
        others = against.marginals(given, **options)
        words = "this model", "the other model"
    for name in _shared_names(model, others):
        variable = model.variables[name]
        other = others[name]
        if variable.states and isinstance(other, Table) and all(variable.find(state) is None for state in other):
            raise InvalidQuery(f"The two have no state of {name!r} in common, so its bars cannot be matched.")
    return others, [glyphs.line_key(words[0], BLUE, 4.5), glyphs.line_key(words[1], ORANGE, 4.5)]


def _shared_names(model: Model, names: Iterable[str]) -> list[str]:
    """Those of the other side's variables that the model has too, which must be some."""
    if shared := [name for name in names if name in model.variables]:
        return shared
    raise InvalidQuery("The two have no variable in common, so there is nothing to compare.")


def _with_explanation(
    model: Model, marks: Marks, given: Given, options: Options
) -> tuple[Marks, NodeMarks | None, str]:
    for name in options:
        check_choice("option for an explanation", name, ("over", "method", "seconds"))
    best = model.mpe(given, **options)
    chosen = {name: in_words(model.variables[name], value) for name, value in best.assignment.items()}
    notes = None
    if model.kind == "spn":
        explained = {**({} if given is None else given), **best.assignment}
        notes = NodeMarks(tree=cast("SPN", model).selected_tree(explained, over=()))
    what = "This assignment and the evidence have" if marks.observed else "This assignment has"
    note = f"{what} probability {from_log(best.log_prob)}." + ("" if best.exact else " Another may have more.")
    return replace(marks, chosen=chosen), notes, note


def _has_edges_to_compare(model: Model, other: Any) -> bool:
    return {model.kind, getattr(other, "kind", None)} <= {"bn", "mn"}


def _evidence_in_words(model: Model, given: Given) -> str:
    statements = marks_of(model, given).statements
    return f"given {', '.join(name_list(statements, 4))}" if statements else "without evidence"


def _with_tables(model: NetworkModel, sketch: Sketch, placement: Placement | None) -> Sketch:
    """Put beside the nodes that are shown each table that belongs to them, unless it is too large to write out."""
    variables = model.variables
    tables: list[tuple[Sequence[Hashable], Table]] = []
    wanted = 0
    for factor, scope in enumerate(model.structure.scopes):
        names = [variables.names[v] for v in scope]
        owners: Mapping[str, Sequence[Hashable]] = {"bn": names[-1:], "mn": names, "fg": [(factor,)]}
        if not all(owner in sketch.nodes for owner in owners[model.kind]):
            continue
        wanted += 1
        if 0 < table_size(variables.cards, scope) <= _LARGEST_TABLE and len(tables) < _MOST_TABLES:
            tables.append((owners[model.kind], _shown_table(model, factor)))
    if len(tables) < wanted:
        sketch = replace(sketch, note=f"{sketch.note} Showing {len(tables):,} of {wanted:,} tables.")
    return with_tables(sketch, tables, placement)


def _shown_table(model: NetworkModel, factor: int) -> Table:
    """A factor under the name that `steps` gives it. Weights beyond the range of a float show as energies."""
    axes = model._axes(factor)
    weights = model._weights(factor)
    if model.kind == "bn":
        return conditional_table(axes, model._shaped(factor, weights.linear))
    if weights.fits:
        return table_of(axes, model._shaped(factor, weights.linear), f"φ{factor + 1}")
    return table_of(axes, model._shaped(factor, 0.0 - weights.logs), f"−log φ{factor + 1}")
