"""The order in which one model's rows are run, and each one's share of the time."""

from __future__ import annotations

from collections.abc import Callable

from pgmbridge.comparison.choices import PEER
from pgmbridge.comparison.records import METHODS, SAMPLERS, Representation, Row, Study
from pgmbridge.comparison.trials import Trials
from pgmbridge.comparison.wording import first_sentence

_APPROXIMATE = 0.45  # of the allowance, kept back from conversions and exact inference
_USEFUL = 0.04  # of the allowance: where time is short, a few runs of this length tell more than many shorter ones


class Schedule:
    """Exact answers come first, since all else is measured against them, and the model as given before conversions.

    `advance` is told the progress, in percent.
    """

    def __init__(self, study: Study, trials: Trials, allowance: float, advance: Callable[[float], None]) -> None:
        self._study = study
        self._trials = trials
        self._allowance = allowance
        self._advance = advance
        self._end = trials.clock.spent + allowance

    def run(self, kinds: list[str], methods: list[str], with_peer: bool) -> None:
        """Fill the study with its representations and its rows."""
        study = self._study
        own = self._study.model.kind
        kinds = [own, *(kind for kind in kinds if kind != own)]
        for kind in kinds:
            study.rows.append(self._exact(kind, kept=_APPROXIMATE if methods else 0.0))
            self._advance(30 // len(kinds))
            if study.rows[-1].status == "impossible":
                return
        built = [form for form in study.representations if form.model is not None]
        if with_peer:
            tables = next((form for form in built if form.kind != "spn"), built[0])
            study.rows.append(self._trials.run(tables, PEER, self._left() / (3 if methods else 1)))
        methods = sorted(methods, key=lambda method: (method != "gibbs", method in SAMPLERS))  # the most telling first
        self._approximate([(form, method) for form in built for method in methods])
        study.rows.sort(key=lambda row: (kinds.index(row.representation.kind), ["", *METHODS, PEER].index(row.method)))

    def _exact(self, kind: str, kept: float) -> Row:
        """Build a representation and run exact inference on it. Until there is an answer, that may take all it can."""
        study, trials = self._study, self._trials
        study.representations.append(form := trials.build(study.model, kind, self._left(kept) / 3))
        if form.model is None:
            return Row(form, "", form.status, first_sentence(form.reason), form.reason)
        has_answer = any(row.result is not None for row in study.rows)
        return trials.run(form, "exact", self._left(kept) / (3 if has_answer else 1))

    def _approximate(self, runs: list[tuple[Representation, str]]) -> None:
        """Most runs end well before their time is up, so each may take twice an even share of what is left."""
        weights = [1.0 if method in SAMPLERS else 0.25 for _, method in runs]
        for i, (form, method) in enumerate(runs):
            left = self._left()
            share = max(2 * left / sum(weights[i:]), _USEFUL * self._allowance)
            share = min(share, left * (0.9 if i == len(runs) - 1 else 0.45))
            self._study.rows.append(self._trials.run(form, method, share))
            self._advance(70 // len(runs))

    def _left(self, kept: float = 0.0) -> float:
        return max(self._end - kept * self._allowance - self._trials.clock.spent, 0.0)
