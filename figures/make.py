"""Regenerates every figure in this folder: `python figures/make.py`."""

from pathlib import Path

import pgmbridge as pb


def figures() -> dict[str, pb.drawing.Picture]:
    beside = pb.drawing.side_by_side
    asia, sprinkler, spn = pb.catalog.asia(), pb.catalog.sprinkler(), pb.catalog.two_variable_spn()
    wet, rbm = {"wet": "yes"}, pb.RBM([[2.0, -0.5], [1.5, 0.0], [-1.0, 1.0]])
    flu = pb.BayesianNetwork(
        dict.fromkeys(["flu", "fever", "cough"], ("no", "yes")),
        parents={"fever": ["flu"], "cough": ["flu"]},
        tables={"flu": [0.9, 0.1], "fever": [[0.95, 0.05], [0.2, 0.8]], "cough": [[0.8, 0.2], [0.3, 0.7]]},
    )
    traced = pb.convert(flu, "spn")
    return {
        "hero": beside(
            flu.draw(),
            traced.draw(),
            pb.convert(traced, "bn", minimal=True).draw("tables"),
            titles=["A Bayesian network", "… as a sum-product network", "… and back, from the numbers alone"],
        ),
        "kinds": beside(
            *(pb.convert(sprinkler, kind).draw() for kind in ("bn", "mn", "fg")),
            rbm.draw(),
            titles=["Bayesian network", "Markov network", "Factor graph", "RBM"],
        ),
        "passes": beside(
            spn.draw("values", {"X1": 1, "X2": 0}), spn.draw("mpe"), titles=["Upward pass", "Most probable explanation"]
        ),
        "posterior": beside(sprinkler.draw(given=wet), sprinkler.draw("mpe", wet)),
        "trails": beside(asia.draw(trails=("tub", "smoke")), asia.draw(trails=("tub", "smoke"), given="xray")),
        "step": pb.catalog.student().steps("L", {"S": "s1"}, order=["I", "D", "G"])[1].draw(),
        "conversions": beside(pb.explain(asia, "mn").draw(), pb.explain(spn, "bn").draw()),
    }


if __name__ == "__main__":
    for name, picture in figures().items():
        picture.save(Path(__file__).with_name(f"{name}.svg"))
