"""The numbers behind the widget: a model's representations, and what each says under some evidence."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pgmbridge import sampling
from pgmbridge.converters.routes import convert
from pgmbridge.core.budget import settings
from pgmbridge.core.errors import InvalidQuery, NotConverged, NotRepresentable, TooLarge, check_choice, check_count
from pgmbridge.core.evidence import Given
from pgmbridge.core.random import generator
from pgmbridge.core.results import Marginals
from pgmbridge.drawing.placement import Placement
from pgmbridge.drawing.style import from_log
from pgmbridge.explorer.panels import Frame, Panel
from pgmbridge.models.model import Model
from pgmbridge.models.pictures import marks_of

_PATIENCE = 2.0  # seconds that a conversion which nobody asked for may be predicted to take


class Answer(NamedTuple):
    """All that the widget shows under one piece of evidence: a frame per representation, and a line of words."""

    frames: list[Frame]
    status: str


class Exploration:
    """A panel for a model and for each of its other representations. The arguments are those of `explore`."""

    def __init__(
        self, model: Model, representations: Sequence[str] | str | None, sampler: str | None, n: int, seed: int
    ) -> None:
        if not isinstance(model, Model):
            raise InvalidQuery(f"`explore` takes a model, not a {type(model).__name__}.")
        self.model = model
        self.sampler = sampler or ("ancestral" if model.kind in ("bn", "spn") else "gibbs")
        choices = [name for name, method in sampling.METHODS.items() if "posterior" in method.jobs]
        check_choice("sampler", self.sampler, choices)
        check_count("n", n)
        generator(seed)  # so that a wrong seed is refused now, and not at the first click
        self.n = n
        self.seed = seed
        self.left_out: list[str] = []
        others = self._usual_forms() if representations is None else self._forms(representations)
        self.panels = [Panel(form, model) for form in (model, *others)]

    def _forms(self, kinds: Sequence[str] | str) -> list[Model]:
        wanted = dict.fromkeys([kinds] if isinstance(kinds, str) or not isinstance(kinds, Iterable) else kinds)
        return [convert(self.model, kind) for kind in wanted if kind != self.model.kind]

    def _usual_forms(self) -> list[Model]:
        forms = []
        for kind in ("bn",) if self.model.kind == "spn" else ("bn", "mn", "spn"):
            try:
                with settings.using(seconds=min(settings.seconds, _PATIENCE)):
                    forms += self._forms(kind)
            except (TooLarge, NotRepresentable) as refusal:
                self.left_out.append(f"The form {kind!r} is left out. {refusal}")
        return forms

    def answer(self, given: Given, with_estimates: bool) -> Answer:
        """What every representation says.

        Raises:
            ImpossibleEvidence: If the evidence has probability zero.
        """
        posteriors = [panel.model.marginals(given) for panel in self.panels]
        estimates, remark = self._estimates(given) if with_estimates else (None, "")
        frames = []
        like: Placement | None = None
        for panel, exact in zip(self.panels, posteriors, strict=True):
            frames.append(panel.frame(given, exact, estimates, like))
            if like is None and panel.model.kind in ("bn", "mn"):
                like = frames[-1].placement
        return Answer(frames, f"{self._evidence_in_words(given)} {remark}".strip())

    def _estimates(self, given: Given) -> tuple[Marginals | None, str]:
        """The sampler's marginals, even if it doubts them, and what to say of them."""
        draws = f", after {self.n:,} draws" if sampling.METHODS[self.sampler].is_sampler else ""
        remark = f"Orange is {self.sampler}{draws}."
        try:
            return self.model.marginals(given, method=self.sampler, n=self.n, seed=self.seed), remark
        except NotConverged as doubt:
            return doubt.result, f"{remark} {doubt}"
        except (InvalidQuery, NotRepresentable, TooLarge) as refusal:
            return None, str(refusal)

    def _evidence_in_words(self, given: Given) -> str:
        listed = ", ".join(marks_of(self.model, given).statements)
        if not listed:
            return "No evidence. Click a state to observe it."
        log_probability = self.model.log_partition(given) - self.model.log_partition()
        return f"P({listed}) = {from_log(log_probability)}."
