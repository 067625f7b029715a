"""The training, validation and test rows of `pgmbridge learn`, from their files to what a learner takes."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pgmbridge.core.errors import InvalidQuery
from pgmbridge.data.reading import load_parts
from pgmbridge.io.source import is_number
from pgmbridge.learn.columns import dataset
from pgmbridge.learn.ranges import discretize
from pgmbridge.models.model import Model

Tables = dict[str, pd.DataFrame]
"""The rows under "train", and perhaps others under "valid" and "test"."""

_BINS = 4


def read_tables(data: list[Path], valid: Path | None, test: str | None, model: Model | None) -> Tables:
    """`test` is a file or a share of the data. A share is the same rows whatever the seed, so that runs compare."""
    share = float(test) if test and is_number(test) and not Path(test).is_file() else None
    others = {role: Path(path) for role, path in (("valid", valid), ("test", test if share is None else None)) if path}
    rows, starts = load_parts([*data, *others.values()], model)
    ends = starts[len(data) :].tolist()
    tables = {role: rows[start:end] for role, start, end in zip(["train", *others], [0, *ends], ends, strict=False)}
    rows = tables["train"]
    if share is not None:
        if not (0 < share < 1 and 0 < round(share * len(rows)) < len(rows)):
            raise InvalidQuery(f"--test takes a file or a share such as 0.2, and {test} of {len(rows):,} rows is none.")
        held = np.random.default_rng(0).permutation(len(rows)) < round(share * len(rows))
        tables |= {"train": rows[~held], "test": rows[held]}
    return tables


def prepared(
    tables: Tables, model: Model | None, kind: str, types: dict[str, str], bins: int | None
) -> tuple[Tables, dict[str, Any]]:
    """The tables without ignored columns and with measurements cut where needed, and the `types` to learn with.

    The columns' types and states come from all the rows, so that each can be scored. Cuts come from the training rows.
    """
    if model is not None:
        return {role: table.drop(columns=list(types), errors="ignore") for role, table in tables.items()}, {}
    discrete_only = kind in ("bn", "mn", "fg") and bins is None
    domain = dataset(pd.concat(tables.values()), types=types, prefer_discrete=discrete_only).domain
    tables = {role: table[list(domain.names)] for role, table in tables.items()}
    known = dict(domain)
    if (discrete_only or bins is not None) and not domain.cards.all():
        count = _BINS if bins is None else bins
        tables = {role: discretize(table, count, tables["train"], known) for role, table in tables.items()}
        known = {name: variable for name, variable in known.items() if variable.states}
    return tables, known
