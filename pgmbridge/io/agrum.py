"""Models to and from pyAgrum, which is imported on first use."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from pgmbridge.converters.to_tables import with_tables
from pgmbridge.core.arrays import Floats
from pgmbridge.core.errors import InvalidModel, NotRepresentable, PGMError
from pgmbridge.core.variables import Variable
from pgmbridge.extensions.decisions.diagram import InfluenceDiagram
from pgmbridge.extensions.decisions.spmn import SPMN
from pgmbridge.io.decisions import solved
from pgmbridge.io.plain import declarations, merged_factors
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.markov import MarkovNetwork
from pgmbridge.models.model import Model

if TYPE_CHECKING:
    import pyagrum

    AgrumModel: TypeAlias = pyagrum.BayesNet | pyagrum.MarkovRandomField | pyagrum.InfluenceDiagram


def from_pyagrum(model: AgrumModel, order: Sequence[str] | None = None) -> Model | SPMN:
    """A pyAgrum `BayesNet`, `MarkovRandomField` or `InfluenceDiagram`, with its labels and numbers.

    Args:
        model: The pyAgrum model. Its range and integer variables get integers as states, and others their labels.
        order: For an influence diagram whose arcs leave it open, the decisions in the order in which they are taken.

    Returns:
        A `BayesianNetwork`, a `MarkovNetwork`, or an `SPMN`, in which nothing that was seen or chosen is forgotten.

    Raises:
        InvalidModel: It is of another class, or has a table that is not filled in.
        FormatError: The order of its decisions is open, and matters.

    Examples:
        >>> import pgmbridge as pb, pytest
        >>> from_pyagrum(pytest.importorskip("pyagrum").fastBN("rain{no|yes}->wet[3]")).variables
        {'rain': ['no', 'yes'], 'wet': [0, 1, 2]}
    """
    gum = _pyagrum()
    is_diagram = isinstance(model, gum.InfluenceDiagram)
    if not isinstance(model, gum.BayesNet | gum.MarkovRandomField | gum.InfluenceDiagram):
        kind = type(model).__name__
        raise InvalidModel(f"from_pyagrum takes a BayesNet, MarkovRandomField or InfluenceDiagram, not a {kind}.")
    if order is not None and not is_diagram:
        raise InvalidModel("`order` lists the decisions of an influence diagram, and this model has none.")
    nodes = {model.variable(node).name(): node for node in sorted(model.nodes())}
    states = {name: _states(model.variable(node)) for name, node in nodes.items()}
    if isinstance(model, gum.MarkovRandomField):
        return MarkovNetwork(states, [_axes(model.factor(scope)) for scope in model.factors()])
    parents = {}
    tables = {}
    decisions = {}
    utilities = {}
    for name, node in nodes.items():
        if is_diagram and model.isUtilityNode(node):
            names, table = _axes(model.utility(node))
            utilities[name] = tuple(names[:-1]), table[..., 0]
            del states[name]
        elif is_diagram and model.isDecisionNode(node):
            decisions[name] = tuple(model.variable(parent).name() for parent in sorted(model.parents(node)))
            tables[name] = np.full(len(states[name]), 1 / len(states[name]))
        else:
            names, table = _axes(model.cpt(node))
            parents[name] = names[-2::-1]  # pyAgrum's axes run from the parent that was added last
            tables[name] = table.transpose([names.index(v) for v in (*parents[name], name)])
    network = BayesianNetwork(states, parents, tables)
    return solved(InfluenceDiagram(network, decisions, utilities), order, "The diagram") if is_diagram else network


def to_pyagrum(model: Model | SPMN) -> AgrumModel:
    """A pyAgrum `BayesNet`, `MarkovRandomField` (for a factor graph and an RBM too) or `InfluenceDiagram`.

    Rising integers stay integers, and other labels become their text. Factors over the same variables are multiplied
    into one. Decision diagrams become tables, which may add variables.

    Args:
        model: Any model but an SPN, or an SPMN that has an influence diagram.

    Returns:
        The pyAgrum model, with every digit of the numbers.

    Raises:
        NotRepresentable: The model is an SPN, has a variable that is not discrete, or has weights beyond a float.

    Examples:
        >>> import pgmbridge as pb, pytest
        >>> _ = pytest.importorskip("pyagrum")
        >>> to_pyagrum(pb.catalog.asia()).sizeArcs()
        8
    """
    if not isinstance(model, Model | SPMN) or model.kind == "spn":
        raise NotRepresentable("pyAgrum holds networks and influence diagrams. Pass pgmbridge.convert(spn, 'bn').")
    gum = _pyagrum()
    plain = model.explicit_diagram() if isinstance(model, SPMN) else with_tables(model)
    if isinstance(plain, BayesianNetwork | InfluenceDiagram):
        return _directed(gum, plain)
    field = gum.MarkovRandomField()
    for variable in plain.variables.ordered:
        field.add(_variable(gum, variable))
    for names, table in merged_factors(plain):
        _fill(field.addFactor(names), names, table)
    return field


def _directed(gum: Any, model: Any) -> Any:
    target = gum.BayesNet() if model.kind == "bn" else gum.InfluenceDiagram()
    nodes = declarations(model)
    for node in nodes:
        add = target.add if model.kind == "bn" else getattr(target, f"add{node.role.title()}Node")
        add(_variable(gum, Variable(node.name, node.states or (0,))))
    for node in nodes:
        for parent in node.parents:
            target.addArc(parent, node.name)
        if node.role != "decision":
            tensor = target.cpt(node.name) if node.role == "chance" else target.utility(node.name)
            _fill(tensor, [*node.parents, node.name], node.rows)
    return target


def _pyagrum() -> Any:
    try:
        import pyagrum
    except ImportError:
        raise PGMError("This needs pyAgrum. Install it with `pip install pyagrum`.") from None
    return pyagrum


def _states(variable: Any) -> list[Hashable]:
    gum = _pyagrum()
    is_whole = variable.varType() in (gum.VarType_RANGE, gum.VarType_INTEGER)
    return [int(label) if is_whole else label for label in variable.labels()]


def _variable(gum: Any, variable: Variable) -> Any:
    states: Any = list(variable.states)
    if all(type(state) is int and abs(state) < 2**31 for state in states) and states == sorted(states):
        return gum.IntegerVariable(variable.name, "", states)
    if len(set(map(str, states))) < len(states):
        raise NotRepresentable(f"pyAgrum's labels are text, and two states of {variable.name!r} are written alike.")
    labelled = gum.LabelizedVariable(variable.name, "", 0)
    for state in states:
        labelled.addLabel(str(state))
    return labelled


def _axes(tensor: Any) -> tuple[list[str], Floats]:
    """A tensor's variables, and its array with an axis for each. pyAgrum names the fastest axis first."""
    return list(tensor.names)[::-1], np.asarray(tensor.toarray(), np.float64)


def _fill(tensor: Any, names: Sequence[str], table: Floats) -> None:
    shaped = table.reshape([tensor.variable(name).domainSize() for name in names])
    tensor.fillWith(shaped.transpose([names.index(name) for name in tensor.names[::-1]]).ravel().tolist())
