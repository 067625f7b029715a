"""Numeric columns as they are in real tables: peaked, skewed, bounded and full of repeats."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.stats import ks_2samp

import pgmbridge as pb
from pgmbridge.learn.circuits.bins import histogram_of


def streamed(data):
    learner = pb.learn.OnlineLearner(data[:500], seed=0)
    learner.update(data)
    return learner.model


LEARNERS = {
    "auto": lambda data: pb.learn.spn(data, seed=0, effort=0.004),
    "learnspn": lambda data: pb.learn.spn(data, seed=0, method="learnspn"),
    "random": lambda data: pb.learn.spn(data, seed=0, method="random", iterations=10),
    "refitted": lambda data: pb.learn.parameters(
        pb.learn.spn(data[:500], seed=0, method="learnspn"), data, iterations=5
    ),
    "stream": streamed,
    "parts": lambda data: pb.learn.distributed([data[:700], data[700:]], seed=0),
}


def households(count, seed):
    rng = np.random.default_rng(seed)
    owes = rng.random(count) < 0.2
    columns = {
        "owes": owes,
        "debt": owes * rng.lognormal(7, 1, count),
        "school": np.where(rng.random(count) < 0.4, 12, rng.integers(0, 19, count)),
        "balance": rng.integers(-3, 40, count) * 5,
        "share": rng.beta(0.5, 0.5, count),
    }
    return pd.DataFrame(columns)


@pytest.mark.parametrize("learner", LEARNERS)
def test_draws_look_like_the_data_and_every_row_is_scored(learner):
    data = households(2000, seed=0)
    spn = LEARNERS[learner](data)
    drawn = spn.sample(20_000, seed=0)
    assert drawn[["debt", "school", "share"]].min().min() >= 0
    assert drawn["share"].max() <= 1
    assert drawn["school"].dtype == drawn["balance"].dtype == np.int64
    for name in ("debt", "school", "balance", "share"):
        assert ks_2samp(data[name], drawn[name], method="asymp").statistic < 0.05, name
    strange = households(50, seed=1).assign(debt=[-5, 1e9] * 25, school=40, share=1.5)
    assert np.isfinite(spn.log_prob(strange)).all()


def test_a_peaked_count():
    data = pd.DataFrame({"years": [12] * 900 + list(range(19)) * 5})
    assert np.exp(pb.learn.spn(data, seed=0).log_prob({"years": 12})) == pytest.approx(0.91, abs=0.02)


def test_an_amount_that_is_often_zero():
    rng = np.random.default_rng(0)
    buys = rng.choice(["no", "yes"], 600)
    data = pd.DataFrame({"buys": buys, "spend": np.where(buys == "no", 0, rng.gamma(2, 50, 600))})
    drawn = pb.learn.spn(data, seed=0, effort=0.01).sample(5000, seed=0)["spend"]
    assert drawn.min() >= 0
    assert (drawn == 0).mean() == pytest.approx((buys == "no").mean(), abs=0.03)


@pytest.mark.parametrize("visits", [3, 5, 9])
def test_a_count_that_training_never_saw(visits):
    spn = pb.learn.spn(pd.DataFrame({"visits": [0] * 50 + [1] * 20 + [2] * 5 + [4]}), seed=0)
    assert -12 < spn.log_prob({"visits": visits}) < -2


@given(
    st.lists(st.tuples(st.floats(-(2.0**40), 2.0**40, width=32), st.integers(1, 40)), min_size=1, max_size=30),
    st.booleans(),
)
def test_the_bins_are_valid_and_hold_every_number(pairs, whole):
    values, weights = np.array(pairs, np.float64).T
    values = np.round(values) if whole else values
    bins, prior = histogram_of(values, weights, pb.Variable("x", kind="count" if whole else "continuous"))
    assert bins.fault() is None
    assert len(prior) == len(bins)
    assert np.isfinite(bins.locate(np.append(values, [-1e15, 0, 1e15]))[1]).all()


def test_a_stream_with_histograms_resumes_and_takes_weights(tmp_path):
    data = households(300, seed=0)
    weights = np.arange(300) % 3
    weighted, repeated = (pb.learn.OnlineLearner(data, seed=0) for _ in range(2))
    weighted.update(data[:100].assign(n=weights[:100]), weights="n")
    weighted.save(tmp_path / "learner.pgmb")
    weighted = pb.learn.OnlineLearner.load(tmp_path / "learner.pgmb")
    weighted.update(data[100:], weights[100:])
    repeated.update(data.loc[data.index.repeat(weights)])
    assert weighted.log_prob(data) == pytest.approx(repeated.log_prob(data))


def test_em_over_files_takes_histograms_and_weights(tmp_path):
    data = households(300, seed=0).assign(n=np.arange(300) % 3)
    start = pb.learn.spn(data, seed=0, weights="n", method="random", iterations=0)
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    pb.save_data(data[:100], files[0])
    pb.save_data(data[100:], files[1])
    parted = pb.learn.distributed(files, start, "em", weights="n", iterations=3)
    serial = pb.learn.parameters(start, data, weights="n", iterations=3)
    pd.testing.assert_frame_equal(parted.history.drop(columns="rows"), serial.history)
    assert serial.history["train"].iloc[-1] == pytest.approx(
        np.average(serial.log_prob(data.drop(columns="n")), weights=data["n"])
    )


def test_spikes_leave_bins_for_a_long_tail():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.integers(10, 45, 1200) / 100, rng.lognormal(-1.2, 0.3, 800), [30.0]])
    spn = pb.learn.spn(pd.DataFrame({"ratio": values}), seed=0, method="learnspn")
    assert spn.query("ratio").cdf(2) > 0.998


@pytest.mark.parametrize("counts", [[322, 107, 8], [7393, 590, 26], [211, 225, 138, 74, 25, 11]])
def test_the_next_number_of_a_falling_tail_is_scored(counts):
    frame = pd.DataFrame({"rooms": np.repeat(np.arange(len(counts)) + 1, counts)})
    spn = pb.learn.spn(frame, seed=0)
    last, unseen = np.exp(spn.log_prob(pd.DataFrame({"rooms": [len(counts), len(counts) + 1]})))
    assert 0 < unseen < last
    assert spn.query("rooms")[len(counts)] == pytest.approx(last)
    with pytest.raises(pb.InvalidQuery, match=r"types=.'rooms': 'discrete'"):
        spn.predict_proba(frame, "rooms")


def test_only_a_count_has_a_probability_by_index_and_it_cannot_be_listed():
    with pytest.raises(pb.InvalidQuery, match="continuous"):
        pb.SPN(pb.Gaussian("cm", 165, 6)).query("cm")[165]
    with pytest.raises(TypeError, match="not iterable"):
        list(pb.SPN(pb.Poisson("calls", 2)).query("calls"))
