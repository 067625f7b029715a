"""Models past a first-order transition: random states fall into a wide mode, and the weight sits in a narrow one.

Each function gives the model's energies and the states of one heavy assignment. `shuffled` builds the model.
"""

import itertools
import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax
from scipy.stats import binom

import pgmbridge as pb


def friends(people, edge, triangle):
    """Ties between people, where closed triangles attract."""
    ties = {pair: i for i, pair in enumerate(itertools.combinations(range(people), 2))}
    closed = np.zeros((2, 2, 2))
    closed[1, 1, 1] = -triangle
    factors = [((tie,), np.array([0, -edge])) for tie in ties.values()]
    factors += [((ties[a, b], ties[a, c], ties[b, c]), closed) for a, b, c in itertools.combinations(range(people), 3)]
    return factors, [1] * len(ties)


def potts(count, colours, coupling, field):
    """All pairs attract if both have the last colour, though each variable alone prefers the others."""
    pair = np.zeros((colours, colours))
    pair[-1, -1] = -coupling / count
    factors = [((v,), field * (np.arange(colours) == colours - 1)) for v in range(count)]
    return factors + [(scope, pair) for scope in itertools.combinations(range(count), 2)], [colours - 1] * count


def three_spin(count, coupling, degree):
    """Random triples of ±1 spins, which prefer a positive product. It has no biases at all."""
    rng = np.random.default_rng(0)
    product = np.einsum("i,j,k->ijk", *[[-1.0, 1.0]] * 3)
    scopes = [tuple(rng.choice(count, 3, replace=False).tolist()) for _ in range(count * degree // 3)]
    return [(scope, -coupling * product) for scope in scopes], [1] * count


def side_by_side(*parts):
    """Several models as one, chained by weak factors."""
    factors, heavy = [], []
    for own, states in parts:
        factors += [(tuple(v + len(heavy) for v in scope), table) for scope, table in own]
        if heavy:
            cards = {v: size for scope, table in factors for v, size in zip(scope, table.shape, strict=True)}
            factors.append(((0, len(heavy)), 0.01 * np.eye(cards[0], cards[len(heavy)])))
        heavy += states
    return factors, heavy


def shuffled(factors, heavy, seed):
    """The Markov network, with each variable's states in a random order, and the heavy assignment by name."""
    rng = np.random.default_rng(seed)
    cards = {v: size for scope, table in factors for v, size in zip(scope, table.shape, strict=True)}
    orders = {v: rng.permutation(cards[v]) for v in range(len(heavy))}
    tables = [(tuple(f"x{v}" for v in scope), table[np.ix_(*(orders[v] for v in scope))]) for scope, table in factors]
    model = pb.MarkovNetwork.from_energies({f"x{v}": order.tolist() for v, order in orders.items()}, tables)
    return model, {f"x{v}": state for v, state in enumerate(heavy)}


def rare_explanation(count, colours, coupling, probability, noisy):
    """A Bayesian network whose findings, one for each pair of causes, are likelier if both have the rare state 1.

    Returns it with its evidence and the log probability of that. The prior is set, by counting, so that each cause has
    state 1 with this posterior probability. With `noisy`, one more finding is a noisy-OR that tells nothing.
    """
    k = np.arange(count + 1)

    def logs(rate):
        return binom.logpmf(k, count, math.exp(rate)) + coupling * k * (k - 1) / 2

    rate = brentq(lambda rate: softmax(logs(rate)) @ k / count - probability, -30, -1)
    prior = np.where(np.arange(colours) == 1, math.exp(rate), -math.expm1(rate) / (colours - 1))
    seen = np.full((colours, colours), 0.9 * math.exp(-coupling))
    seen[1, 1] = 0.9
    causes = [f"x{v}" for v in range(count)]
    parents = {f"{a}{b}": [a, b] for a, b in itertools.combinations(causes, 2)}
    tables = dict.fromkeys(causes, prior) | dict.fromkeys(parents, np.stack([1 - seen, seen], axis=-1))
    if noisy:
        tables["or"] = pb.NoisyOr(dict.fromkeys(causes, [0.0] * colours), leak=0.5)
    given = {name: 1 for name in tables if name not in causes}
    states = dict.fromkeys(causes, tuple(range(colours))) | dict.fromkeys(given, (0, 1))
    log_evidence = logsumexp(logs(rate)) + len(parents) * math.log(seen[0, 0]) - noisy * math.log(2)
    return pb.BayesianNetwork(states, parents, tables), given, log_evidence


def memory(visible, hidden, seed):
    """An RBM of weak random weights, and one group of hidden units that together store a pattern."""
    rng = np.random.default_rng(seed)
    pattern = rng.integers(2, size=visible)
    weights = rng.normal(0, 0.05, (visible, hidden))
    biases = np.zeros(hidden)
    for unit in rng.choice(hidden, 3, replace=False):
        weights[:, unit] = 2 * pattern - 1
        biases[unit] = 0.3 * visible - pattern.sum()
    model = pb.RBM(weights, np.zeros(visible), biases)
    return model, dict(zip(model.visible, pattern.tolist(), strict=True))
