"""The order in which one model's rows are run, and each one's share of the time."""

from __future__ import annotations

from collections.abc import Callable

from pgmbridge import sampling
from pgmbridge.comparison.choices import EXPLANATION, LOG_PARTITION, PEER, PUBLISHED
from pgmbridge.comparison.records import APPROXIMATE, METHODS, SAMPLERS, Representation, Row, Study
from pgmbridge.comparison.trials import Trials
from pgmbridge.comparison.wording import first_sentence
from pgmbridge.models.explaining import MPE_METHODS

_KEPT = 0.45  # of the allowance, kept back from conversions and exact inference
_TASK = 0.4  # of the time left, for each other task than marginals
_BOUNDING = ("mean-field", "mini-bucket")  # the methods that bracket log Z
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

    def run(self, kinds: list[str], methods: list[str] | None, tasks: list[str], with_peer: bool) -> None:
        """Fill the study with its representations and its rows. `methods` is None for the usual ones."""
        study = self._study
        own = self._study.model.kind
        kinds = [own, *(kind for kind in kinds if kind != own)]
        for kind in kinds:
            study.rows.append(self._exact(kind, kept=_KEPT if methods != [] or tasks else 0.0))
            self._advance(30 // len(kinds))
            if study.rows[-1].status == "impossible":
                return
        built = [form for form in study.representations if form.model is not None]
        if with_peer:
            tables = next((form for form in built if form.kind != "spn"), built[0])
            study.rows.append(self._trials.run(tables, PEER, self._left() / (3 if methods != [] or tasks else 1)))
        has_exact = any(row.method == "exact" and row.result is not None for row in study.rows)
        if study.published.marginals is not None:
            study.rows.append(Row(built[0], PUBLISHED, result=study.published.marginals))
        usual = [name for name, method in sampling.METHODS.items() if method.compared]
        chosen = usual if methods is None else methods
        only_totals = methods is not None and not set(methods) <= set(APPROXIMATE)
        if LOG_PARTITION in tasks or only_totals or not has_exact or study.published.log_partition is not None:
            able = [name for name, method in sampling.METHODS.items() if LOG_PARTITION in method.jobs]
            bounding = () if has_exact and methods is not None else _BOUNDING
            names = [name for name in able if name in chosen or name in bounding]
            self._task(LOG_PARTITION, ["exact", *names] if has_exact else names)
        if EXPLANATION in tasks:
            self._task(EXPLANATION, list(MPE_METHODS))
        wanted = [name for name in APPROXIMATE if name in chosen]
        wanted.sort(key=lambda name: (name != "gibbs", name in SAMPLERS))  # the most telling first
        runs = [(form, name) for form in built for name in wanted]
        self._approximate(runs if has_exact or methods is not None else [(built[0], "mini-bucket"), *runs])
        order = ["", PUBLISHED, *METHODS, PEER]
        study.rows.sort(key=lambda row: (kinds.index(row.representation.kind), order.index(row.method)))

    def _task(self, task: str, methods: list[str]) -> None:
        """Run another task than marginals on the model as it was given."""
        kept = (1 - _TASK) * self._left()
        rows = self._study.tasks[task] = []
        for method in methods:
            share = max(self._left() - kept, 0.0) / 2
            rows.append(self._trials.run(self._study.representations[0], method, share, task))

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
