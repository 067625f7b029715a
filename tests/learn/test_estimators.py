import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import pgmbridge as pb
from pgmbridge.learn.circuits.discriminative import naive_bayes
from tests.learn.gaps import with_gaps

QUICK = {"options": {"method": "learnspn"}, "random_state": 0}


def shoppers(count=600):
    rng = np.random.default_rng(0)
    town, age = rng.choice(["north", "south"], count), rng.integers(18, 80, count)
    spend = np.where(rng.random(count) < 0.3, 0, age * 3 + rng.gamma(2, 5, count))
    buys = pd.Series(np.where((town == "north") ^ (age > 50), "yes", "no"), name="buys")
    return pd.DataFrame({"town": town, "age": age, "spend": spend}), buys


@parametrize_with_checks([pb.learn.Classifier(**QUICK), pb.learn.Imputer(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("model", "options"), [("spn", {"effort": 0.004}), ("bn", None)])
def test_a_pipeline_on_words_and_gaps_finds_what_no_line_separates(model, options):
    table, buys = shoppers()
    settings = {"options": options, "random_state": 0}
    pipeline = make_pipeline(pb.learn.Imputer(model, **settings), pb.learn.Classifier(model, **settings))
    assert cross_val_score(pipeline, with_gaps(table, 0.05), buys, cv=2, scoring="roc_auc").mean() > 0.9


def test_the_classifier_trains_for_its_target():
    """Naive Bayes would count three copies of one witness as three."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=3000)
    echo = y ^ (rng.random(3000) < 0.3)
    table = pd.DataFrame({"a": echo, "b": echo, "c": echo, "d": y ^ (rng.random(3000) < 0.2)})
    expected = LogisticRegression().fit(table, y).predict_proba(table)
    given = pb.learn.bayesian_network(table.assign(y=y), parents=dict.fromkeys(table, "y"))
    assert abs(given.predict_proba(table, "y").to_numpy() - expected).max() > 0.2
    trained = naive_bayes(given, table.assign(y=y), np.ones(3000), "y")
    assert trained.predict_proba(table, "y").to_numpy() == pytest.approx(expected, abs=0.005)
    fitted = pb.learn.Classifier(pb.convert(given, "spn")).fit(table, y)
    assert fitted.predict_proba(table) == pytest.approx(expected, abs=0.03)


def test_columns_go_by_name_and_a_new_label_is_a_gap():
    table, buys = shoppers()
    fitted = pb.learn.Classifier(**QUICK).fit(table, buys)
    assert fitted.model_.variables["buys"].states == ("no", "yes")
    unknown = fitted.predict_proba(table.assign(town=None))
    assert fitted.predict_proba(table.assign(town="east")[["spend", "town", "age"]]) == pytest.approx(unknown)


def test_the_imputer_changes_only_the_gaps():
    table = shoppers()[0].set_axis(np.arange(600)[::-1])
    patchy = with_gaps(table, 0.1)
    filled = pb.learn.Imputer(**QUICK).fit_transform(patchy)
    pd.testing.assert_frame_equal(filled.mask(patchy.isna()), patchy, check_dtype=False)
    assert filled.notna().all(axis=None)
    asked = patchy["age"].isna() & (patchy["spend"] > 0)
    assert (filled["age"] - table["age"])[asked].std() < table["age"].std() / 2
