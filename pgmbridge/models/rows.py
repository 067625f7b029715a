"""The labels around questions about rows of data: their probabilities, their gaps, and one variable's posterior."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from pgmbridge.core import data as rows
from pgmbridge.core.arrays import Floats
from pgmbridge.core.budget import require_memory
from pgmbridge.core.dag import Dag
from pgmbridge.core.errors import ImpossibleEvidence, InvalidQuery, UnknownName, check_choice, listing, nearest
from pgmbridge.core.events import is_event
from pgmbridge.core.evidence import Evidence, Likelihood
from pgmbridge.core.table import label_index
from pgmbridge.core.variables import Names
from pgmbridge.inference.imputation import complete
from pgmbridge.models.queries import normalizable

if TYPE_CHECKING:
    import pandas as pd

    from pgmbridge.models.model import Model


def log_prob(model: Model, data: Mapping[str, Any] | rows.Data, unseen: str) -> float | Floats:
    """The work of `Model.log_prob`."""
    engine = normalizable(model.engine)
    if not rows.is_one_case(data):
        return engine.log_weights(_cells(model, data, unseen)) - engine.log_partition
    case = {str(name): cell for name, cell in data.items()}
    if unseen != "error":
        plain = {name: cell for name, cell in case.items() if not is_event(cell) and not isinstance(cell, Likelihood)}
        is_gap = np.isnan(_cells(model, plain, unseen)[:, 0])
        case = {name: case[name] for name in case if name not in plain or not is_gap[model.variables.position(name)]}
    known = {name: cell for name, cell in case.items() if not rows.is_missing(model.variables[name], cell)}
    return engine.log_weight(Evidence.of(model.variables, known)) - engine.log_partition


def imputed(model: Model, data: rows.Data, keep: Names, unseen: str) -> pd.DataFrame:
    """The work of `Model.impute`."""
    frame = rows.as_frame(model.variables, data, model.latent)
    is_variable, _ = _sort_columns(model, frame, keep)
    known = frame if is_variable.all() else frame.loc[:, is_variable]
    columns = rows.column_positions(model.variables, known)
    cells = _cells(model, known, unseen)
    filled = complete(model.engine, cells, columns)
    _refuse_impossible(frame, filled[columns], "its missing cells have")
    result = rows.with_cells(model.variables, known, filled, np.isnan(cells))
    for place in np.flatnonzero(~is_variable).tolist():
        result.insert(place, frame.columns[place], frame.iloc[:, place])
    return result


def posteriors(model: Model, data: rows.Data, target: str, keep: Names, unseen: str) -> pd.DataFrame:
    """The work of `Model.predict_proba`."""
    import pandas as pd

    variable = model.variables[target]
    if not variable.states:
        raise InvalidQuery(
            f"{target!r} has no states. `impute` gives its mean for each row, and `query` a Mixture. "
            f"If its numbers are classes, learn the model with types={{{target!r}: 'discrete'}}."
        )
    frame = rows.as_frame(model.variables, data, model.latent)
    is_variable, is_kept = _sort_columns(model, frame, keep)
    if clash := [name for name in frame.columns[is_kept] if variable.find(name) is not None]:
        raise InvalidQuery(f"The column {clash[0]!r} cannot be kept, since a state of {target!r} has that name.")
    require_memory(24 * len(variable.states) * len(frame), f"The posteriors of {len(frame):,} rows", "Pass fewer rows.")
    is_evidence = is_variable & (np.array(rows.column_names(frame), object) != target)
    cells = _cells(model, frame if is_evidence.all() else frame.loc[:, is_evidence], unseen)
    probabilities = model.engine.posteriors(cells, model.variables.position(target))
    _refuse_impossible(frame, probabilities, f"{target!r} has")
    result = pd.DataFrame(probabilities.T, frame.index, label_index(variable.states), copy=False)
    return pd.concat([frame.loc[:, is_kept], result], axis=1) if is_kept.any() else result


def _sort_columns(model: Model, frame: pd.DataFrame, keep: Names) -> tuple[np.ndarray, np.ndarray]:
    """Which columns are variables, and which are named in `keep`. Each must be one or the other."""
    names = rows.column_names(frame)
    kept = {str(name) for name in ([keep] if isinstance(keep, str | int) else keep)}
    if absent := sorted(kept.difference(names)):
        raise InvalidQuery(f"`keep` names {listing(absent)}, which the data lack.{nearest(absent[0], names)}")
    if strangers := [name for name in names if name not in model.variables and name not in kept]:
        raise UnknownName(
            f"The model has no variable {listing(strangers)}.{nearest(strangers[0], model.variables.names)} "
            f"Rename or drop the column, or pass it through with keep={strangers[:5]}."
        )
    return np.array([name in model.variables for name in names], bool), np.array([name in kept for name in names], bool)


def _cells(model: Model, data: rows.Data, unseen: str) -> Floats:
    check_choice("value of `unseen`", unseen, ("error", "missing"))
    if unseen == "error":
        try:
            return rows.encode(model.variables, data, model.latent)
        except UnknownName as error:
            if error.__suppress_context__:  # about a column, and not a cell
                raise
            raise UnknownName(f"{error} To sum such cells out, pass unseen='missing'.") from None
    cells = rows.encode(model.variables, data, model.latent, lenient=True)
    dag = model.structure if isinstance(model.structure, Dag) else getattr(model.structure, "diagrams", None)
    for variable, leaves in {} if dag is None else dag.numeric_distributions.items():
        cells[variable, ~leaves.has_place_for(cells[variable])] = np.nan
    return cells


def _refuse_impossible(frame: pd.DataFrame, answers: Floats, subject: str) -> None:
    if (stuck := np.isnan(answers).any(axis=0)).any():
        raise ImpossibleEvidence(
            f"Row {frame.index[np.argmax(stuck)]} has probability zero under this model, so {subject} no posterior. "
            "Correct the row or leave it out."
        )
