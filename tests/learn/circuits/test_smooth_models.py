"""The default learner's two smooth candidates: the student of regressions, and the factor model."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import pgmbridge as pb
from pgmbridge.core.binning import as_histograms
from pgmbridge.learn.cases import from_table
from pgmbridge.learn.circuits.coding import Coding
from pgmbridge.learn.circuits.factor_mixture import factor_mixture
from pgmbridge.learn.circuits.slices import Slice
from pgmbridge.learn.circuits.student import student
from pgmbridge.learn.circuits.teacher import Teacher


def coded(frame):
    domain, cases, _ = from_table(frame, None, None, None)
    coding = Coding(domain, cases)
    return coding, coding.rows(cases)


def learned(learner, frame, steps):
    coding, rows = coded(frame)
    circuit = learner(coding, rows, steps=steps, rng=np.random.default_rng(0))
    spn = pb.SPN.from_structure(coding.domain, as_histograms(circuit, coding.bins))
    spn.check()
    return spn


def weak_trends(count):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count, 6)), columns=list("abcdef"))
    odds = frame.sum(axis=1) / 2
    return frame.assign(y=rng.logistic(size=count) < odds), odds


@pytest.mark.parametrize("learner", [partial(factor_mixture, points=500), partial(student, max_size=1e5)])
def test_many_weak_trends_are_followed_and_the_marginals_kept(learner):
    frame, odds = weak_trends(2000)
    spn = learned(learner, frame[:1000], steps=200)
    assert np.corrcoef(spn.predict_proba(frame[1000:].drop(columns="y"), "y").iloc[:, 1], odds[1000:])[0, 1] > 0.85
    assert spn.query("y")[True] == pytest.approx(frame["y"][:1000].mean(), abs=0.01)


def test_the_default_finds_a_sum_of_columns_in_a_small_table():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(1250, 4)), columns=list("abcd"))
    expected = frame.sum(axis=1)
    frame["total"] = expected + rng.normal(size=1250)
    guesses = pb.learn.spn(frame[:250], seed=0).impute(frame[250:].assign(total=np.nan))["total"]
    assert np.corrcoef(guesses, expected[250:])[0, 1] > 0.95


@pytest.mark.parametrize("gaps", [0.0, 0.2])
def test_columns_that_copy_another_follow_it_both_ways(gaps):
    rng = np.random.default_rng(0)
    minutes = rng.normal(200, 50, 1500)
    frame = pd.DataFrame({"minutes": minutes, "odd": np.arange(1500) % 2, "charge": 0.17 * minutes, "left": -minutes})
    spn = learned(partial(student, max_size=1e4), frame.mask(rng.random(frame.shape) < gaps), steps=10)
    assert spn.log_partition() == pytest.approx(0, abs=1e-9)
    for names in (["minutes", "left"], ["charge"]):
        errors = spn.impute(frame.assign(**dict.fromkeys(names, np.nan)))[names] - frame[names]
        assert (errors.std() < 0.15 * frame[names].std()).all()
    assert spn.query("charge", {"minutes": 500}).mean > frame["charge"].quantile(0.95)


def test_a_teacher_that_trains_long_on_an_exact_rule_keeps_it():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"school": rng.integers(0, 20, 400), "work": rng.integers(0, 25, 400)})
    coding, rows = coded(frame.assign(age=frame["school"] + frame["work"] + 6))
    teacher = Teacher(Slice.whole(coding, rows), rng)
    teacher.train(1000)
    school, work, age = (coding.bins[v].edges[codes] for v, codes in enumerate(teacher.draw(2000)))
    assert np.median(np.abs(age - school - work - 6)) <= 1


def test_imaginary_cases_do_not_repeat_the_real_ones():
    coding, rows = coded(weak_trends(100)[0])
    teacher = Teacher(Slice.whole(coding, rows), np.random.default_rng(0))
    teacher.train(300)
    assert not {*map(tuple, teacher.draw(5000).T)} & {*map(tuple, rows.codes.T)}


@pytest.mark.parametrize("seed", range(3))
def test_smoothing_keeps_each_column_of_a_small_table_near_its_data(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {"day": rng.integers(1, 32, 120), "rooms": rng.poisson(3, 120), "age": rng.integers(20, 45, 120)}
    )
    spn = pb.learn.spn(frame, seed=0)
    for name, column in frame.items():
        marginal = spn.query(name)
        assert max(abs(marginal.cdf(value) - (column <= value).mean()) for value in column.unique()) < 0.05


def test_levelling_keeps_rows_of_any_weight():
    _, rows = coded(pd.DataFrame({"word": list("abc")}))
    levelled = replace(rows, counts=np.array([1e-12, 1.0, 50.0])).levelled()
    assert np.bincount(levelled.codes[0], levelled.counts) == pytest.approx([1e-12, 1.0, 50.0], rel=1e-9, abs=0)
