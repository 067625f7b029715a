"""The way from an SPN to PyTorch, which is loaded only here."""

from __future__ import annotations

from importlib.util import find_spec
from typing import TYPE_CHECKING

from pgmbridge.core.errors import InvalidModel, PGMError
from pgmbridge.models.spn import SPN

if TYPE_CHECKING:
    from pgmbridge.extensions.neural.module import TorchSPN


class MissingExtra(PGMError, ImportError):
    """A feature needs an optional library that is not installed."""


def to_torch(spn: SPN) -> TorchSPN:
    """The SPN as a `torch.nn.Module` from rows of data to their log-probabilities.

    Args:
        spn: A complete and decomposable SPN.

    Returns:
        A module that computes in float64 until `.float()` is called. Its `.to_spn()` leads back.

    Raises:
        InvalidModel: If the model is not a valid SPN.
        ImportError: If PyTorch is not installed.

    Examples:
        >>> import pgmbridge as pb
        >>> module = pb.to_torch(pb.catalog.two_variable_spn())  # doctest: +SKIP
        >>> (-module([{"X1": 1, "X2": 0}]).mean()).backward()  # doctest: +SKIP
    """
    if not isinstance(spn, SPN):
        raise InvalidModel(f"Only an SPN becomes a torch module, not {spn!r}. Use pgmbridge.convert(model, 'spn').")
    if find_spec("torch") is None:
        raise MissingExtra("to_torch needs PyTorch, which is optional. Install it with: pip install 'pgmbridge[torch]'")
    from pgmbridge.extensions.neural.module import TorchSPN

    return TorchSPN(spn)
