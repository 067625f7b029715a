"""The conditions on a sum-product-max network that is built by hand."""

from __future__ import annotations

import math
from typing import cast

from pgmbridge.core.circuit import Circuit
from pgmbridge.core.errors import InvalidModel, listing
from pgmbridge.core.evidence import no_distribution
from pgmbridge.core.scopes import Violation
from pgmbridge.extensions.decisions.choices import EVEN, Max, Utility
from pgmbridge.models.nodes import Indicator, Leaf, Node, Product
from pgmbridge.models.spn import SPN


def checked_roles(spn: SPN, nodes: list[Node]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The decisions from the root down, and the utilities, if these nodes of the SPN make a valid network."""
    maxes = [node for node in nodes if isinstance(node, Max)]
    utilities = tuple(dict.fromkeys(node.variable for node in nodes if isinstance(node, Utility)))
    if not utilities:
        raise InvalidModel("A sum-product-max network needs Utility leaves. Without them, use an SPN.")
    _check_roles(spn, nodes, maxes, utilities)
    if (violation := next(spn.structure.scopes.violations(), None)) is not None:
        raise InvalidModel(_describe(spn, nodes, violation))
    _check_even(spn.structure, nodes)
    return tuple(dict.fromkeys(node.decision for node in reversed(maxes))), utilities


def _check_roles(spn: SPN, nodes: list[Node], maxes: list[Max], utilities: tuple[str, ...]) -> None:
    decisions = {node.decision for node in maxes}
    own = {id(b.children[0]) for node in maxes for b in node.children}
    for node in nodes:
        if isinstance(node, Max) and len(node.children) != len(choices := spn.variables[node.decision].states):
            raise InvalidModel(f"Every Max on {node.decision!r} needs one branch for each of {listing(choices)}.")
        if isinstance(node, Leaf) and node.variable in decisions and id(node) not in own:
            raise InvalidModel(f"{node.variable!r} is a decision, so it has Max nodes and no leaf such as {node!r}.")
        if isinstance(node, Leaf) and node.variable in utilities and not isinstance(node, Utility):
            raise InvalidModel(f"{node.variable!r} is a utility, so it has no leaf such as {node!r}.")


def _describe(spn: SPN, nodes: list[Node], violation: Violation) -> str:
    node = nodes[violation.node]
    name = spn.variables.names[violation.variable]
    if isinstance(node, Max):
        has, lacks = (_choice(node.children[j]) for j in (violation.first, violation.second))
        return (
            f"A Max on {node.decision!r} is not max-complete: the branch for {has!r} has {name!r}, and that for "
            f"{lacks!r} does not. All its branches must have the same variables, decisions and utilities."
        )
    if isinstance(node, Product) and any(
        isinstance(n, Max) and n.decision == name and node in n.children for n in nodes
    ):
        return f"The decision {name!r} is not max-unique: it is taken again below its choice {_choice(node)!r}."
    if any(isinstance(n, Utility) and n.variable == name for n in nodes):
        return f"{spn.violations[0]} A utility counts as a variable, and those that add up need different names."
    return spn.violations[0]


def _choice(branch: Node) -> object:
    return cast(Indicator, branch.children[0]).state


def _check_even(circuit: Circuit, nodes: list[Node]) -> None:
    if circuit.log_partition == -math.inf:
        raise no_distribution()
    for position, node in enumerate(nodes):
        totals = circuit.log_totals[circuit.children(position)]
        if isinstance(node, Max) and totals.max() > totals.min() + EVEN:
            raise InvalidModel(
                f"The branches of a Max on {node.decision!r} have different total weights, so a choice would change "
                "the odds of what came before it. Let the weights of each sum total 1."
            )
