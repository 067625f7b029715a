"""Small SPNs of awkward shapes, and random evidence for them."""

import functools

import numpy as np

import pgmbridge as pb


def tangled_spn(seed, variables=5, zeros=0.2, spread=0.0, sharp=0.4):
    """A DAG with shared sums and leaves, nested products, sums below sums, nodes of one child and zero weights.

    Weights and probabilities range over about `spread` powers of ten.
    """
    rng = np.random.default_rng(seed)
    cards = rng.integers(2, 4, variables)

    def numbers(count):
        values = rng.uniform(0.1, 3, count) * 10 ** -rng.uniform(0, spread, count) * (rng.random(count) > zeros)
        values[rng.integers(count)] += 0.5
        return values

    @functools.cache
    def node(scope, variant, depth):
        if len(scope) == 1 and (depth > 3 or rng.random() < 0.6):
            name, card = f"x{scope[0]}", cards[scope[0]]
            if rng.random() < sharp:
                return pb.Indicator(name, int(rng.integers(card)))
            return pb.Categorical(name, (values := numbers(card)) / values.sum())
        if len(scope) > 1 and (depth > 4 or (depth and rng.random() < 0.6)):
            order, cut = rng.permutation(scope).tolist(), rng.integers(1, len(scope))
            return pb.Product(node(tuple(sorted(p)), rng.integers(2), depth + 1) for p in (order[:cut], order[cut:]))
        count = rng.integers(1, 4) if depth else 3
        return pb.Sum([node(scope, rng.integers(4), depth + 1) for _ in range(count)], numbers(count))

    return pb.SPN(node(tuple(range(variables)), 0, 0), {f"x{v}": range(card) for v, card in enumerate(cards)})


def random_evidence(model, rng, hard=0.25, soft=0.2):
    given = {}
    for name, variable in model.variables.items():
        if (u := rng.random()) < hard:
            given[name] = variable.states[rng.integers(len(variable.states))]
        elif u < hard + soft:
            given[name] = pb.Likelihood(3 * rng.random(len(variable.states)) * (rng.random(len(variable.states)) > 0.1))
    return given


def hidden_chain(length, stay=0.9, noise=0.2):
    """A hidden Markov chain with two states as a DAG of depth twice its length."""
    tails = None
    for t in range(length):
        emissions = [pb.Categorical(f"x{t}", p) for p in ([1 - noise, noise], [noise, 1 - noise])]
        steps = emissions if tails is None else [pb.Product(pair) for pair in zip(emissions, tails, strict=True)]
        tails = [pb.Sum(steps, [stay, 1 - stay]), pb.Sum(steps, [1 - stay, stay])]
    return pb.SPN(pb.Sum(steps))


def mixed_spn():
    """Two clusters over a label, a continuous variable and a count."""
    first = pb.Categorical("kind", [0.9, 0.1]) * pb.Gaussian("size", 0, 1) * pb.Poisson("visits", 2.5)
    sizes = pb.Sum([pb.Gaussian("size", 1.5, 0.5), pb.Gaussian("size", 5, 2)], [3, 1])
    return pb.SPN(3 * first + 2 * pb.Categorical("kind", [0.2, 0.8]) * sizes * pb.Poisson("visits", 7.2))
