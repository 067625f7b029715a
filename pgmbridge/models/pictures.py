"""What each view of `Model.draw` asks of the model, before `pgmbridge.drawing` draws it."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from pgmbridge import drawing, graphs
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.core.evidence import Evidence, Given, Likelihood
from pgmbridge.core.variables import Names, Variable
from pgmbridge.drawing.glyphs import SOFT
from pgmbridge.drawing.style import from_log
from pgmbridge.drawing.subjects import Extent, Marks, NodeMarks

if TYPE_CHECKING:
    from pgmbridge.drawing.picture import Picture
    from pgmbridge.models.model import Model
    from pgmbridge.models.spn import SPN

VIEWS = ("structure", "posterior", "mpe", "values", "regions", "diagrams", "junction-tree")


def draw(
    model: Model,
    view: str | None,
    given: Given,
    trails: tuple[Names, Names] | None,
    around: Names,
    radius: int,
    limit: int | None,
    options: dict[str, Any],
) -> Picture:
    """The work of `Model.draw`."""
    if hasattr(view, "items"):
        raise InvalidQuery("The first argument of `draw` names a view. Pass evidence as draw(given={...}).")
    if trails is not None:
        if view or around or limit:
            raise InvalidQuery("A picture of trails chooses what to show, so it takes no `view`, `around` or `limit`.")
        return _trails(model, trails, given, options)
    view = view or ("structure" if given is None else "posterior")
    check_choice("view", view, VIEWS)
    interest = Evidence.of(model.variables, given).touched.nonzero()[0].tolist()
    return _view(model, view, given, Extent(limit, model.variables.positions(around), radius, interest), options)


def _view(model: Model, view: str, given: Given, extent: Extent, options: dict[str, Any]) -> Picture:
    if view in ("values", "regions") and model.kind != "spn":
        raise InvalidQuery(f"Only an SPN has the view {view!r}. Draw pgmbridge.convert(model, 'spn').")
    if options and view not in ("posterior", "mpe"):
        raise InvalidQuery(f"The view {view!r} has no option {next(iter(options))!r}.")
    if view == "junction-tree":
        around = [model.variables.names[v] for v in extent.around]
        return drawing.junction_tree(graphs.junction_tree(model), around, extent.radius, extent.limit)
    observed = {} if given is None else {name: in_words(model.variables[name], value) for name, value in given.items()}
    marks = Marks(observed, set(model.latent))
    notes = None
    note = ""
    if view == "diagrams":
        return drawing.decision_diagrams(model, marks, extent)
    if view == "posterior":
        marks = Marks(observed, marks.hidden, model.marginals(given, **options))
        note = f"Estimated by {options['method']}." if options.get("method", "exact") != "exact" else ""
    elif view == "values":
        notes = NodeMarks(logs=cast("SPN", model).node_values(given, log=True))
    elif view == "mpe":
        for name in options:
            check_choice("option for an explanation", name, ("over", "method") if model.kind == "spn" else ("over",))
        best = model.mpe(given, **options)
        chosen = {name: in_words(model.variables[name], value) for name, value in best.assignment.items()}
        marks = Marks(observed, marks.hidden, chosen=chosen)
        notes = NodeMarks(tree=cast("SPN", model).selected_tree(given, **options)) if model.kind == "spn" else None
        what = "This assignment and the evidence have" if observed else "This assignment has"
        note = f"{what} probability {from_log(best.log_prob)}." + ("" if best.exact else " Another may have more.")
    return drawing.model_picture(model, marks, extent, notes, view == "regions", note)


def _trails(model: Model, ends: tuple[Names, Names], given: Given, options: dict[str, Any]) -> Picture:
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise InvalidQuery(f"Trails run between two variables, as in trails=('rain', 'wet'), not {ends!r}.")
    if model.kind == "spn":
        raise InvalidQuery("An SPN has no trails between its variables. Draw pgmbridge.convert(model, 'bn').")
    for name in options:
        check_choice("option for trails", name, ("context",))
    return drawing.trails(model.graph, model.why(*ends, () if given is None else given, **options))


def in_words(variable: Variable, value: Any) -> str:
    """An observed or chosen value, as a picture shows it."""
    if isinstance(value, Likelihood):
        return SOFT
    state = variable.decode(variable.encode(value))
    return str(state) if variable.states else f"{state:.6g}"
