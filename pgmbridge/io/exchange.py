"""Models to and from pgmpy and scikit-learn, which are imported on first use."""

from __future__ import annotations

from itertools import combinations
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from pgmbridge.converters.to_tables import with_tables
from pgmbridge.core.errors import InvalidModel, NotRepresentable, listing
from pgmbridge.core.table import Table
from pgmbridge.core.variables import Domain, discrete
from pgmbridge.io.plain import declarations, merged_factors
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.markov import FactorGraph, MarkovNetwork
from pgmbridge.models.model import Model
from pgmbridge.models.rbm import RBM

if TYPE_CHECKING:
    import pgmpy.models
    from sklearn.neural_network import BernoulliRBM

    PgmpyModel: TypeAlias = (
        pgmpy.models.DiscreteBayesianNetwork | pgmpy.models.DiscreteMarkovNetwork | pgmpy.models.FactorGraph
    )


def from_pgmpy(model: PgmpyModel) -> Model:
    """A pgmpy `DiscreteBayesianNetwork`, `DiscreteMarkovNetwork` or `FactorGraph`, with its labels and numbers.

    A node that is not a string is named by its text. States are matched by label, in whatever order a table has them.

    Args:
        model: The pgmpy model, with a table for every node.

    Returns:
        A `BayesianNetwork`, `MarkovNetwork` or `FactorGraph`.

    Raises:
        InvalidModel: It is of another class, lacks a table, or has tables that disagree with each other or its graph.

    Examples:
        >>> import pgmbridge as pb
        >>> from_pgmpy(to_pgmpy(pb.catalog.asia())).parents["dysp"]
        ('bronc', 'either')
    """
    from pgmpy import models
    from pgmpy.factors.discrete import DiscreteFactor

    directed = isinstance(model, models.DiscreteBayesianNetwork)
    if not directed and not isinstance(model, models.DiscreteMarkovNetwork | models.FactorGraph):
        raise InvalidModel(
            f"from_pgmpy takes a DiscreteBayesianNetwork, DiscreteMarkovNetwork or FactorGraph, not a "
            f"{type(model).__name__}."
        )
    factors = model.cpds if directed else model.factors
    known: dict[Any, Any] = {}
    for factor in factors:
        for node in [factor.variable] if directed else factor.variables:  # its own table orders a variable's states
            known.setdefault(node, factor.state_names[node])
    nodes = dict.fromkeys([*(node for node in model.nodes if not isinstance(node, DiscreteFactor)), *known])
    if bare := [node for node in nodes if node not in known]:
        raise InvalidModel(f"The pgmpy model has no table for {listing(bare)}. Add or fit its tables first.")
    domain = Domain(discrete(str(node), known[node]) for node in nodes)
    latent = [str(node) for node in getattr(model, "latents", ())]
    tables = []
    for factor in factors:
        if directed and set(factor.variables[1:]) != set(model.predecessors(factor.variable)):
            raise InvalidModel(f"The table of {factor.variable!r} is not over its parents in the pgmpy model's graph.")
        for node in factor.variables:
            if set(factor.state_names[node]) != set(known[node]):
                raise InvalidModel(
                    f"One pgmpy table gives {node!r} the states {listing(known[node])}, and another "
                    f"{listing(factor.state_names[node])}. Give both the same state_names."
                )
        tables.append(Table({str(node): factor.state_names[node] for node in factor.variables}, factor.values))
    if directed:
        return BayesianNetwork(domain, tables={table.variables[0]: table for table in tables}, latent=latent)
    return (FactorGraph if isinstance(model, models.FactorGraph) else MarkovNetwork)(domain, tables, latent)


def to_pgmpy(model: Model) -> PgmpyModel:
    """A pgmpy `DiscreteBayesianNetwork`, `DiscreteMarkovNetwork` (for an RBM too) or `FactorGraph`.

    Factors over the same variables are multiplied into one, because pgmpy counts equal factors only once.
    Decision diagrams become tables, which may add latent variables.

    Args:
        model: Any model but an SPN.

    Returns:
        The pgmpy model, with the same labels, numbers and latent variables.

    Raises:
        NotRepresentable: The model is an SPN, has a variable that is not discrete, or has weights beyond a float.

    Examples:
        >>> import pgmbridge as pb
        >>> to_pgmpy(pb.catalog.asia()).check_model()
        True
    """
    if not isinstance(model, Model) or model.kind == "spn":
        raise NotRepresentable(
            f"pgmpy holds networks, and not {model!r}. For an SPN, pass pgmbridge.convert(spn, 'bn')."
        )
    from pgmpy import models
    from pgmpy.factors.discrete import DiscreteFactor, TabularCPD

    model = with_tables(model)
    states = {name: list(variable.states) for name, variable in model.variables.items()}
    if isinstance(model, BayesianNetwork):
        network = models.DiscreteBayesianNetwork()
        network.add_nodes_from(states)
        for name, _, _, parents, rows in declarations(model):
            network.add_edges_from([(parent, name) for parent in parents])
            labels = {v: states[v] for v in (name, *parents)}
            cards = [len(states[parent]) for parent in parents]
            network.add_cpds(TabularCPD(name, rows.shape[1], rows.T.copy(), list(parents), cards, labels))
        network.latents = set(model.latent)
        return network
    network = models.FactorGraph() if model.kind == "fg" else models.DiscreteMarkovNetwork()
    network.add_nodes_from(states)
    for names, table in merged_factors(model):
        factor = DiscreteFactor(names, table.shape, table, {name: states[name] for name in names})
        edges = [(name, factor) for name in names] if model.kind == "fg" else list(combinations(names, 2))
        network.add_edges_from(edges)
        network.add_factors(factor)
    network.latents = list(model.latent)
    return network


def from_sklearn(machine: BernoulliRBM) -> RBM:
    """A fitted scikit-learn `BernoulliRBM`. Visible units take the names of the columns that it was fitted to.

    Args:
        machine: The fitted estimator.

    Returns:
        The RBM with its weights and biases.

    Raises:
        InvalidModel: It is not a fitted `BernoulliRBM`.

    Examples:
        >>> from_sklearn(to_sklearn(RBM([[2.0], [-1.0]]))).weights.tolist()
        [[2.0], [-1.0]]
    """
    if not hasattr(machine, "intercept_hidden_"):
        raise InvalidModel(f"from_sklearn takes a fitted BernoulliRBM, and this {type(machine).__name__} is not one.")
    names = [str(name) for name in machine.feature_names_in_] if hasattr(machine, "feature_names_in_") else None
    hidden = Domain.of(dict.fromkeys(names or (), (0, 1))).fresh_names("h", len(machine.intercept_hidden_))
    return RBM(machine.components_.T, machine.intercept_visible_, machine.intercept_hidden_, names, hidden)


def to_sklearn(model: RBM) -> BernoulliRBM:
    """A fitted scikit-learn `BernoulliRBM`, in which a unit's first state is 0 and its second is 1.

    Args:
        model: An RBM.

    Returns:
        The estimator, which keeps the names of the visible units.

    Raises:
        NotRepresentable: The model is of another kind.

    Examples:
        >>> to_sklearn(RBM([[2.0], [-1.0]])).components_.tolist()
        [[2.0, -1.0]]
    """
    if not isinstance(model, RBM):
        raise NotRepresentable("scikit-learn holds only RBMs. Pass pgmbridge.convert(model, 'rbm').")
    from sklearn.neural_network import BernoulliRBM

    visible, hidden = model.weights.shape
    machine = BernoulliRBM(n_components=hidden)
    machine.components_ = model.weights.T.copy()
    machine.intercept_visible_ = model.visible_bias.copy()
    machine.intercept_hidden_ = model.hidden_bias.copy()
    machine.n_features_in_ = visible
    machine._n_features_out = hidden
    if (names := list(model.variables.names[:visible])) != [f"v{i}" for i in range(visible)]:
        machine.feature_names_in_ = np.array(names, dtype=object)
    return machine
