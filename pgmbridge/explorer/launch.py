"""The way to the widget, whose library is an extra and is loaded only here."""

from __future__ import annotations

import importlib.util
from collections.abc import Sequence
from typing import TYPE_CHECKING

from pgmbridge.core.errors import takes_given
from pgmbridge.core.evidence import Given
from pgmbridge.models.model import Model

if TYPE_CHECKING:
    from pgmbridge.explorer.widget import Explorer


@takes_given
def explore(
    model: Model,
    given: Given = None,
    *,
    representations: Sequence[str] | str | None = None,
    sampler: str | None = None,
    n: int = 1000,
    seed: int = 0,
) -> Explorer:
    """A live picture of a model beside its other representations, for a notebook. It needs the extra `notebook`.

    A click on a state sets or clears evidence, and each representation answers for itself. Pointing at a variable
    lights up its Markov blanket, and the nodes of an SPN whose scope holds it. Tab and the arrow keys move among the
    states, Enter or Space is a click, and Escape clears all evidence.

    Args:
        model: A model of any kind.
        given: The evidence to start with.
        representations: The kinds to show beside the model. By default they are "bn", "mn" and "spn", less any that
            would take long to build.
        sampler: The method whose estimates a switch sets beside the exact answers. By default it is "ancestral" for a
            Bayesian network or an SPN, and otherwise "gibbs".
        n: How many draws it makes.
        seed: The seed of each of its runs.

    Returns:
        The widget. Its `given` reads and sets the evidence, and its `draw()` gives what it shows as a picture.

    Raises:
        ImportError: If anywidget is not installed.
        InvalidQuery: If a name, a state, a kind or the sampler is unknown.
        ImpossibleEvidence: If the evidence to start with has probability zero.
        TooLarge: If exact inference on the model is out of reach.

    Examples:
        >>> import pgmbridge as pb
        >>> explorer = pb.explore(pb.catalog.asia())  # doctest: +SKIP
        >>> explorer.given = {"xray": "yes"}  # doctest: +SKIP
    """
    if importlib.util.find_spec("anywidget") is None:
        raise ImportError("pgmbridge.explore needs anywidget. Install it, or pgmbridge's extra `notebook`.")
    from pgmbridge.explorer.widget import Explorer

    return Explorer(model, given, representations, sampler, n, seed)
