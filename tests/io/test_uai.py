"""UAI files as the standard, pyAgrum and pgmpy order their tables."""

import numpy as np
import pytest

import pgmbridge as pb
from tests.oracle import log_weights

AGRUM = "BAYES\n3\n2 2 2 \n3\n1 0   # sun\n1 1   # water\n3 0 1 2   # grow\n\n2 .2 .8 2 .6 .4 8 .9 .1 .7 .3 .4 .6 .1 .9"
ROTATION = "BAYES\n2\n3 3\n2\n1 0\n2 0 1\n\n3\n0.2 0.3 0.5\n9\n0 1 0 0 0 1 1 0 0"


def network(seed):
    return pb.catalog.random_model("bn", n=6, states=(2, 4), seed=seed)


@pytest.mark.parametrize("seed", range(3))
def test_a_file_from_pgmpy(load_text, seed):
    from pgmpy.readwrite import UAIWriter

    bn = network(seed)
    order = sorted(range(6), key=lambda v: (bn.variables.cards[v], bn.variables.names[v]))
    loaded = load_text("a.uai", str(UAIWriter(pb.to_pgmpy(bn))))
    assert loaded.kind == "bn"
    np.testing.assert_allclose(log_weights(loaded), log_weights(bn).transpose(order))


@pytest.mark.parametrize("seed", range(3))
def test_a_file_from_pyagrum(saved, tmp_path, seed):
    gum = pytest.importorskip("pyagrum")
    gum.saveBN(gum.loadBN(str(saved(network(seed), ".bifxml"))), str(tmp_path / "a.uai"))
    np.testing.assert_allclose(log_weights(pb.load(tmp_path / "a.uai")), log_weights(network(seed)), atol=1e-4)


def test_a_markov_network_from_pyagrum(load_text):
    text = "MARKOV\n2 # nbr Nodes\n2 3 \n1 # nbr Factors \n2 0 1 \n\n6 # {0, 1}\n 1 2 3 4 5 6"
    np.testing.assert_allclose(np.exp(log_weights(load_text("a.uai", text))), [[1, 3, 5], [2, 4, 6]])


def test_names_after_the_scopes(load_text):
    assert load_text("a.uai", AGRUM).query("2")["0"] == pytest.approx(0.508)
    by_hand = AGRUM.replace("   #", " #")
    with pytest.raises(pb.FormatError, match="two ways, because pyagrum"):
        load_text("a.uai", by_hand)
    assert load_text("a.uai", by_hand + "\n# written by pyAgrum").query("2")["0"] == pytest.approx(0.508)
    assert load_text("a.uai", "# written to the standard\n" + by_hand).query("2")["0"] == pytest.approx(0.388)


def test_a_table_whose_rows_and_columns_both_sum_to_one(load_text):
    with pytest.raises(pb.FormatError, match="two ways, because pgmpy"):
        load_text("a.uai", ROTATION)
    assert load_text("a.uai", ROTATION + " # written by pgmpy").query("1")["0"] == pytest.approx(0.3)
    assert load_text("a.uai", ROTATION.replace("\n9", "\n\n9")).query("1")["0"] == pytest.approx(0.5)


def test_a_residue_is_zero_among_probabilities_but_not_among_weights(load_text):
    assert load_text("a.uai", "BAYES 1 2 1 1 0 2 1.0000001 -1e-7").table("0").tolist() == [1, 0]
    with pytest.raises(pb.InvalidModel, match="not negative"):
        load_text("a.uai", "MARKOV 1 2 1 1 0 2 2e-7 -1e-7")
