"""Small models from textbooks and lectures."""

from __future__ import annotations

import numpy as np

from pgmbridge.core.errors import check_count
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.markov import MarkovNetwork
from pgmbridge.models.nodes import Categorical, Indicator, Node, Product, Sum
from pgmbridge.models.rbm import RBM
from pgmbridge.models.spn import SPN

_NO_YES = ["no", "yes"]


def asia() -> BayesianNetwork:
    """The chest clinic of Lauritzen and Spiegelhalter (1988). `either` is a deterministic OR of `lung` and `tub`.

    Returns:
        A network over asia, tub, smoke, lung, bronc, either, xray and dysp, with the states "yes" and "no".

    Examples:
        >>> round(asia().query("dysp")["yes"], 4)
        0.436
    """
    parents = {
        "tub": ["asia"],
        "lung": ["smoke"],
        "bronc": ["smoke"],
        "either": ["lung", "tub"],
        "xray": ["either"],
        "dysp": ["bronc", "either"],
    }
    chance_of_yes = {
        "asia": 0.01,
        "tub": [0.05, 0.01],
        "smoke": 0.5,
        "lung": [0.1, 0.01],
        "bronc": [0.6, 0.3],
        "either": [[1, 1], [1, 0]],
        "xray": [0.98, 0.05],
        "dysp": [[0.9, 0.8], [0.7, 0.1]],
    }
    tables = {name: _binary(p)[..., ::-1] for name, p in chance_of_yes.items()}
    return BayesianNetwork({name: ["yes", "no"] for name in tables}, parents, tables)


def student() -> BayesianNetwork:
    """The Student network of Koller and Friedman (2009), figure 3.4.

    A course's Difficulty and a student's Intelligence decide the Grade, on which a professor's Letter depends.
    Intelligence also shows in the SAT score.

    Returns:
        A network over D, I, G, S and L, with the book's states: "d0", "d1", "g1" and so on.

    Examples:
        >>> round(student().query("I", given={"G": "g3"})["i1"], 3)
        0.079
    """
    states = {"D": ["d0", "d1"], "I": ["i0", "i1"], "G": ["g1", "g2", "g3"], "S": ["s0", "s1"], "L": ["l0", "l1"]}
    tables = {
        "D": [0.6, 0.4],
        "I": [0.7, 0.3],
        "G": [[0.3, 0.4, 0.3], [0.05, 0.25, 0.7], [0.9, 0.08, 0.02], [0.5, 0.3, 0.2]],
        "S": [[0.95, 0.05], [0.2, 0.8]],
        "L": [[0.1, 0.9], [0.4, 0.6], [0.99, 0.01]],
    }
    return BayesianNetwork(states, {"G": ["I", "D"], "S": ["I"], "L": ["G"]}, tables)


def sprinkler() -> BayesianNetwork:
    """Wet grass with two possible causes, each of which explains the other away.

    Returns:
        A network over cloudy, sprinkler, rain and wet, with the states "no" and "yes".

    Examples:
        >>> round(sprinkler().query("rain", given={"wet": "yes"})["yes"], 4)
        0.7079
    """
    parents = {"sprinkler": ["cloudy"], "rain": ["cloudy"], "wet": ["sprinkler", "rain"]}
    chance_of_yes = {"cloudy": 0.5, "sprinkler": [0.5, 0.1], "rain": [0.2, 0.8], "wet": [[0, 0.9], [0.9, 0.99]]}
    tables = {name: _binary(p) for name, p in chance_of_yes.items()}
    return BayesianNetwork(dict.fromkeys(tables, _NO_YES), parents, tables)


def relay_race(steps: int = 10) -> BayesianNetwork:
    """The finishing times of three runners, after Goodfellow, Bengio and Courville (2016), chapter 16.

    Each starts when the one before finishes, and takes about a quarter of the clock.

    Args:
        steps: How many ticks the clock has.

    Returns:
        The chain alice → bob → carol.

    Raises:
        InvalidQuery: If `steps` is not a whole number of at least 1.

    Examples:
        >>> relay_race(100).free_parameters  # a joint table has 999,999
        19899
    """
    check_count("steps", steps)
    ticks = np.arange(steps)
    elapsed = ticks[None, :] - ticks[:, None]
    leg = np.exp(-0.5 * ((elapsed - steps / 4) / (steps / 10)) ** 2) * (elapsed >= 0)
    leg /= leg.sum(axis=1, keepdims=True)
    tables = {"alice": leg[0], "bob": leg, "carol": leg}
    return BayesianNetwork(dict.fromkeys(tables, range(steps)), {"bob": ["alice"], "carol": ["bob"]}, tables)


def roommates() -> MarkovNetwork:
    """A cold that passes between you and your roommate, and between you and a coworker. The two never meet.

    Returns:
        The chain roommate — you — coworker, with the states "sick" and "healthy".

    Examples:
        >>> roommates().independent("roommate", "coworker", given="you")
        True
    """
    states = {name: ["sick", "healthy"] for name in ("roommate", "you", "coworker")}
    return MarkovNetwork(states, [(("roommate", "you"), [[4, 1], [1, 10]]), (("you", "coworker"), [[2, 1], [1, 10]])])


def four_cycle() -> MarkovNetwork:
    """The misconception example of Koller and Friedman (2009). No Bayesian network has just its independences.

    Returns:
        The cycle A — B — C — D — A, with the states 0 and 1.

    Examples:
        >>> round(float(np.exp(four_cycle().log_partition())))
        7201840
    """
    agree = [[100, 1], [1, 100]]
    factors = [(("A", "B"), [[30, 5], [1, 10]]), (("B", "C"), agree), (("C", "D"), agree[::-1]), (("D", "A"), agree)]
    return MarkovNetwork({name: [0, 1] for name in "ABCD"}, factors)


# Each class with its chance of "yes", and each feature's chance of "yes" when the class is "no" and when it is "yes".
_Classes = dict[str, tuple[float, dict[str, list[float]]]]
_MAIL: _Classes = {"spam": (0.3, {"offer": [0.1, 0.7], "link": [0.3, 0.8], "greeting": [0.8, 0.4]})}
_WEATHER_AND_MAIL: _Classes = {
    "storm": (0.2, {"wind": [0.2, 0.9], "thunder": [0.05, 0.6]}),
    "spam": (0.3, {"offer": [0.1, 0.7], "link": [0.3, 0.8]}),
}


def naive_bayes() -> BayesianNetwork:
    """A class with three features that are independent given it.

    Returns:
        A network with arcs from spam to offer, link and greeting.

    Examples:
        >>> round(naive_bayes().query("spam", given={"offer": "yes"})["yes"], 3)
        0.75
    """
    return _naive_network(_MAIL)


def naive_bayes_spn() -> SPN:
    """`naive_bayes` as an SPN: a sum over the class of a product over the features.

    Returns:
        An SPN with the same variables and distribution.

    Examples:
        >>> round(naive_bayes_spn().query("spam", given={"offer": "yes"})["yes"], 3)
        0.75
    """
    return _naive_circuit(_MAIL)


def naive_bayes_product() -> BayesianNetwork:
    """Two naive Bayes models side by side, with no arc between them.

    Returns:
        A network with arcs from storm to wind and thunder, and from spam to offer and link.

    Examples:
        >>> naive_bayes_product().independent("wind", "offer")
        True
    """
    return _naive_network(_WEATHER_AND_MAIL)


def naive_bayes_product_spn() -> SPN:
    """`naive_bayes_product` as an SPN: a product of two sums.

    Returns:
        An SPN with the same variables and distribution.

    Examples:
        >>> naive_bayes_product_spn().root
        <Product of 2 nodes>
    """
    return _naive_circuit(_WEATHER_AND_MAIL)


def two_variable_spn() -> SPN:
    """A mixture of three products, with the totals of the example in Poupart's 2017 lecture on SPNs.

    Returns:
        An SPN over X1 and X2 whose weights are not normalised.

    Examples:
        >>> spn = two_variable_spn()
        >>> np.exp([spn.log_partition({"X1": 1, "X2": 0}), spn.log_partition()]).round(9).tolist()
        [34.8, 100.0]
    """
    x1, x2 = ([Indicator(name, 0), Indicator(name, 1)] for name in ("X1", "X2"))
    a = Sum(x1, [6, 4])
    b = Sum(x1, [2, 8])
    c = Sum(x2, [3, 7])
    d = Sum(x2, [9, 1])
    return SPN(0.5 * a * c + 0.2 * a * d + 0.3 * b * d, {"X1": [0, 1], "X2": [0, 1]})


def small_rbm() -> RBM:
    """Four visible units and two hidden ones, each of which switches on one half and switches off the other.

    Returns:
        An RBM over v0 to v3, h0 and h1.

    Examples:
        >>> small_rbm().hidden_probabilities([1, 1, 0, 0]).round(2).tolist()
        [0.92, 0.12]
    """
    return RBM([[2.0, -1.0], [1.5, -0.5], [-0.5, 1.5], [-1.0, 2.0]], [-0.5, -0.25, -0.25, -0.75], [-1.0, -0.5])


def _binary(chance_of_yes: object) -> np.ndarray:
    yes = np.asarray(chance_of_yes, dtype=np.float64)
    return np.stack([(1 - yes).round(12), yes], axis=-1)


def _naive_network(classes: _Classes) -> BayesianNetwork:
    parents: dict[str, list[str]] = {}
    tables: dict[str, np.ndarray] = {}
    for name, (prior, features) in classes.items():
        tables |= {name: _binary(prior)} | {feature: _binary(p) for feature, p in features.items()}
        parents |= {feature: [name] for feature in features}
    return BayesianNetwork(dict.fromkeys(tables, _NO_YES), parents, tables)


def _naive_circuit(classes: _Classes) -> SPN:
    sums: list[Node] = []
    for name, (prior, features) in classes.items():
        branches = [
            Product([Indicator(name, state), *(Categorical(f, _binary(p[i])) for f, p in features.items())])
            for i, state in enumerate(_NO_YES)
        ]
        sums.append(Sum(branches, _binary(prior)))
    states = {variable: _NO_YES for name, (_, features) in classes.items() for variable in (name, *features)}
    return SPN(sums[0] if len(sums) == 1 else Product(sums), states)
