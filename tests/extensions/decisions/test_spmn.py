import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import pgmbridge as pb
from pgmbridge.extensions import Max, Utility

PROFIT = [[-70, 50, 200], [0, 0, 0]]


@pytest.fixture(scope="module")
def wildcatter():
    """Raiffa's oil wildcatter."""
    states = {"oil": ["dry", "wet", "soaking"], "test": ["yes", "no"], "drill": ["yes", "no"]}
    states["result"] = ["diffuse", "open", "closed", "none"]
    result = [[[0.6, 0.3, 0.1, 0], [0.3, 0.4, 0.3, 0], [0.1, 0.4, 0.5, 0]], [[0, 0, 0, 1]] * 3]
    tables = {"oil": [0.5, 0.3, 0.2], "test": [1, 0], "result": result, "drill": [[1, 0]] * 4}
    return pb.BayesianNetwork(states, {"result": ["test", "oil"], "drill": ["result"]}, tables)


@pytest.fixture(scope="module")
def oil(wildcatter):
    utilities = {"cost": ("test", [-10, 0]), "profit": (["drill", "oil"], PROFIT)}
    return pb.SPMN.from_network(wildcatter, ["test", "drill"], utilities)


def test_the_wildcatter(oil):
    assert oil.meu() == pytest.approx(22.5)
    assert oil.expected_utilities("test").to_dict() == pytest.approx({"yes": 22.5, "no": 20})
    assert oil.policy()["test"].to_numpy().tolist() == [["yes"]]
    drill = oil.policy()["drill"].set_index("result")["drill"]
    assert drill.to_dict() == {"diffuse": "no", "open": "yes", "closed": "yes"}
    assert oil.decide("drill", {"test": "no"}) == "yes"
    assert oil.meu({"test": "yes", "result": "closed"}) == pytest.approx(77.5)
    assert oil.meu({"oil": "soaking"}) == pytest.approx(200)
    assert oil.meu({"oil": pb.Likelihood([0, 1, 1])}) == pytest.approx(110)
    assert oil.to_spn().query("profit")[-70] == pytest.approx(0.2)
    assert pickle.loads(pickle.dumps(oil)).meu() == oil.meu()


def test_utilities_go_by_label(wildcatter):
    profit = pd.DataFrame(PROFIT, ["yes", "no"], ["dry", "wet", "soaking"]).iloc[::-1, ::-1]
    utilities = {"cost": ("test", {"no": 0, "yes": -10}), "profit": (["drill", "oil"], profit)}
    assert pb.SPMN.from_network(wildcatter, ["test", "drill"], utilities).meu() == pytest.approx(22.5)


def test_questions_without_an_answer(oil):
    with pytest.raises(pb.InvalidQuery, match="cannot fix it"):
        oil.expected_utilities("test", {"test": "no"})
    with pytest.raises(pb.InvalidQuery, match="called `given`"):
        oil.meu(evidence={"oil": "dry"})
    with pytest.raises(pb.InvalidQuery, match=r"depends on what is seen first.*'result'"):
        oil.decide("drill")
    with pytest.raises(pb.InvalidQuery, match="depends on the decision 'test'"):
        oil.meu({"result": "closed"})
    with pytest.raises(pb.ImpossibleEvidence):
        oil.meu({"test": "no", "result": "closed"})
    with pytest.raises(pb.ImpossibleEvidence, match="give that choice"):
        oil.decide("drill", {"result": "none"})
    with pytest.raises(pb.InvalidQuery, match="maps names to states"):
        oil.expected_utilities("drill", ["result"])
    with pytest.raises(pb.InvalidQuery, match="Did you mean 'drill'"):
        oil.decide("dril")
    with pytest.raises(pb.InvalidQuery, match="no Likelihood"):
        oil.meu({"test": pb.Likelihood([1, 2])})


def test_what_is_seen_late_does_not_change_an_earlier_decision():
    tables = {"bet": [0.5, 0.5], "coin": [0.9, 0.1], "repeat": [0.5, 0.5]}
    bn = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), {}, tables)
    utilities = [(["bet", "coin"], np.eye(2)), (["bet", "repeat"], 5 * np.eye(2))]
    spmn = pb.SPMN.from_network(bn, {"bet": [], "repeat": "coin"}, utilities)
    assert spmn.decide("repeat", {"coin": 1}) == 0
    assert spmn.expected_utilities("repeat", pd.Series({"coin": 1})).tolist() == pytest.approx([5, 0])
    assert spmn.decide("repeat", {"coin": 1, "bet": 1}) == spmn.decide("bet", {"coin": 1}) == 1


class Diagram:
    """A random influence diagram over six binary variables, solved by trying every policy."""

    def __init__(self, seed):
        rng, names = np.random.default_rng(seed), list("abcdef")
        decisions = sorted(rng.choice(names, 2, replace=False).tolist())
        watched = [name for name in rng.permutation(names).tolist() if name not in decisions][:2]
        parents = {name: [other for other in names[:i] if rng.random() < 0.5] for i, name in enumerate(names)}
        parents |= {name: [other for other in watched if other < name and rng.random() < 0.8] for name in decisions}
        tables = {name: rng.dirichlet([0.7, 0.7], [2] * len(parents[name])) for name in names}
        tables = {name: np.where(np.abs(table - 0.5) > 0.42, table.round(), table) for name, table in tables.items()}
        scopes = [rng.choice(names, size, replace=False).tolist() for size in (0, 1, 2, 3)]
        utilities = [(scope, rng.integers(-5, 6, [2] * len(scope))) for scope in scopes]
        bn = pb.BayesianNetwork({name: [0, 1] for name in rng.permutation(names).tolist()}, parents, tables)
        self.spmn = pb.SPMN.from_network(bn, decisions, utilities)
        self.x = x = dict(zip(names, np.indices([2] * 6).reshape(6, -1), strict=True))
        chance = [name for name in names if name not in decisions]
        self.chance = np.prod([tables[name][tuple(x[v] for v in [*parents[name], name])] for name in chance], axis=0)
        self.gain = sum(table[tuple(x[v] for v in scope)] for scope, table in utilities)
        first, second = decisions
        self.known = {first: parents[first], second: sorted({first, *parents[first], *parents[second]})}

    def best(self):
        followed = []
        for decision, known in self.known.items():
            situation = sum((self.x[name] << i for i, name in enumerate(known)), np.zeros(64, int))
            rules = np.array(list(itertools.product([0, 1], repeat=2 ** len(known))))
            followed.append(rules[:, situation] == self.x[decision])
        return ((followed[0] * self.chance * self.gain) @ followed[1].T).max()

    def followed(self, policy):
        """The probability of each assignment under the policy's tables."""
        weights = self.chance.copy()
        for decision, table in policy.items():
            assert set(table) <= {decision, *self.known[decision]}
            rows = set(table.itertuples(index=False, name=None))
            weights *= [row in rows for row in zip(*(self.x[name] for name in table), strict=True)]
        return weights


@settings(max_examples=150)
@given(st.integers(0, 10**6))
def test_against_every_policy(seed):
    diagram = Diagram(seed)
    spmn, best = diagram.spmn, diagram.best()
    weights, spn = diagram.followed(spmn.policy()), spmn.to_spn()
    assert spmn.meu() == pytest.approx(best, abs=1e-10)
    assert (weights.sum(), weights @ diagram.gain) == pytest.approx((1, best), abs=1e-10)
    means = [spn.query(name).values @ spn.variables[name].states for name in spmn.utilities]
    assert sum(means) == pytest.approx(best, abs=1e-10)
    last = spmn.decisions[-1]
    row = np.random.default_rng(seed).choice(np.flatnonzero(weights))
    seen = {name: diagram.x[name][row] for name in diagram.known[last] if name not in spmn.decisions}
    alike = weights * np.prod([diagram.x[name] == state for name, state in seen.items()], axis=0)
    assert spmn.decide(last, seen) == diagram.x[last][row]
    assert spmn.expected_utilities(last, seen).max() == pytest.approx(alike @ diagram.gain / alike.sum(), abs=1e-10)


def test_a_long_process_is_linear_and_agrees_with_value_iteration():
    rng, steps = np.random.default_rng(0), 300
    moves, rewards, value = rng.dirichlet(np.ones(3), (3, 2)), rng.normal(size=(3, 2)), np.zeros(3)
    states, parents, tables = {"s0": range(3)}, {}, {"s0": [0.2, 0.3, 0.5]}
    for t in range(steps):
        value = (rewards + moves @ value).max(axis=1)
        states |= {f"a{t}": range(2), f"s{t + 1}": range(3)}
        tables |= {f"a{t}": [1, 0], f"s{t + 1}": moves}
        parents[f"s{t + 1}"] = [f"s{t}", f"a{t}"]
    decisions, utilities = {f"a{t}": f"s{t}" for t in range(steps)}, [(scope, rewards) for scope in parents.values()]
    spmn = pb.SPMN.from_network(pb.BayesianNetwork(states, parents, tables), decisions, utilities)
    assert spmn.meu() == pytest.approx(value @ tables["s0"])
    assert spmn.decide(f"a{steps - 1}", {f"s{steps - 1}": 1}) == rewards[1].argmax()
    assert spmn.size < 100 * steps


def weather(wet, rain=0.3, dry=100):
    return pb.Sum([pb.Indicator("rain", 1) * Utility(wet), pb.Indicator("rain", 0) * Utility(dry)], [rain, 1 - rain])


def umbrella(rain):
    return Max("umbrella", {"take": weather(70, rain, 80), "leave": weather(0, rain)})


def test_a_network_built_by_hand():
    forecasts = 3 * pb.Indicator("forecast", "good") * umbrella(0.1) + pb.Indicator("forecast", "bad") * umbrella(0.9)
    spmn = pb.SPMN(forecasts * Max("lunch", {"in": Utility(1, "taste"), "out": Utility(2, "taste")}))
    assert spmn.meu() == pytest.approx(0.75 * 90 + 0.25 * 71 + 2)
    assert spmn.policy()["umbrella"].to_numpy().tolist() == [["good", "leave"], ["bad", "take"]]
    assert spmn.policy()["lunch"].to_dict("list") == {"lunch": ["out"]}


def test_a_policy_cannot_be_listed_without_the_variable_that_it_reads():
    spmn = pb.SPMN(pb.Sum([umbrella(0.1), umbrella(0.9)]))
    assert spmn.meu() == pytest.approx(80.5)
    with pytest.raises(pb.NotRepresentable, match="Indicator"):
        spmn.policy()


@pytest.mark.parametrize(
    ("root", "message"),
    [
        (Max("go", {"yes": weather(1), "no": Utility(0)}), "not max-complete: the branch for 'yes' has 'rain'"),
        (Max("umbrella", {"take": umbrella(0.1), "leave": umbrella(0.2)}), "not max-unique"),
        (pb.Sum([umbrella(0.1), weather(1)]), "not complete"),
        (Utility(1) * Utility(2), "not decomposable.*different names"),
        (pb.Sum([umbrella(0.1), Max("umbrella", {"take": weather(1)})]), "one branch for each"),
        (pb.Sum([umbrella(0.1), pb.Indicator("umbrella", "take") * weather(1)]), "is a decision"),
        (Utility(1) + pb.Indicator("utility", "much"), "is a utility"),
        (Max("go", {"yes": 2 * weather(1), "no": weather(2)}), "different total weights"),
        (pb.Indicator("rain", 1), "needs Utility leaves"),
    ],
)
def test_invalid_networks(root, message):
    with pytest.raises(pb.InvalidModel, match=message):
        pb.SPMN(root)


@pytest.mark.parametrize(
    ("decisions", "utilities", "message"),
    [
        (["drill", "test"], [(["drill", "oil"], PROFIT)], "cannot see what it or a later one causes"),
        ({"test": "result"}, [(["drill", "oil"], PROFIT)], "cannot see"),
        ({"test", "drill"}, [(["drill", "oil"], PROFIT)], "no order"),
        ("drill", [(["oil", "drill"], PROFIT)], "shape"),
        ("drill", {"oil": ("drill", [0, 1])}, "name of its own"),
        ("drill", [("drill", [0, np.nan])], "finite"),
        ("drill", [], "at least one"),
        ("dril", [("drill", [0, 1])], "Did you mean"),
    ],
)
def test_invalid_diagrams(wildcatter, decisions, utilities, message):
    with pytest.raises(pb.InvalidModel, match=message):
        pb.SPMN.from_network(wildcatter, decisions, utilities)
