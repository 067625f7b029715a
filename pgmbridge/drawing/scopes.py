"""The words and colours for a circuit's scopes and leaves."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pgmbridge.core.dag import CATEGORICAL, INDICATOR, Dag
from pgmbridge.core.variables import Domain
from pgmbridge.drawing import glyphs
from pgmbridge.drawing.scene import Scene
from pgmbridge.drawing.style import name_list, number, shortened, tint
from pgmbridge.drawing.subjects import Drawable

_LONGEST_TAG = 11


class ScopeKey:
    """A colour and a label for each scope among some nodes. A long list of names gets a number, and a legend."""

    def __init__(self, model: Drawable, nodes: Iterable[int]) -> None:
        scopes = model.structure.scopes
        keys = {node: int(scopes.fingerprint[node]) if scopes.valid else tuple(scopes.of(node)) for node in nodes}
        firsts = {key: node for node, key in reversed(keys.items())}
        index = {key: i for i, key in enumerate(dict.fromkeys(keys.values()))}
        self._scope = {node: index[key] for node, key in keys.items()}
        self._texts = [", ".join(scope_names(model, firsts[key])) for key in index]
        single = [scopes.size[firsts[key]] == 1 for key in index]
        long = [i for i, text in enumerate(self._texts) if len(text) > _LONGEST_TAG and not single[i]]
        self._numbers = {i: f"S{number}" for number, i in enumerate(long, 1)}

    def colour(self, node: int) -> str:
        return tint(self._scope[node])

    def label(self, node: int) -> str:
        return self._numbers.get(self._scope[node]) or self.full(node)

    def full(self, node: int) -> str:
        return self._texts[self._scope[node]]

    def legend(self) -> list[Scene]:
        return [glyphs.node_key(f"{label} = {{{self._texts[i]}}}", tint(i)) for i, label in self._numbers.items()]


def scope_names(model: Drawable, node: int, most: int = 10) -> tuple[str, ...]:
    """A node's scope in few words."""
    scopes = model.structure.scopes
    if scopes.valid and scopes.size[node] > 500:  # listing it would take a walk through much of the circuit
        return (f"{scopes.size[node]:,} variables",)
    return tuple(name_list((model.variables.names[v] for v in scopes.of(node)), most, model.variables.names))


def leaf_lines(dag: Dag, domain: Domain, leaf: int) -> list[str]:
    """A leaf in words: its variable and its distribution."""
    variable = domain.ordered[dag.variable[leaf]]
    name = shortened(variable.name, 20, domain.names)
    if dag.kind[leaf] == INDICATOR:
        state = shortened(variable.states[dag.at[leaf]], 14, variable.states)
        return [f"{name} = {state}"] if len(name) <= 3 and len(state) <= 4 else [name, f"= {state}"]
    if dag.kind[leaf] == CATEGORICAL:
        shown = [f"{p:.2g}" for p in dag.probabilities(leaf)[:5]]
        return [name, ", ".join(shown if len(shown) < 5 else [*shown[:3], "…"])]
    return [name, dag.distributions(np.array([leaf])).caption(0, number)]
