"""Sets and gaps in evidence, and `predict_proba`, on every kind of model."""

import itertools

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

import pgmbridge as pb
from tests.oracle import Oracle

ASIA = pb.catalog.asia()
LEVELS = pb.BayesianNetwork(
    {"n": [1, 2, 3], "band": pd.IntervalIndex.from_breaks([0, 30, 60, 90]).tolist(), "y": ["no", "yes"]},
    {"y": ["n"], "band": ["y"]},
    {"n": [0.2, 0.3, 0.5], "y": [[0.9, 0.1], [0.5, 0.5], [0.2, 0.8]], "band": [[0.6, 0.3, 0.1], [0.1, 0.2, 0.7]]},
)
MODELS = {
    "bn": lambda: LEVELS,
    "mn": lambda: pb.convert(LEVELS, "mn"),
    "fg": lambda: pb.convert(LEVELS, "fg"),
    "spn": lambda: pb.convert(LEVELS, "spn"),
    "diagrams": lambda: pb.convert(pb.convert(LEVELS, "spn"), "bn"),
    "rbm": lambda: pb.RBM(np.arange(8).reshape(4, 2) / 4 - 1, [0.1, 0.2, -0.3, 0], [0.5, -0.5]),
}


@pytest.mark.parametrize("kind", MODELS)
def test_predict_proba_is_a_query_for_each_row(kind):
    model = MODELS[kind]()
    rows = model.sample(12, seed=0)[list(model.visible)].set_axis(list("abcdefghijkl"))
    rows = rows.astype(object).mask(np.random.default_rng(0).random(rows.shape) < 0.3)
    for target in [*model.visible, *model.latent[:1]]:
        found = model.predict_proba(rows, target)
        assert found.columns.tolist() == list(model.variables[target].states)
        for label, row in rows.drop(columns=target, errors="ignore").iterrows():
            assert found.loc[label].tolist() == pytest.approx(model.query(target, row).values)
    assert model.predict_proba(rows[:0], target).shape == (0, len(found.columns))


def test_strange_columns_and_labels_are_refused_unless_allowed():
    rows = pd.DataFrame({"smoke": ["yes", "pipe"], "id": [7, 8], "lung": ["?!", None]}, index=[5, 5])
    with pytest.raises(pb.InvalidQuery, match=r"keep=\['id'\]"):
        ASIA.predict_proba(rows, "lung")
    with pytest.raises(pb.InvalidQuery, match=r"'pipe'.*unseen='missing'"):
        ASIA.predict_proba(rows, "lung", keep="id")
    found = ASIA.predict_proba(rows, "lung", keep="id", unseen="missing")
    assert found.to_dict("list") == {
        "id": [7, 8],
        "yes": pytest.approx([0.1, 0.055]),
        "no": pytest.approx([0.9, 0.945]),
    }
    assert ASIA.impute(rows, keep="id", unseen="missing").iloc[0].tolist() == ["yes", 7, "no"]
    assert ASIA.log_prob(rows[["smoke"]], unseen="missing") == pytest.approx(np.log([0.5, 1]))
    assert ASIA.log_prob({"smoke": "pipe", "asia": {"yes"}}, unseen="missing") == pytest.approx(np.log(0.01))
    with pytest.raises(pb.ImpossibleEvidence, match="Row 0"):
        ASIA.predict_proba([{"lung": "yes", "either": "no"}], "smoke")


def test_a_number_that_a_variable_cannot_take_can_count_as_unseen():
    no, yes = (pb.Indicator("y", y) * pb.Histogram("x", [0, 1, 2], [p, 1 - p]) for y, p in [(0, 0.9), (1, 0.2)])
    model = pb.SPN(0.5 * no + 0.5 * yes)
    with pytest.raises(pb.ImpossibleEvidence):
        model.predict_proba([{"x": -1}], "y")
    assert model.predict_proba([{"x": -1}, {"x": 0.5}], "y", unseen="missing")[1].tolist() == pytest.approx(
        [0.5, 2 / 11]
    )


@pytest.mark.parametrize("kind", list(MODELS)[:-1])
def test_sets_and_ranges_of_states(kind):
    model = MODELS[kind]()
    for event in ({2, 3}, pd.Interval(1, 3), {2, pd.Interval(2.5, np.inf)}):
        assert np.exp(model.log_prob({"n": event})) == pytest.approx(0.8)
        assert model.query("y", {"n": event})["yes"] == pytest.approx(0.55 / 0.8)
    assert np.exp(model.log_prob({"band": pd.Interval(30, np.inf)})) == pytest.approx(0.43 * 0.4 + 0.57 * 0.9)
    for given, cause in [({"band": pd.Interval(20, 90)}, "cuts through"), ({"y": pd.Interval(0, 1)}, "set of states")]:
        with pytest.raises(pb.InvalidQuery, match=cause):
            model.marginals(given)


@pytest.mark.parametrize("gap", [None, np.nan, np.float32("nan"), pd.NA, pd.NaT])
def test_a_missing_value_is_no_evidence(gap):
    assert ASIA.query("lung", given={"smoke": "yes", "xray": gap})["yes"] == pytest.approx(0.1)
    assert "xray" in ASIA.mpe({"xray": gap}).assignment
    assert ASIA.independent("tub", "smoke", {"xray": gap})


def test_a_set_does_not_block_a_trail_but_a_state_that_is_a_range_does():
    fork = pb.learn.bayesian_network(LEVELS.sample(50, seed=0), parents={"n": ["band"], "y": ["band"]})
    assert fork.independent("n", "y", {"band": pd.Interval(0, 30)})
    assert not fork.independent("n", "y", {"band": pd.Interval(0, 60)})


def test_impute_gives_a_counts_mean():
    assert pb.SPN(pb.Poisson("n", 0.4)).impute(pd.DataFrame({"n": [None, 3]}))["n"].tolist() == pytest.approx([0.4, 3])


@pytest.mark.parametrize("seed", range(25))
def test_predictions_on_random_tables_agree_with_enumeration(seed):
    rng = np.random.default_rng(seed)
    cards = rng.integers(1, 4, 7)
    states = {f"v{v}": range(card) for v, card in enumerate(cards)}
    joint = np.ones(cards)
    factors = []
    for _ in range(8):
        scope = np.sort(rng.choice(7, rng.integers(1, 4), replace=False))
        table = rng.random(cards[scope]) ** (40 if seed % 3 else 1) * (rng.random(cards[scope]) > 0.03)
        factors.append(([f"v{v}" for v in scope], table))
        joint = joint * table.reshape([card if v in scope else 1 for v, card in enumerate(cards)])
    cells = rng.integers(0, cards, (40, 7)).astype(float)
    cells[rng.random(cells.shape) < rng.choice([0, 0.4, 1], 7)] = np.nan
    cells[:, 0] = np.nan
    kept = [joint[tuple(slice(None) if x != x else slice(int(x), int(x) + 1) for x in row)] for row in cells]
    weights = np.array([part.reshape(cards[0], -1).sum(axis=1) for part in kept])
    with np.errstate(invalid="ignore"):
        expected = weights / weights.sum(axis=1, keepdims=True)
    found = pb.MarkovNetwork(states, factors).engine.posteriors(cells.T.copy(), 0)
    np.testing.assert_allclose(found.T, expected, rtol=1e-9)


def test_predictions_neither_underflow_nor_overflow():
    names = [f"x{k}" for k in range(1200)]
    chain = [(pair, [[1, 0.999], [0.999, 1]]) for pair in itertools.pairwise(names)]
    loose = pb.MarkovNetwork(dict.fromkeys(names, (0, 1)), chain)
    assert loose.predict_proba([{"x0": 1}], "x1199").iloc[0].tolist() == pytest.approx([0.5, 0.5])
    tables = dict.fromkeys(names, ((0.99, 0.01), (0.01, 0.99))) | {"y": [0.3, 0.7]}
    bayes = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), dict.fromkeys(names, ("y",)), tables)
    split = {name: k < 600 for k, name in enumerate(names)}
    assert bayes.predict_proba([split], "y").iloc[0].tolist() == pytest.approx([0.3, 0.7])
    gapped = bayes.predict_proba([split, split | {"x0": None}], "y")
    assert gapped[0].tolist() == pytest.approx([0.3, 0.3 * 0.99 / (0.3 * 0.99 + 0.7 * 0.01)])


def test_zeros_far_from_the_target_rule_a_row_out_through_its_gaps():
    copy = np.eye(2)
    tables = {"t": [0.3, 0.7], "a": [[0.9, 0.1], [0.2, 0.8]], "b": copy, "c": copy, "d": copy}
    parents = {child: [parent] for parent, child in itertools.pairwise(tables)}
    chain = pb.BayesianNetwork(dict.fromkeys(tables, (0, 1)), parents, tables)
    rows = [{"a": 0, "d": 0}, {"b": 1, "c": 1}, {}]
    assert chain.predict_proba(rows, "t")[0].tolist() == pytest.approx([27 / 41, 3 / 59, 0.3])
    with pytest.raises(pb.ImpossibleEvidence, match="Row 3"):
        chain.predict_proba([*rows, {"a": 0, "d": 1}], "t")


def test_rows_with_too_many_gaps_to_do_one_by_one_are_mixed_with_the_others():
    rng = np.random.default_rng(0)
    names = [f"x{k}" for k in range(18)]
    pairs = [(pair, rng.uniform(0.5, 1, (2, 2))) for pair in itertools.combinations(names, 2)]
    dense = pb.MarkovNetwork(dict.fromkeys(names, (0, 1)), pairs)
    rows = [dict.fromkeys(names[2:], 1), {}, dict.fromkeys(names[1:15], 0)]
    expected = [Oracle(dense).log_table(["x0"], row) for row in rows]
    np.testing.assert_allclose(dense.predict_proba(rows, "x0"), softmax(expected, axis=1))


def test_a_fraction_on_a_count_is_named_as_the_cause():
    spn = pb.SPN(pb.Poisson("visits", 3) * pb.Categorical("ill", [0.5, 0.5]))
    for call in (spn.marginals, spn.mpe):
        with pytest.raises(pb.ImpossibleEvidence, match="'visits' is a count"):
            call({"visits": 2.5})
