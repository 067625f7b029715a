"""The families of leaves over numbers. A new one is a module with a `Family`, and a line in `FAMILIES`.

The kernels here are for other kernels to call. They take a leaf's kind, and then the arguments of its family's kernel
of the same name.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from pgmbridge.core.errors import InvalidModel
from pgmbridge.core.jit import inline_kernel
from pgmbridge.core.leaves.family import Family
from pgmbridge.core.leaves.gaussian import Gaussians
from pgmbridge.core.leaves.histogram import Histograms
from pgmbridge.core.leaves.moments import MomentFamily
from pgmbridge.core.leaves.poisson import Poissons

FAMILIES: dict[int, type[Family]] = {
    Gaussians.kind: Gaussians,
    Poissons.kind: Poissons,
    Histograms.kind: Histograms,
}

DEFAULT_FAMILIES: dict[str, type[MomentFamily]] = {"continuous": Gaussians, "count": Poissons}
"""For each kind of variable, the family that needs no sample of its values."""


def family_of(kind: int) -> type[Family]:
    """The family of the leaves of this kind."""
    if kind not in FAMILIES:
        raise InvalidModel(f"No family of leaves has the kind {kind}.")
    return FAMILIES[kind]


def _by_kind(name: str, families: list[type[Family]]) -> Callable[..., Any]:
    """A kernel that calls the first family's kernel of this name if the kind is its own, and else asks the others."""
    own_kind = families[0].kind
    own = getattr(families[0], name)
    others = _by_kind(name, families[1:]) if families[1:] else own
    is_last = not families[1:]

    def choose(kind: int, *arguments: Any) -> Any:
        return own(*arguments) if kind == own_kind else others(kind, *arguments)

    def insist(kind: int, *arguments: Any) -> Any:
        if kind != own_kind:
            raise ValueError("No family of leaves has this kind.")
        return own(*arguments)

    function = insist if is_last else choose
    function.__qualname__ = f"{name}_from_{families[0].name}"  # compiled code is linked by name
    return inline_kernel(function)


log_density = _by_kind("log_density", list(FAMILIES.values()))
add_log_densities = _by_kind("add_log_densities", list(FAMILIES.values()))
add_statistics = _by_kind("add_statistics", list(FAMILIES.values()))
draw = _by_kind("draw", list(FAMILIES.values()))
_BY_MOMENTS: list[type[Family]] = [family for family in FAMILIES.values() if issubclass(family, MomentFamily)]
log_predictive = _by_kind("log_predictive", _BY_MOMENTS)
update_belief = _by_kind("update_belief", _BY_MOMENTS)
