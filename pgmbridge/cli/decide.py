"""`pgmbridge decide`: the best policy of an influence diagram, and its expected utility."""

from __future__ import annotations

from typing import Annotated, Any

import typer

import pgmbridge as pb
from pgmbridge.cli.options import GivenOption, JsonFlag, by_commas, evidence, open_any, print_json
from pgmbridge.core.errors import InvalidQuery, listing


def decide(
    model: Annotated[str, typer.Argument(metavar="MODEL", help="A file with decision and utility nodes.")],
    given: GivenOption = None,
    order: Annotated[
        str | None,
        typer.Option(metavar="NAMES", help="The decisions by commas, where the file leaves their order open."),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Give the best policy of an influence diagram, and its expected utility."""
    spmn = open_any(model) if order is None else pb.load(model, order=by_commas(order))
    if not isinstance(spmn, pb.SPMN):
        raise InvalidQuery(f"{model} is a {spmn.title}, with no decisions or utilities. Use `pgmbridge query`.")
    print_policy(spmn, evidence(spmn, given), as_json)


def print_policy(spmn: pb.SPMN, given: dict[str, Any], as_json: bool) -> None:
    """For each decision, the best choice in each situation that can arise."""
    utility = spmn.meu(given)
    policy = spmn.policy(given)
    if as_json:
        rules = {decision: table.to_dict("records") for decision, table in policy.items()}
        print_json({"expected_utility": utility, "decisions": spmn.decisions, "policy": rules})
        return
    print(f"Maximum expected utility: {utility:.10g}")
    for decision, table in policy.items():
        print(f"\nBest choice of {decision}\n{table.to_string(index=False)}")


def print_diagram(spmn: pb.SPMN, as_json: bool) -> None:
    """What `info` says: the nodes, the size and the maximum expected utility."""
    chance = [name for name in spmn.variables if name not in (*spmn.decisions, *spmn.utilities)]
    if as_json:
        nodes = {"chance": chance, "decisions": spmn.decisions, "utilities": spmn.utilities}
        print_json({"kind": spmn.kind, "size": spmn.size, **nodes, "expected_utility": spmn.meu()})
        return
    print(f"A {spmn.title} of {spmn.size:,} edges, with maximum expected utility {spmn.meu():.10g}")
    for role, names in (("Chance", chance), ("Decision", spmn.decisions)):
        for name in names:
            print(f"{role:<9}{name}: {listing(spmn.variables[name].states)}")
    for name in spmn.utilities:
        print(f"{'Utility':<9}{name}")
    print("`pgmbridge decide` gives the best policy.")
