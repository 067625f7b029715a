"""Training for one target: naive Bayes as a logistic regression, and the pooling of several models' posteriors."""

from __future__ import annotations

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import log_softmax, logsumexp, softmax

from pgmbridge.core.arrays import Floats, Ints
from pgmbridge.core.binning import as_histograms
from pgmbridge.learn.cases import for_model
from pgmbridge.learn.circuits.assembly import Assembly
from pgmbridge.learn.circuits.coding import Coding
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN

_RIDGE = 2.0
_EVEN_PULL = 30.0  # how firmly the pooling weights are held near an even average, in nats


def naive_bayes(model: Model, data: pd.DataFrame, weights: Floats, target: str) -> SPN:
    """The naive Bayes SPN over a model's visible variables that maximises P(target | the others).

    Each class has its columns' own distributions, tilted by the terms of a logistic regression. The tilts' totals move
    into the weight of the class, so the posterior is the regression's, and a missing value can be summed out.
    """
    visible = model.variables.positions(model.visible)
    domain = model.variables.take(visible)
    cases = for_model(model, data, weights=weights).train
    cases = cases.with_cells(cases.cells[visible])
    coding = Coding(domain, cases)
    rows = coding.rows(cases)
    aim = domain.position(target)
    others = [v for v in range(len(domain)) if v != aim]
    features = [_features(coding, v) for v in others]
    design = np.column_stack(
        [*(table[rows.codes[v]] for v, table in zip(others, features, strict=True)), np.ones(len(rows))]
    )
    *slopes, [logs] = np.split(
        _logistic_regression(design, rows.codes[aim], rows.counts, coding.shares[aim]),
        np.cumsum([table.shape[1] for table in features], dtype=np.int64),
    )
    assembly = Assembly(coding.cards)
    leaves = [assembly.indicators(aim)]
    for v, table, own in zip(others, features, slopes, strict=True):
        tilted = np.log(coding.shares[v])[:, None] + table[:-1] @ own
        logs = logs + logsumexp(tilted, axis=0)
        leaves.append(assembly.categoricals(np.full(len(logs), v), softmax(tilted, axis=0).T))
    root = assembly.sums(assembly.products(np.column_stack(leaves)), softmax(logs))
    return SPN.from_structure(domain, as_histograms(assembly.circuit(root), coding.bins))


def _features(coding: Coding, variable: int) -> Floats:
    """(code, feature) A number's score or a state's indicator, centred. The last row, of zeros, is for a gap."""
    table = coding.scores(variable)[:, None] if coding.is_binned[variable] else np.eye(coding.cards[variable])
    return np.vstack([table - coding.shares[variable] @ table, np.zeros(table.shape[1])])


def _logistic_regression(design: Floats, classes: Ints, counts: Floats, shares: Floats) -> Floats:
    """(feature, class) The slopes of the log-odds under a ridge penalty. The last feature is a constant."""
    start = np.zeros((design.shape[1], len(shares)))
    start[-1] = np.log(shares)
    marks = np.eye(len(shares))[classes]

    def loss(flat: Floats) -> tuple[float, Floats]:
        moves = flat.reshape(start.shape)
        logs = log_softmax(design @ (start + moves), axis=1)
        gradient = design.T @ ((np.exp(logs) - marks) * counts[:, None]) + _RIDGE * moves
        return _RIDGE * (flat @ flat) / 2 - counts @ logs[np.arange(len(classes)), classes], gradient.ravel()

    found = minimize(loss, np.zeros(start.size), jac=True, method="L-BFGS-B", options={"maxiter": 200})
    return start + found.x.reshape(start.shape)


def pooled(logs: Floats, weights: Floats) -> Floats:
    """The weighted geometric mean of posteriors, whose logs have the axes (model, case, class)."""
    return softmax(np.tensordot(weights, logs, 1), axis=1)


def pooling_weights(logs: Floats, truth: Ints, counts: Floats) -> Floats:
    """The weights with which `pooled` best predicts the true classes of cases that occur `counts` times."""
    even = np.full(len(logs), 1 / len(logs))

    def loss(weights: Floats) -> float:
        own = log_softmax(np.tensordot(weights, logs, 1), axis=1)[np.arange(len(truth)), truth]
        return float(_EVEN_PULL * np.sum((weights - even) ** 2) - own @ counts) / counts.sum()

    return minimize(loss, even, bounds=[(0, 1)] * len(logs)).x
