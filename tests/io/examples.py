"""Small models that use every feature a file must keep, and a comparison of two models."""

import numpy as np
import pandas as pd

import pgmbridge as pb
from tests.oracle import log_weights

NETWORK_FORMATS = [".bif", ".xmlbif", ".net", ".xdsl", ".uai", ".fg"]
CIRCUIT_FORMATS = [".json", ".jpc"]
NETICA = r"""// ~->[DNET-1]->~
bnet Car { comment = "a \"brace\" } and \
    a second line; // no comment"; visual V { font = font {size= 9;}; };
define node Flag { kind = NATURE; discrete = TRUE; states = (yes, no); };
node Title { kind = CONSTANT; title = "Cars"; };
node Age { discrete = FALSE; levels = (0, 2, 2, INFINITY); parents = ();
    probs = /* young, just two, old */ (0.5, 0, 0.5); visual V { center = (1, 2); }; };
node Worn (Flag) { parents = (Age); functable = (no, #0, yes); };
// 5 is the lower end of the first interval
node Cost { discrete = FALSE; levels = (10, 5, 0); parents = (Worn); functable = (5, 0); };
node N { numstates = 2; parents = (Worn, Cost); probs = (((0.5, 0.5), (@undef, @undef)), ((*, *), (0, 1))); };
};
"""


def crop():
    """Three variables, with the child declared before its parents."""
    return pb.BayesianNetwork(
        {"Crop": ["poor", "good"], "Soil": ["sand", "loam", "clay"], "Rain": ["no", "yes"]},
        {"Crop": ["Soil", "Rain"]},
        {
            "Soil": [0.2, 0.5, 0.3],
            "Rain": [0.65, 0.35],
            "Crop": [[[0.9, 0.1], [0.7, 0.3]], [[0.6, 0.4], [0.25, 0.75]], [[0.45, 0.55], [0.05, 0.95]]],
        },
    )


def mixture():
    one = pb.Indicator("a", 0) * pb.Categorical("b", [0.25, 0.5, 0.25])
    other = pb.Categorical("a", [0.5, 0.5]) * pb.Indicator("b", 1)
    return pb.SPN(pb.Sum([one, other], [2.0, 6.0]), {"a": [0, 1], "b": [0, 1, 2]})


def one_of_each_kind():
    """The models in version1/, which were written once and must load for ever."""
    height = pb.Decision("wet", [pb.Gaussian("height", 1.0, 0.5), pb.Gaussian("height", 3.0, 2.0)])
    bn = pb.BayesianNetwork(
        {"rain": [False, True], "wet": ["no", "yes"], "height": pb.Variable("height", kind="continuous")},
        {"wet": ["rain"]},
        {"rain": [0.75, 0.25], "wet": [[0.875, 0.125], [0.25, 0.75]], "height": height},
        latent=["rain"],
    )
    states = {"a": [None, (1, "x")], "b": [-1, 2.5, "粘土"]}
    mn = pb.MarkovNetwork.from_energies(states, [(("a", "b"), [[0, 2000, np.inf], [-2000, 1, 2]])])
    fg = pb.FactorGraph(states, [(("b",), [1, 2, 3]), (("b",), [1, 2, 3]), ((), 5.0)])
    rbm = pb.RBM([[2.0], [-1.0]], [0.0, 0.5], [-1.0], ["left", "right"], ["cause"])
    history = pd.DataFrame({"train": [-3.5, -2.25], "valid": [np.nan, -2.5]}).rename_axis("epoch")
    rbm = pb.RBM.from_structure(rbm.variables, rbm.structure, rbm.latent, history)
    parts = [pb.Indicator("k", k) * pb.Gaussian("x", m, 1.5) * pb.Poisson("n", m) for k, m in (("p", 1.0), ("q", 4.0))]
    spn = pb.SPN(pb.Sum(parts, [2.0, 6.0]), latent=["k"])
    return {"bn": bn, "mn": mn, "fg": fg, "rbm": rbm, "spn": spn}


def labels(model):
    """Names and states, spelled so that 1, 1.0, True and "1" differ."""
    return [(name, repr(variable.states), variable.kind) for name, variable in model.variables.items()], model.latent


def assert_same(loaded, model):
    """The same labels, and the same unnormalised weight for every assignment."""
    assert labels(loaded) == labels(model)
    np.testing.assert_allclose(log_weights(loaded), log_weights(model), rtol=1e-13, atol=1e-12)
