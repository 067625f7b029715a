"""The widget itself. Python holds the evidence and makes the pictures; the browser shows them and reports clicks."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import anywidget
import traitlets

from pgmbridge.core.errors import PGMError
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.drawing.picture import Picture, side_by_side
from pgmbridge.explorer.exploration import Exploration
from pgmbridge.explorer.panels import name_of


class Explorer(anywidget.AnyWidget):
    """What `pgmbridge.explore` returns.

    Attributes:
        view: What the browser shows: the `panels`, the `status` and, after a click that was refused, the `problem`.
    """

    _esm = Path(__file__).with_name("widget.js").read_text(encoding="utf-8")
    _css = Path(__file__).with_name("widget.css").read_text(encoding="utf-8")
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, exploration: Exploration, given: Given) -> None:
        super().__init__()
        self._exploration = exploration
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
        picture = side_by_side(*(frame.picture() for frame in self._answer.frames), columns=2)
        return picture.titled(self._answer.status) if self._given else picture

    def _show(self, given: Given, with_estimates: bool) -> None:
        """Nothing changes unless every representation answers."""
        exploration = self._exploration
        Evidence.of(exploration.model.variables, given)
        evidence = {} if given is None else {str(name): value for name, value in given.items()}
        self._answer = exploration.answer(evidence, with_estimates)
        self._given = evidence
        self.view = {
            "panels": [{"title": f.sketch.title, "note": f.sketch.note, "svg": f.svg} for f in self._answer.frames],
            "status": " ".join([self._answer.status, *exploration.left_out]),
            "problem": "",
            "switch": f"Show {exploration.sampler} estimates",
            "estimating": with_estimates,
        }

    def _receive(self, message: dict[str, Any]) -> None:
        """Act on a click. One that cannot be followed leaves the pictures as they are, and is explained above them."""
        try:
            if message["action"] == "estimate":
                self._show(self._given, message["on"])
            else:
                self.given = (
                    {} if message["action"] == "clear" else self._toggled(message["variable"], message["state"])
                )
        except PGMError as refusal:
            self.view = self.view | {"problem": f"That click was not followed. {refusal}"}

    def _toggled(self, token: str, state: int) -> dict[str, Any]:
        """The evidence with this state observed or, if it was, with its variable unobserved."""
        name = name_of(token)
        label = self._exploration.model.variables[name].states[state]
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
        return f"<Explorer of {self._exploration.model!r}. Run this cell to use it.>"
