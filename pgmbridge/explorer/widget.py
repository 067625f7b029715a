"""The widget itself. Python holds the evidence and makes the pictures; the browser shows them and reports clicks."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from pgmbridge import sampling
from pgmbridge.converters.routes import convert
from pgmbridge.core.budget import settings
from pgmbridge.core.errors import (
    InvalidQuery,
    NotConverged,
    NotRepresentable,
    PGMError,
    TooLarge,
    check_choice,
    check_count,
)
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.random import generator
from pgmbridge.core.results import Marginals
from pgmbridge.drawing.picture import Picture, side_by_side
from pgmbridge.drawing.placement import Placement
from pgmbridge.drawing.style import from_log
from pgmbridge.explorer.panels import Panel, name_of
from pgmbridge.models.model import Model
from pgmbridge.models.pictures import marks_of
from pgmbridge.models.queries import impossible

_PATIENCE = 2.0  # seconds that a conversion which nobody asked for may be predicted to take


class Explorer(anywidget.AnyWidget):
    """What `pgmbridge.explore` returns.

    Attributes:
        view: What the browser shows: the `panels`, the `status` and, after a click that was refused, the `problem`.
    """

    _esm = Path(__file__).with_name("widget.js").read_text(encoding="utf-8")
    _css = Path(__file__).with_name("widget.css").read_text(encoding="utf-8")
    view = traitlets.Dict().tag(sync=True)

    def __init__(
        self, model: Model, given: Given, kinds: Sequence[str] | str | None, sampler: str | None, n: int, seed: int
    ) -> None:
        if not isinstance(model, Model):
            raise InvalidQuery(f"`explore` takes a model, not a {type(model).__name__}.")
        sampler = sampler or ("ancestral" if model.kind in ("bn", "spn") else "gibbs")
        check_choice("sampler", sampler, [name for name, one in sampling.METHODS.items() if "posterior" in one.jobs])
        check_count("n", n)
        generator(seed)  # so that a wrong seed is refused now, and not at the first click
        super().__init__()
        self._model = model
        self._sampler = sampler
        self._draws = n
        self._seed = seed
        self._forms, self._left_out = _forms(model, kinds)
        self._panels: dict[bool, list[Panel]] = {}
        self._show(given, with_estimates=False)
        self.on_msg(lambda _, message, __: self._receive(message))

    @property
    def given(self) -> dict[str, Any]:
        """The evidence. Assign to it to set evidence that no click can, such as a measurement."""
        return dict(self._given)

    @given.setter
    def given(self, given: Given) -> None:
        self._show(given, self.view["estimating"])

    def draw(self) -> Picture:
        """What the widget shows now, to save or to put on a slide.

        Returns:
            The representations side by side, under the probability of the evidence.

        Examples:
            >>> import pgmbridge as pb
            >>> "48.9%" in pb.explore(pb.catalog.asia(), {"xray": "yes"}).draw().svg
            True
        """
        picture = side_by_side(*(Picture.of(sketch, sketch.title) for sketch in self._sketches), columns=2)
        return picture.titled(self._status) if self._given else picture

    def _show(self, given: Given, with_estimates: bool) -> None:
        """Nothing changes unless every representation answers."""
        Evidence.of(self._model.variables, given)
        evidence = {} if given is None else {str(name): value for name, value in given.items()}
        probability = self._probability(evidence)
        estimates, remark = self._estimates(evidence) if with_estimates else (None, "")
        answers = [panel.answer(evidence, estimates) for panel in self._laid_out(is_wide=estimates is not None)]
        self._given = evidence
        self._sketches = [sketch for sketch, _ in answers]
        self._status = f"{probability} {remark}".strip()
        self.view = {
            "panels": [{"title": sketch.title, "note": sketch.note, "svg": svg} for sketch, svg in answers],
            "status": " ".join([self._status, *self._left_out]),
            "problem": "",
            "switch": f"Show {self._sampler} estimates",
            "estimating": with_estimates,
        }

    def _laid_out(self, is_wide: bool) -> list[Panel]:
        """A panel for each form. Networks take the layout of the first."""
        if is_wide not in self._panels:
            panels = []
            like = None
            for form in self._forms:
                panels.append(Panel(form, self._model, is_wide, like))
                if like is None and form.kind in ("bn", "mn"):
                    like = Placement(panels[-1].sketch.places, "pixel")
            self._panels[is_wide] = panels
        return self._panels[is_wide]

    def _probability(self, given: Given) -> str:
        listed = ", ".join(marks_of(self._model, given).statements)
        if not listed:
            return "No evidence. Click a state to observe it."
        if (log_weight := self._model.log_partition(given)) == -math.inf:
            raise impossible(self._model.variables, given)
        return f"P({listed}) = {from_log(log_weight - self._model.log_partition())}."

    def _estimates(self, given: Given) -> tuple[Marginals | None, str]:
        """The sampler's marginals, even if it doubts them, and what to say of them."""
        draws = f", after {self._draws:,} draws" if sampling.METHODS[self._sampler].is_sampler else ""
        remark = f"Orange is {self._sampler}{draws}."
        try:
            return self._model.marginals(given, self._sampler, n=self._draws, seed=self._seed), remark
        except NotConverged as doubt:
            return doubt.result, f"{remark} {doubt}"
        except (InvalidQuery, NotRepresentable, TooLarge) as refusal:
            return None, str(refusal)

    def _receive(self, message: dict[str, Any]) -> None:
        """Act on a click. One that cannot be followed leaves the pictures as they are, and is explained above them."""
        try:
            if message["action"] == "estimate":
                self._show(self._given, message["on"])
            elif message["action"] == "clear":
                self.given = {}
            else:
                self.given = self._toggled(name_of(message["variable"]), message["state"])
        except PGMError as refusal:
            self.view = self.view | {"problem": f"That click was not followed. {refusal}"}

    def _toggled(self, name: str, state: int) -> dict[str, Any]:
        """The evidence with this state observed or, if it was, with its variable unobserved."""
        label = self._model.variables[name].states[state]
        evidence = self.given
        if name in evidence and evidence[name] == label:
            del evidence[name]
        else:
            evidence[name] = label
        return evidence

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """The live view, and a picture for whoever reads the stored notebook without running it."""
        data, metadata = super()._repr_mimebundle_(**options) or ({}, {})
        return data | {"image/svg+xml": self.draw().svg, "text/plain": repr(self)}, metadata

    def __repr__(self) -> str:
        return f"<Explorer of {self._model!r}. Run this cell to use it.>"


def _forms(model: Model, kinds: Sequence[str] | str | None) -> tuple[list[Model], list[str]]:
    """The model and its other representations, and a sentence on each usual one that would take too long."""
    if kinds is not None:
        wanted = [kinds] if isinstance(kinds, str) or not isinstance(kinds, Iterable) else kinds
        return [model, *(convert(model, kind) for kind in dict.fromkeys(wanted) if kind != model.kind)], []
    forms = [model]
    left_out = []
    for kind in ("bn",) if model.kind == "spn" else ("bn", "mn", "spn"):
        try:
            with settings.using(seconds=min(settings.seconds, _PATIENCE)):
                forms += [] if kind == model.kind else [convert(model, kind)]
        except (TooLarge, NotRepresentable) as refusal:
            left_out.append(f"The form {kind!r} is left out. {refusal}")
    return forms, left_out
