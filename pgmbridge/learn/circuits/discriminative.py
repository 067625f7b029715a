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
from pgmbridge.learn.circuits.regression import Features, softmax_regression
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN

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
    features = Features(coding, coding.rows(cases))
    aim = domain.position(target)
    slopes = softmax_regression(features, aim)
    assembly = Assembly(coding.cards)
    leaves = [assembly.indicators(aim)]
    logs = slopes[-1]
    for v in sorted(set(range(len(domain))) - {aim}):
        tilted = np.log(features.shares[v])[:, None] + features.of_codes[v][:-1] @ slopes[features.columns[v]]
        logs = logs + logsumexp(tilted, axis=0)
        leaves.append(assembly.categoricals(np.full(len(logs), v), softmax(tilted, axis=0).T))
    root = assembly.sums(assembly.products(np.column_stack(leaves)), softmax(logs))
    return SPN.from_structure(domain, as_histograms(assembly.circuit(root), coding.bins))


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
