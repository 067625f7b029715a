"""The elimination plan of a conversion: the user's order, or else the best that a thorough search finds."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np

from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.graphs.plan import Plan
from pgmbridge.graphs.skeleton import skeleton_of
from pgmbridge.graphs.triangulation import Order, chosen_plan
from pgmbridge.models.model import Model

_searched: WeakKeyDictionary[Model, Plan] = WeakKeyDictionary()


def plan_for(model: Model, order: Order = None) -> Plan:
    """The plan that eliminates a model's variables.

    A continuous variable or a count is taken to have one state, and goes first. It is in one factor only, so that
    widens no bucket. A dense RBM needs no search: its larger layer goes first, and so becomes the children.
    """
    if order is None and model in _searched:
        return _searched[model]
    skeleton = skeleton_of(model)
    discrete = model.variables.cards > 0
    if order is None and isinstance(machine := model.structure, Boltzmann) and machine.weights.all():
        visible, hidden = np.split(np.arange(len(discrete)), [len(machine.weights)])
        parents_first = np.concatenate(sorted((hidden, visible), key=len))
        plan = Plan.of(skeleton.hypergraph, parents_first[::-1].copy())
    else:
        plan = chosen_plan(skeleton, order)
    if not discrete.all():
        plan = Plan.of(plan.graph, plan.order[np.argsort(discrete[plan.order], kind="stable")])
    if order is None:
        _searched[model] = plan
    return plan
