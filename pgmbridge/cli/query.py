"""`pgmbridge query`: posteriors, most probable explanations and the partition function."""

from __future__ import annotations

import math
from typing import Annotated, Any

import typer

import pgmbridge as pb
from pgmbridge.cli import options
from pgmbridge.core.errors import InvalidQuery

_METHODS = (
    "exact, or an approximate method such as gibbs, loopy or ais; a wrong name lists them all. "
    "With --mpe: exact, search, local-search or max-product."
)


def query(
    model: options.ModelName,
    targets: Annotated[
        list[str] | None,
        typer.Argument(metavar="[VARIABLE]...", help="Give their joint posterior. With none, give every marginal."),
    ] = None,
    given: options.GivenOption = None,
    evidence_file: options.EvidenceFile = None,
    method: Annotated[str, typer.Option(help=_METHODS)] = "exact",
    draws: Annotated[int | None, typer.Option("--draws", "-n", help="How many draws a sampling method takes.")] = None,
    tolerance: Annotated[float | None, typer.Option(help="Sample until the error is this small.")] = None,
    seed: options.SeedOption = None,
    mpe: Annotated[bool, typer.Option("--mpe", help="Give the most probable assignment of the variables.")] = False,
    top: Annotated[int | None, typer.Option(metavar="K", help="Give the K most probable assignments.")] = None,
    seconds: Annotated[float | None, typer.Option(help="A time limit for --mpe or an approximate method.")] = None,
    log_partition: Annotated[
        bool, typer.Option("--log-partition", help="Give the natural log of the weight of the evidence.")
    ] = False,
    as_json: options.JsonFlag = False,
) -> None:
    """Give posteriors, the most probable assignment, or the probability of the evidence."""
    mpe = mpe or top is not None
    if top is not None and (method != "exact" or seconds is not None):
        raise InvalidQuery("--top is always exact, so it takes no --method and no --seconds.")
    if log_partition and (mpe or targets):
        raise InvalidQuery("--log-partition takes no variables, and does not go together with --mpe.")
    if (draws is not None or tolerance is not None) and (mpe or method == "exact"):
        raise InvalidQuery("--draws and --tolerance are for a sampler, such as --method gibbs, and not for --mpe.")
    subject = options.open_any(model)
    known = options.evidence(subject, given, evidence_file)
    if not isinstance(subject, pb.Model):
        if not (targets or mpe or log_partition or method != "exact" or seed is not None or seconds):
            from pgmbridge.cli.decide import print_policy

            return print_policy(subject, known, as_json)
        subject = subject.to_spn(known)  # other questions are about what happens under the best policy
    names = options.variable_names(subject, targets)
    chosen = options.stated(n=draws, tolerance=tolerance, seconds=seconds, seed=seed)
    if top is not None:
        ranked = subject.explanations(top, known, names or None)
        words = "\n\n".join(f"Number {rank}\n{best.to_text()}" for rank, best in enumerate(ranked, 1))
        return options.report(as_json, {"explanations": [_explained(best) for best in ranked]}, words)
    result: Any
    if mpe:
        result = subject.mpe(known, names or None, method, seconds)
        data = _explained(result)
    elif log_partition:
        result = subject.log_partition(known, method, **chosen)
        data = {"log_partition": float(result)}
    elif names:
        result = subject.query(names, known, method, **chosen)
        data = {"variables": names, "posterior": _plain(result)}
    else:
        result = subject.marginals(known, method, **chosen)
        data = {"marginals": {name: _plain(posterior) for name, posterior in result.items()}}
    diagnostics = getattr(result, "diagnostics", None)
    if as_json:
        options.print_json(data | ({"diagnostics": str(diagnostics)} if diagnostics else {}))
    else:
        print(f"{result:.12g}" if log_partition else result.to_text())
        if diagnostics:
            print(f"\n{diagnostics}")


def _explained(best: pb.Explanation) -> dict[str, Any]:
    """JSON has no infinity, so a method without a bound leaves it out."""
    scores = {name: score for name, score in best.scores.items() if math.isfinite(score)}
    return {"assignment": best.assignment, "exact": best.exact, **scores}


def _plain(posterior: Any) -> dict[Any, Any]:
    """A table as mappings from state to probability, nested one level per variable."""
    if not isinstance(posterior, pb.Table):
        return {name: getattr(posterior, name) for name in ("mean", "std", "weights", "means", "stds")}
    nested: dict[Any, Any] = {}
    for labels, probability in posterior.items():
        *outer, last = labels if len(posterior.variables) > 1 else [labels]
        level = nested
        for label in outer:
            level = level.setdefault(label, {})
        level[last] = probability
    return nested
