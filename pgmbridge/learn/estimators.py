"""Models as scikit-learn estimators, for DataFrames with words, numbers and gaps."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Number
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d, validate_data

from pgmbridge.core.arrays import Floats
from pgmbridge.core.data import Data
from pgmbridge.core.errors import InvalidQuery, check_choice
from pgmbridge.learn.boltzmann.training import rbm
from pgmbridge.learn.cases import Cases, weights_of
from pgmbridge.learn.circuits.discriminative import naive_bayes, pooled, pooling_weights
from pgmbridge.learn.circuits.structure import spn
from pgmbridge.learn.fitting import parameters
from pgmbridge.learn.networks.structure import bayesian_network
from pgmbridge.learn.ranges import discretize, is_cut
from pgmbridge.models.model import Model

_LEARNERS: dict[str, Any] = {"spn": spn, "bn": bayesian_network, "rbm": rbm}


class _Estimator(BaseEstimator):
    """What the estimators share: reading scikit-learn's inputs as a table, and learning a model from one."""

    model_: Model

    def __init__(
        self, model: str | Model = "spn", *, options: Mapping[str, Any] | None = None, random_state: Any = None
    ) -> None:
        self.model = model
        self.options = options
        self.random_state = random_state

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _table(self, X: Data, reset: bool) -> pd.DataFrame:
        """A DataFrame with string names. An array's columns are "x0", "x1", …, or else a given model's variables."""
        if not reset:
            check_is_fitted(self)
        if isinstance(X, pd.DataFrame):
            if not reset and set(X.columns) == set(getattr(self, "feature_names_in_", ())):
                X = X[self.feature_names_in_]
            validate_data(self, X, reset=reset, skip_check_array=True)
        else:
            cells = np.array(X, object) if isinstance(X, list) else X
            X = pd.DataFrame(validate_data(self, cells, reset=reset, dtype=None, ensure_all_finite="allow-nan"))
            for cell in X.select_dtypes(object).to_numpy().flat:
                if not isinstance(cell, str | Number | np.bool_ | None):
                    raise TypeError(f"Each cell of the argument must be a string or a number, not {cell!r}.")
        if reset:
            unnamed = self.model.visible if isinstance(self.model, Model) else [f"x{i}" for i in range(X.shape[1])]
            self._names = list(getattr(self, "feature_names_in_", unnamed[: X.shape[1]]))
        return X.set_axis(self._names, axis=1).infer_objects()

    def _learn(self, table: pd.DataFrame, sample_weight: ArrayLike | None, target: str | None = None) -> Cases:
        """Learn `model_`. Returns the different rows, by their positions, with their total weights."""
        weights = weights_of(table, sample_weight)[1]
        ranks = np.array([pd.factorize(column, sort=True)[0] for _, column in table.items()], np.float64)
        cases = Cases.of(ranks, weights).distinct()
        cases = cases.take(np.lexsort(cases.cells))  # so that neither the order nor the repetition of rows matters
        table = table.iloc[cases.rows]
        options = {"weights": cases.weights, "seed": check_random_state(self.random_state).randint(2**31 - 1)}
        options |= self.options or {}
        if isinstance(self.model, Model):
            aim = {"targets": target} if target is not None and self.model.kind == "spn" else {}
            self.model_ = parameters(self.model, discretize(table, like=self.model), **aim | options)
            return cases
        check_choice("model", self.model, _LEARNERS)
        types: dict[str, Any] = dict.fromkeys(table.columns[table.isna().all()], "ignore")
        for name, column in table.select_dtypes("number").items():
            if name != target and not column.dropna().isin([0, 1]).all():
                types[str(name)] = "continuous"  # so that any number can be scored later
        if target is not None:
            types[target] = self.classes_.tolist()
        types |= options.pop("types", {})
        if self.model != "spn":
            table = discretize(table, 2 if self.model == "rbm" else None, types=types)
            types = {name: wanted for name, wanted in types.items() if wanted not in ("continuous", "count")}
        self.model_ = _LEARNERS[self.model](table, types=types, **options)
        return cases

    def _known(self, table: pd.DataFrame) -> pd.DataFrame:
        """The columns that the model has, cut into ranges where its variables are."""
        table = table[[name for name in table.columns if name in self.model_.variables]]
        cut = [name for name in table.columns if is_cut(self.model_.variables[name])]
        return table.assign(**discretize(table[cut], like=self.model_)) if cut and len(table) else table


class Classifier(ClassifierMixin, _Estimator):
    """A scikit-learn classifier on a model of all the columns. Gaps are summed out, and so are labels never seen.

    The model gives one posterior of the target. A naive Bayes SPN that is trained for the target, and is therefore a
    logistic regression, gives another. The two are pooled, with the weights that predict the target best.

    Args:
        model: "spn", "bn" or "rbm" to learn that kind. For the last two, numbers are cut into ranges. Or a model that
            has the target and all columns among its variables: then only its numbers are fitted, for an SPN with
            `targets`, and it predicts alone.
        options: Passed to the learner, as in `{"effort": 0.1}`.
        random_state: An integer or a `RandomState`, which fixes the result.

    Attributes:
        classes_: The labels of the target, sorted.
        model_: The fitted model. Its target is named as `y` was, or else "target".

    Examples:
        >>> X = pd.DataFrame({"sky": ["sun", "rain", "sun", None] * 25, "degrees": [25, 9, 18.5, 4] * 25})
        >>> fitted = Classifier(random_state=0).fit(X, ["walk", "read"] * 50)
        >>> fitted.predict(pd.DataFrame({"sky": ["rain"], "degrees": [None]})).tolist()
        ['read']
    """

    def fit(self, X: Data, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from rows and their labels.

        Args:
            X: A DataFrame or a two-dimensional array.
            y: The label of each row.
            sample_weight: How many rows each row stands for.

        Returns:
            This estimator.

        Raises:
            ValueError: If `y` holds measurements or gaps, or a column has no clear type.

        Examples:
            >>> X = pd.DataFrame({"sky": ["sun", "rain"] * 20})
            >>> Classifier(random_state=0).fit(X, ["walk", "read"] * 20).classes_.tolist()
            ['read', 'walk']
        """
        if y is None:
            raise InvalidQuery("Classifier requires y to be passed, but the target y is None.")
        table = self._table(X, reset=True)
        labels = column_or_1d(y, warn=True)
        check_consistent_length(table, labels)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        self._target = self._name_of(y)
        cases = self._learn(table.assign(**{self._target: labels}), sample_weight, self._target)
        self._experts: list[Model] = [self.model_]
        self._pooling = np.ones(1)
        if not isinstance(self.model, Model) and len(self.classes_) > 1:
            rows = self._known(table.iloc[cases.rows])
            labelled = rows.assign(**{self._target: labels[cases.rows]})
            self._experts.append(naive_bayes(self.model_, labelled, cases.weights, self._target))
            truth = self.classes_.searchsorted(labels[cases.rows])
            self._pooling = pooling_weights(self._log_posteriors(rows), truth, cases.weights)
        return self

    def predict_proba(self, X: Data) -> Floats:
        """The posterior of the target.

        Args:
            X: Rows with the columns that `fit` had.

        Returns:
            A row for each of them, and a column for each of `classes_`.

        Raises:
            ValueError: If the columns differ.

        Examples:
            >>> X = pd.DataFrame({"sky": ["sun", "rain"] * 20})
            >>> Classifier(random_state=0).fit(X, ["walk", "read"] * 20).predict_proba(X[:1]).round().tolist()
            [[0.0, 1.0]]
        """
        table = self._table(X, reset=False)
        return pooled(self._log_posteriors(self._known(table)), self._pooling)

    def predict(self, X: Data) -> NDArray[Any]:
        """The most probable label of each row.

        Args:
            X: As for `predict_proba`.

        Returns:
            One of `classes_` for each row.

        Examples:
            >>> X = pd.DataFrame({"sky": ["sun", "rain"] * 20})
            >>> Classifier(random_state=0).fit(X, ["walk", "read"] * 20).predict(X[:2]).tolist()
            ['walk', 'read']
        """
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _name_of(self, y: ArrayLike) -> str:
        name = getattr(y, "name", None)
        if not isinstance(self.model, Model):
            name = "target" if name is None else str(name)
            return name + "_" * max((len(other) for other in self._names if name in self._names), default=0)
        spare = [other for other in self.model.visible if other not in self._names]
        if name not in spare and len(spare) != 1:
            raise InvalidQuery("Say which of the model's variables is the target, by passing y as a named Series.")
        return str(name) if name in spare else spare[0]

    def _log_posteriors(self, table: pd.DataFrame) -> Floats:
        """With the axes (expert, row, class)."""
        codes = [self.model_.variables[self._target].code(label) for label in self.classes_.tolist()]
        found = [model.predict_proba(table, self._target, unseen="missing").to_numpy() for model in self._experts]
        return np.log(np.maximum(np.array(found)[..., codes], 1e-300))


class Imputer(OneToOneFeatureMixin, TransformerMixin, _Estimator):
    """A scikit-learn transformer that fills each gap from the rest of its row: with the mean, or the likeliest label.

    Args:
        model: "spn", "bn" or "rbm" to learn that kind. For the last two, numbers are cut into ranges, and a gap gets
            the mean of its likeliest range. Or a model of all the columns, of which only the numbers are fitted.
        options: Passed to the learner, as in `{"effort": 0.1}`.
        random_state: An integer or a `RandomState`, which fixes the result.

    Attributes:
        model_: The fitted model.

    Examples:
        >>> X = pd.DataFrame({"sky": ["sun", "rain"] * 50, "degrees": [25.0, 9.0] * 50})
        >>> Imputer(random_state=0).fit(X).transform(pd.DataFrame({"sky": [None], "degrees": [9]}))["sky"].tolist()
        ['rain']
    """

    def fit(self, X: Data, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from rows, which may have gaps themselves.

        Args:
            X: A DataFrame or a two-dimensional array.
            y: Not used. Pipelines pass it.
            sample_weight: How many rows each row stands for.

        Returns:
            This estimator.

        Raises:
            ValueError: If a column has no clear type.

        Examples:
            >>> X = pd.DataFrame({"sky": ["sun", "rain"] * 20, "ground": ["dry", "wet"] * 20})
            >>> Imputer(random_state=0).fit(X).model_.visible
            ('sky', 'ground')
        """
        table = self._table(X, reset=True)
        self._learn(table, sample_weight)
        known = self._known(table)
        cut = [name for name in known.select_dtypes("category") if table[name].dtype.kind in "iuf"]
        self._means = {name: table[name].groupby(known[name].array, observed=True).mean() for name in cut}
        return self

    def transform(self, X: Data) -> pd.DataFrame | NDArray[Any]:
        """Fill in the gaps. A column that had no value in `fit` keeps them.

        Args:
            X: Rows with the columns that `fit` had.

        Returns:
            A DataFrame if `X` is one, and otherwise an array. Cells that had a value keep it.

        Raises:
            ValueError: If the columns differ.

        Examples:
            >>> X = pd.DataFrame({"sky": ["sun", "rain"] * 20, "ground": ["dry", "wet"] * 20})
            >>> Imputer(random_state=0).fit(X).transform(X[:2].assign(sky=None))["sky"].tolist()
            ['sun', 'rain']
        """
        table = self._table(X, reset=False)
        guesses = self.model_.impute(self._known(table), unseen="missing")
        for name, guess in guesses.items():
            if (gaps := table[name].isna().to_numpy()).any():
                values = guess.astype(object).map(self._means[name]) if name in self._means else guess
                filled = pd.Series(np.where(gaps, values.astype(object), table[name].astype(object)), table.index)
                is_category = isinstance(table[name].dtype, pd.CategoricalDtype)
                table[name] = filled.astype("category") if is_category else filled.infer_objects()
        return table if isinstance(X, pd.DataFrame) else table.to_numpy()
