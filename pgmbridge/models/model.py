"""The calls that every kind of model answers. Each turns labels into positions, calls down, and labels the result."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn, Self, overload

import numpy as np

from pgmbridge import graphs, sampling
from pgmbridge.core import data as rows
from pgmbridge.core.arrays import Floats
from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.budget import format_count, require_memory
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import (
    ImpossibleEvidence,
    InvalidQuery,
    TooLarge,
    check_count,
    takes_given,
)
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.mixture import Mixture
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.results import Explanation, Marginals
from pgmbridge.core.table import Table
from pgmbridge.core.variables import Domain, Names
from pgmbridge.graphs.circuits import CircuitSkeleton
from pgmbridge.graphs.plan import Hypergraph
from pgmbridge.graphs.skeleton import Separable, Skeleton, skeleton_of
from pgmbridge.graphs.trails import Separation
from pgmbridge.inference.engine import Engine, Structure
from pgmbridge.models import editing, explaining, independence, queries, rows as by_row

if TYPE_CHECKING:
    import networkx as nx
    import pandas as pd

    from pgmbridge.drawing.picture import Picture
    from pgmbridge.models.steps import Steps


class Model(ABC):
    """A distribution over named variables: the base of the five kinds of model, which all answer the same calls.

    A model is checked once and cannot be changed. It pickles, and is safe to query from several threads.

    Attributes:
        kind: The formalism's short name, as `pgmbridge.convert` takes it.
        title: The formalism's name for people.
        variables: An ordered mapping from each name to its `Variable`.
        latent: The names of the hidden variables.
        structure: The numbers as flat arrays, which know variables by position.
        history: For a learned model, a DataFrame of its learning curve; otherwise None.

    Examples:
        >>> import pgmbridge as pb
        >>> asia = pb.catalog.asia()
        >>> isinstance(asia, pb.Model), asia.kind, asia.variables["smoke"].states
        (True, 'bn', ('yes', 'no'))
    """

    kind: ClassVar[str]
    title: ClassVar[str]
    variables: Domain
    latent: tuple[str, ...]
    structure: Structure
    history: pd.DataFrame | None

    # What a model is made of

    @classmethod
    def from_structure(
        cls, variables: Domain, structure: Structure, latent: Iterable[str] = (), history: pd.DataFrame | None = None
    ) -> Self:
        """A model around flat arrays that are known to be valid, as converters, learners and readers make them.

        Args:
            variables: The variables, in the order in which the structure knows them.
            structure: The numbers. They are neither checked nor copied.
            latent: The names of the hidden variables.
            history: The learning curve, if the model was learned.

        Returns:
            A model of this class.

        Raises:
            InvalidModel: If `latent` has an unknown name.

        Examples:
            >>> import pgmbridge as pb
            >>> asia = pb.catalog.asia()
            >>> pb.BayesianNetwork.from_structure(asia.variables, asia.structure, latent=["either"]).latent
            ('either',)
        """
        model = cls.__new__(cls)
        model._freeze(variables, structure, tuple(latent), history)
        return model

    def _freeze(
        self, variables: Domain, structure: Structure, latent: Names = (), history: pd.DataFrame | None = None
    ) -> None:
        hidden = sorted(variables.declared(latent, "the list of latent variables"))
        names = tuple(variables.names[i] for i in hidden)
        vars(self).update(variables=variables, structure=structure, latent=names, history=history)

    @cached_property
    def engine(self) -> Engine:
        """Exact inference on `structure`."""
        return self._new_engine()

    @abstractmethod
    def _new_engine(self) -> Engine: ...

    @property
    def size(self) -> int:
        """The stored size: table entries, diagram edges, circuit edges or RBM parameters."""
        return self.structure.size

    @cached_property
    def visible(self) -> tuple[str, ...]:
        """The names of the variables that are not latent."""
        hidden = set(self.latent)
        return tuple(name for name in self.variables if name not in hidden)

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"A model cannot be changed, so {name!r} cannot be set. Build a new model instead.")

    def __delattr__(self, name: str) -> NoReturn:
        raise AttributeError(f"A model cannot be changed, so {name!r} cannot be deleted.")

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_structure, (self.variables, self.structure, self.latent, self.history)

    def __repr__(self) -> str:
        hidden = f" ({len(self.latent):,} latent)" if self.latent else ""
        return f"<{type(self).__name__}: {len(self.variables):,} variables{hidden}, size {format_count(self.size)}>"

    # Questions about probability

    @takes_given
    def query(self, targets: Names, given: Given = None, method: str = "exact", **options: Any) -> Table | Mixture:
        """The joint posterior of one or more variables.

        Args:
            targets: One name, or a list of names in the order of the result's axes.
            given: The evidence: each name maps to its value, to a set of values, to a `pandas.Interval` or a set of
                those, or to a `Likelihood` for soft evidence. None or NaN is no evidence.
            method: "exact", or one of the approximate methods that `marginals` lists.
            **options: The options of that method, which `marginals` lists too.

        Returns:
            A `Table` for discrete targets, and a `Mixture` for one that is continuous or a count.

        Raises:
            InvalidQuery: If a name, a state, the method or an option is unknown.
            ImpossibleEvidence: If the evidence has probability zero.
            TooLarge: If the work would not fit `pgmbridge.settings`.
            NotConverged: If an approximate run fails its diagnostics.

        Examples:
            >>> import pgmbridge as pb
            >>> round(pb.catalog.asia().query("lung", given={"xray": "yes"})["yes"], 4)
            0.4887
        """
        positions = queries.target_positions(self.variables, targets)
        evidence = Evidence.of(self.variables, given)
        try:
            if queries.is_exact(method, options):
                return queries.posterior(self, positions, evidence)
            return sampling.methods.joint(self.engine, self.variables, positions, evidence, method, **options)
        except ImpossibleEvidence:
            raise queries.impossible(self.variables, given) from None
        except TooLarge as error:
            raise queries.with_way_out(error, method, "gibbs") from None

    @takes_given
    def marginals(self, given: Given = None, method: str = "exact", **options: Any) -> Marginals:
        """Every variable's posterior, from one pass.

        Args:
            given: The evidence: each name maps to its value, to a set of values, to a `pandas.Interval` or a set of
                those, or to a `Likelihood` for soft evidence. None or NaN is no evidence.
            method: "exact", or a name in `pgmbridge.sampling.METHODS`. Printing an entry there, as in
                `print(pgmbridge.sampling.METHODS["gibbs"])`, describes that method and each of its options.
            **options: A sampler runs until its error is at most `tolerance` (0.01), or for `n` draws, or for
                `seconds`, and `seed` fixes its result. With `check=False` a run that has not converged is returned
                and not raised. The exact method accepts `n` and `seed`, so that one loop can try every method.

                - "ancestral": draws parents first, with likelihood weighting.
                - "likelihood-weighting": the textbook sampler, whose rows carry their weights.
                - "rejection": keeps the ancestral draws that agree with the evidence.
                - "gibbs": Gibbs sampling in blocks, with `chains`, `burn_in`, `start`, `blocks` and `block_entries`.
                - "single-site-gibbs": the textbook sampler, with `chains`, `burn_in` and `start`.
                - "loopy": loopy belief propagation, with `damping`, `iterations` and `tolerance`.
                - "mean-field": coordinate ascent, with `starts`, `iterations` and `tolerance`.
                - "mini-bucket": bounds on the partition function, with `entries` and `iterations`.
                - "ais": annealed importance sampling for the partition function alone, with `n` runs of `steps`.

        Returns:
            A mapping from each name to its `Table` or `Mixture`. An observed variable's posterior is a point.

        Raises:
            InvalidQuery: If a name, a state, the method or an option is unknown.
            ImpossibleEvidence: If the evidence has probability zero.
            TooLarge: If the work would not fit `pgmbridge.settings`.
            NotConverged: If an approximate run fails its diagnostics.

        Examples:
            >>> import pgmbridge as pb
            >>> found = pb.catalog.asia().marginals(given={"xray": "yes"})
            >>> round(found["lung"]["yes"], 4), round(found["tub"]["yes"], 4)
            (0.4887, 0.0924)
        """
        evidence = Evidence.of(self.variables, given)
        try:
            if queries.is_exact(method, options):
                return Marginals(self.variables, self.engine.marginals(evidence))
            return sampling.methods.marginals(self.engine, self.variables, evidence, method, **options)
        except ImpossibleEvidence:
            raise queries.impossible(self.variables, given) from None
        except TooLarge as error:
            raise queries.with_way_out(error, method, "gibbs") from None

    @takes_given
    def log_partition(self, given: Given = None, method: str = "exact", **options: Any) -> float:
        """The natural log of the total weight that agrees with the evidence.

        That is log P(evidence) for a Bayesian network, and log Z where there is no evidence.

        Args:
            given: The evidence, as for `query`.
            method: "exact", or one of the approximate methods that `marginals` lists.
            **options: The options of that method.

        Returns:
            The log, which is -inf if the evidence is impossible. An estimate is a float with `diagnostics`.

        Raises:
            InvalidQuery: If a name, a state, the method or an option is unknown.
            TooLarge: If the work would not fit `pgmbridge.settings`.
            NotConverged: If an approximate run fails its diagnostics.

        Examples:
            >>> import math, pgmbridge as pb
            >>> round(math.exp(pb.catalog.asia().log_partition(given={"xray": "yes"})), 4)
            0.1103
        """
        evidence = Evidence.of(self.variables, given)
        if not queries.is_exact(method, options):
            return sampling.methods.log_partition(self.engine, self.variables, evidence, method, **options)
        try:
            return self.engine.log_partition if given is None else self.engine.log_weight(evidence)
        except TooLarge as error:
            raise queries.with_way_out(error, method, "mini-bucket") from None

    @overload
    def log_prob(self, data: Mapping[str, Any], unseen: str = ...) -> float: ...

    @overload
    def log_prob(self, data: rows.Data, unseen: str = ...) -> Floats: ...

    def log_prob(self, data: Mapping[str, Any] | rows.Data, unseen: str = "error") -> float | Floats:
        """The normalised log-probability of one case or of many. Absent columns and missing cells are summed out.

        A continuous variable adds the log of a density, which depends on its unit. Only at a spike of a `Histogram`
        does it add the log of a probability. So compare two models only if they have the same spikes.

        Args:
            data: One case as a dict, whose values may also be sets and ranges as for `query`. Or rows: a DataFrame, a
                list of dicts, or an array of labels with its columns in the order of the variables.
            unseen: "missing" sums out a label that is not a state, and a number that its variable cannot take.
                With "error", such a label raises and such a number has probability zero.

        Returns:
            A float for one case, and an array with an entry per row for rows.

        Raises:
            InvalidQuery: If a column or a state is unknown.
            TooLarge: If the work would not fit `pgmbridge.settings`.

        Examples:
            >>> import pgmbridge as pb
            >>> round(pb.catalog.asia().log_prob({"smoke": "yes", "lung": "yes"}), 4)
            -2.9957
        """
        return by_row.log_prob(self, data, unseen)

    def predict_proba(self, rows: rows.Data, target: str, keep: Names = (), unseen: str = "error") -> pd.DataFrame:
        """The exact posterior of one discrete variable for each row of a table, from one batched pass.

        Args:
            rows: The evidence, as for `log_prob`. Missing cells and absent columns are summed out. The target's own
                column, if there is one, is not used.
            target: The variable to predict.
            keep: Columns to copy to the front of the result, such as an id. Any other column must be a variable.
            unseen: "missing" sums out a label that is not a state, and a number that its variable cannot take.
                "error" refuses them.

        Returns:
            A DataFrame with the index of the rows, and a column for each state of the target.

        Raises:
            InvalidQuery: If a column or a state is unknown, or the target is not discrete.
            ImpossibleEvidence: If a row has probability zero.
            TooLarge: If the work would not fit `pgmbridge.settings`.

        Examples:
            >>> import pgmbridge as pb
            >>> patients = [{"id": 7, "xray": "yes"}, {"id": 8, "xray": "blurred"}]
            >>> pb.catalog.asia().predict_proba(patients, "lung", keep="id", unseen="missing").round(3)
              id    yes     no
            0  7  0.489  0.511
            1  8  0.055  0.945
        """
        return by_row.posteriors(self, rows, target, keep, unseen)

    @takes_given
    def mpe(
        self, given: Given = None, over: Names | None = None, method: str = "exact", seconds: float | None = None
    ) -> Explanation:
        """The most probable explanation: the best assignment of the unobserved variables that are not latent.

        A proof holds to 1e-10 in the log weight, or to 1e-6 if it comes from SciPy's HiGHS or is for a mode of
        Gaussians. HiGHS cannot count its work, so the clock stops it too: at `pgmbridge.settings.seconds` under
        "exact", and otherwise at six times the budget, or 6 s at least. With a noisy-MAX of many causes, the first
        assignment may take a second whatever `seconds` says.

        Args:
            given: The evidence, as for `query`.
            over: Maximise over only these variables, and sum the rest out (marginal MAP), which can be far harder.
            method: "exact" proves its answer or raises. "search" runs the same search, and gives the best that it has
                found when its budget ends. "local-search" is that with a budget of a moment. "max-product" maximises
                over the rest too, or over an SPN's induced trees, and need not find the best.
            seconds: For "exact" and "search", a limit by the clock. By default the budget counts work instead: about a
                thirtieth of `pgmbridge.settings.seconds`, with the same outcome on a busy machine.

        Returns:
            The assignment with its probability, a `bound` on the best log weight, and whether the two met.

        Raises:
            InvalidQuery: If a name, a state or the method is unknown.
            ImpossibleEvidence: If the evidence has probability zero.
            TooLarge: If "exact" finds no proof; its `result` is then what "search" would give. Also if the sum over
                the other variables would not fit `pgmbridge.settings`.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.asia().mpe(given={"xray": "yes", "smoke": "yes"}, over=["lung", "tub"]).assignment
            {'lung': 'yes', 'tub': 'no'}
        """
        return explaining.Explainer(self, given, over).best(method, seconds)

    @takes_given
    def explanations(self, k: int, given: Given = None, over: Names | None = None) -> list[Explanation]:
        """The most probable assignments, the best first.

        Args:
            k: How many.
            given: The evidence, as for `query`.
            over: The discrete variables to assign, as for `mpe`.

        Returns:
            The `k` best, or all that have some weight if those are fewer.

        Raises:
            InvalidQuery: If a name or a state is unknown, or a variable to assign is not discrete.
            ImpossibleEvidence: If the evidence has probability zero.
            TooLarge: If the work would not fit `pgmbridge.settings`. Its `result` lists those that were proved.

        Examples:
            >>> import pgmbridge as pb
            >>> found = pb.catalog.asia().explanations(2, given={"xray": "yes", "smoke": "yes"}, over=["lung", "tub"])
            >>> [best.assignment for best in found]
            [{'lung': 'yes', 'tub': 'no'}, {'lung': 'no', 'tub': 'no'}]
        """
        return explaining.Explainer(self, given, over).ranked(k)

    @takes_given
    def sample(
        self, n: int, given: Given = None, method: str = "exact", seed: Seed = None, **options: Any
    ) -> pd.DataFrame:
        """Draws from the posterior. Exact draws are independent.

        Args:
            n: How many.
            given: The evidence, as for `query`.
            method: "exact", or one of the samplers that `marginals` lists.
            seed: An integer or a NumPy generator, which fixes the result.
            **options: The options of that method.

        Returns:
            A row per draw and a column per variable. The rows of an approximate method carry `diagnostics`.

        Raises:
            InvalidQuery: If a name, a state, the method or an option is unknown.
            ImpossibleEvidence: If the evidence has probability zero.
            TooLarge: If the work would not fit `pgmbridge.settings`.
            NotConverged: If an approximate run fails its diagnostics.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.asia().sample(3, given={"lung": "yes"}, seed=0)["either"].tolist()
            ['yes', 'yes', 'yes']
        """
        check_count("n", int(n) if isinstance(n, float) and n % 1 == 0 else n, least=0)
        count = int(n)
        evidence = Evidence.of(self.variables, given)
        rng = generator(seed)
        require_memory(10 * count * len(self.variables), f"A sample of {count:,} rows", "Draw it in several parts.")
        try:
            if queries.is_exact(method, options):
                return rows.decode(self.variables, self.engine.sample(count, evidence, rng))
            return sampling.methods.draws(self.engine, self.variables, count, evidence, method, rng, **options)
        except ImpossibleEvidence:
            raise queries.impossible(self.variables, given) from None
        except TooLarge as error:
            raise queries.with_way_out(error, method, "gibbs") from None

    def impute(self, data: rows.Data, keep: Names = (), unseen: str = "error") -> pd.DataFrame:
        """Fill each missing cell with its most probable state, or with its posterior mean, unrounded even for a count.

        Where those states would be impossible together, the row takes them from `mpe`'s max-product instead.

        Args:
            data: Rows, as for `log_prob`, in which None or NaN marks a missing cell.
            keep: Columns that the model lacks, such as an id, to copy as they are.
            unseen: "missing" also fills in the cells that `log_prob` would then sum out.

        Returns:
            A filled copy of the data.

        Raises:
            InvalidQuery: If a column or a state is unknown.
            ImpossibleEvidence: If a row with a missing cell has probability zero.
            TooLarge: If the work would not fit `pgmbridge.settings`.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.asia().impute([{"lung": "yes", "smoke": None}])["smoke"].tolist()
            ['yes']
        """
        return by_row.imputed(self, data, keep, unseen)

    # Questions about structure and independence

    @cached_property
    def graph(self) -> nx.Graph:
        """The structure as a frozen NetworkX graph; `.copy()` gives one that can be changed.

        Every node has a `kind`. A variable is its name, and also has `latent` and `states`. A factor graph's factors
        are the nodes ("factor", 0), ("factor", 1), … The graph of an SPN is its circuit, with arcs to the children.

        A factor has its `scope`. An RBM has an edge for each `weight` that is not zero. A circuit's nodes are numbers,
        from `graph.graph["root"]` down: a sum's arcs have a `weight`, and a leaf has its `variable` and its parameters.
        """
        from pgmbridge.graphs import views  # loads NetworkX

        if isinstance(self.structure, Circuit):
            return views.circuit_graph(self.variables, self.latent, self.structure)
        return views.variable_graph(self.kind, self.variables, self.latent, self.structure, skeleton_of(self))

    @cached_property
    def skeleton(self) -> Separable:
        """The structure in the form that `pgmbridge.graphs` works on."""
        found: Separable
        if isinstance(self.structure, Circuit):
            found = CircuitSkeleton(self.variables.names, queries.valid_circuit(self))
        else:
            network = Network(self.structure.factors()) if isinstance(self.structure, Boltzmann) else self.structure
            hypergraph = Hypergraph(np.maximum(network.cards, 1), *network.flat_scopes)
            found = Skeleton(self.variables.names, hypergraph, network.directed)
        found.domain = self.variables
        return found

    @takes_given
    def independent(self, a: Names, b: Names, given: Names | Given = (), context: Given = None) -> bool:
        """Whether the structure implies that `a` is independent of `b` for all values of `given`.

        Args:
            a: One name or several.
            b: One name or several.
            given: The names of the observed variables. If it is evidence, its values do not matter.
            context: Variables fixed at states that do matter, for context-specific independence.

        Returns:
            True is a guarantee. False means that the structure allows a dependence, which the numbers may yet cancel:
            `mutual_information` tells.

        Raises:
            InvalidQuery: If a name or a state is unknown, or if the sets overlap.

        Examples:
            >>> import pgmbridge as pb
            >>> asia = pb.catalog.asia()
            >>> asia.independent("tub", "smoke"), asia.independent("tub", "smoke", given="dysp")
            (True, False)
        """
        return independence.is_implied(self, a, b, given, context)

    @takes_given
    def why(self, a: Names, b: Names, given: Names | Given = (), context: Given = None, limit: int = 10) -> Separation:
        """Like `independent`, with the reason: an active trail, or what blocks each of the shortest trails.

        Args:
            a: One name or several.
            b: One name or several.
            given: The names of the observed variables. If it is evidence, its values do not matter.
            context: Variables fixed at states that do matter.
            limit: The most blocked trails to list.

        Returns:
            The verdict with its trails. It prints as a few sentences.

        Raises:
            InvalidQuery: If a name or a state is unknown, or if the sets overlap.

        Examples:
            >>> import pgmbridge as pb
            >>> "either" in str(pb.catalog.asia().why("tub", "lung"))
            True
        """
        return independence.separation(self, a, b, given, context, limit)

    def markov_blanket(self, names: Names) -> set[str]:
        """The variables that, once given, make these independent of all the others.

        Args:
            names: One name or several.

        Returns:
            Their neighbours; in a Bayesian network their parents, their children and the children's other parents.

        Raises:
            InvalidQuery: If a name is unknown.

        Examples:
            >>> import pgmbridge as pb
            >>> sorted(pb.catalog.asia().markov_blanket("lung"))
            ['either', 'smoke', 'tub']
        """
        return graphs.markov_blanket(self, names)

    @takes_given
    def mutual_information(self, a: Names, b: Names, given: Names | Given = (), context: Given = None) -> float:
        """The exact conditional mutual information, which is 0 just if `a` and `b` are independent.

        Args:
            a: One name or several, of discrete variables.
            b: One name or several, of discrete variables.
            given: Names, over whose values the result is averaged; or evidence, which is fixed.
            context: More evidence, for use beside a list of names.

        Returns:
            The information in nats.

        Raises:
            InvalidQuery: If a name or a state is unknown, the sets overlap, or a variable is not discrete.
            ImpossibleEvidence: If the evidence has probability zero.
            TooLarge: If the joint table would not fit `pgmbridge.settings`.

        Examples:
            >>> import pgmbridge as pb
            >>> round(pb.catalog.asia().mutual_information("smoke", "lung"), 4)
            0.0224
        """
        return independence.mutual_information(self, a, b, given, context)

    # Edits

    @takes_given
    def condition(self, given: Given) -> Self:
        """The posterior as a model of its own, without the observed variables.

        In a Bayesian network only the tables of the evidence's ancestors change, and they may gain arcs. Every other
        kind keeps the weight of the evidence as its partition function.

        Args:
            given: The evidence, as for `query`. A variable with soft evidence, or known to lie in a set, stays.

        Returns:
            A new model of the same kind.

        Raises:
            InvalidQuery: If a name or a state is unknown, or if no variable would be left.
            ImpossibleEvidence: If the evidence has probability zero. Where only long inference could tell that of an
                undirected model, the new model's first query does.
            NotRepresentable: For a range of a continuous variable, or for a weight of zero on an RBM's unit.
            TooLarge: If the new tables would not fit `pgmbridge.settings`.

        Examples:
            >>> import pgmbridge as pb
            >>> low_grade = pb.catalog.student().condition({"G": "g3"})
            >>> list(low_grade.variables), round(low_grade.query("I")["i1"], 3)
            (['D', 'I', 'S', 'L'], 0.079)
        """
        return editing.conditioned(self, given)

    def sum_out(self, names: Names) -> Self:
        """The marginal distribution of the other variables as a model of its own, with the same partition function.

        Args:
            names: One variable or several.

        Returns:
            A new model of the same kind, in which their neighbours may be joined. An RBM gives a Markov network.

        Raises:
            InvalidQuery: If a name is unknown, or if no variable would be left.
            NotRepresentable: For a parent of a continuous variable in a network, whose mixture only an SPN holds.
            TooLarge: If the new tables would not fit `pgmbridge.settings`.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.catalog.student().sum_out(["G", "D"]).parents
            {'I': (), 'S': ('I',), 'L': ('I',)}
        """
        return editing.summed_out(self, names)

    def discretize(self, bins: int | Mapping[str, int | Sequence[float]] = 4) -> Self:
        """The model with its continuous variables and counts cut into ranges, as formats with only tables need it.

        Args:
            bins: How many ranges, about equally probable, each such variable gets. Or, by name, that number or the
                cuts themselves for only some of the variables. A range includes its upper end.

        Returns:
            A new model of the same kind, in which every range is exactly as probable as before. A number in its
            evidence or its data stands for the range that it lies in.

        Raises:
            InvalidQuery: If a variable that is named is discrete, or its cuts do not rise.

        Examples:
            >>> import pgmbridge as pb
            >>> pb.SPN(pb.Gaussian("x", 10, 2)).discretize(4).variables["x"].states
            ('<=8.651', '8.651..10', '10..11.35', '>11.35')
        """
        return editing.discretized(self, bins)

    # Showing the working

    @takes_given
    def steps(
        self,
        targets: Names = (),
        given: Given = None,
        method: str | None = None,
        order: Iterable[str] | str | None = None,
        **options: Any,
    ) -> Steps:
        """Work a question as a textbook does: numbered steps, each with its formula, tables, cost and picture.

        Args:
            targets: The variables that are asked about.
            given: The evidence, as for `query`.
            method: The algorithm, which decides what `.result` is.

                - "elimination", the default: `query`'s table or, without targets, the weight of the evidence.
                - "mpe": max-product elimination, which gives `mpe(given, over=targets)`.
                - "junction-tree": `query`'s table or, without targets, `marginals`.
                - "loopy": the same for one target at most, estimated by loopy belief propagation. Its options are
                  `tolerance=1e-6`, `iterations=200`, `damping=0.0` and `check=True`.
                - "ancestral": one draw from a Bayesian network, with `.assignment` and `.weight`. It takes `seed`.
                - "gibbs": the assignment after an update of each target, or of every unobserved variable. It takes
                  `seed`, and `start`, an assignment whose gaps are drawn from the posterior.
                - "tracing": the SPN that an elimination of the unobserved variables leaves.
                - "passes", an SPN's default and only method: as for "loopy", but exact.
            order: The order in which to eliminate, draw or update variables; those that need no turn are skipped.
                For an elimination it may name a heuristic such as "min-fill", and by default a good one is found.
            **options: The method's own, and `positions`, `rows` or `like` as for `draw`.

        Returns:
            A sequence of steps that prints, shows itself in a notebook, and has `.result` and `.save("slides.pdf")`.

        Raises:
            InvalidQuery: If the method does not suit the model, or a name, a state or an option is unknown.
            ImpossibleEvidence: If the evidence has probability zero.
            TooLarge: Past 40 variables, 120 factors, 1,000 entries in a table or 300 edges in an SPN.
            NotRepresentable: If a number to be shown lies beyond the range of a float.
            NotConverged: If loopy messages do not settle. Its `result` holds the steps.

        Examples:
            >>> import pgmbridge as pb
            >>> steps = pb.catalog.student().steps("I", given={"G": "g3"}, order=["D", "L", "S"])
            >>> steps[1].formula, round(steps.result["i1"], 3)
            ('τ1(I) = Σ_D P(D) · P(G=g3 | I, D)', 0.079)
        """
        from pgmbridge.models import lessons  # loads NetworkX and Graphviz

        return lessons.steps(self, targets, given, method, order, options)

    # Pictures

    @takes_given
    def draw(
        self,
        view: str | None = None,
        given: Given = None,
        *,
        trails: tuple[Names, Names] | None = None,
        around: Names = (),
        radius: int | None = None,
        limit: int | None = None,
        against: Model | Given = None,
        positions: Mapping[str, Sequence[float]] | None = None,
        rows: Sequence[Sequence[str | None]] | None = None,
        like: Model | Picture | None = None,
        title: str = "",
        **options: Any,
    ) -> Picture:
        """A picture of the model, or of an answer on it.

        Args:
            view: "structure", the default without evidence; "posterior", the default with it, which has bars on the
                variables; "mpe"; "junction-tree"; for a network "tables"; for a Bayesian network "diagrams"; and for
                an SPN "values", its upward pass, and "regions".
            given: The evidence, whose variables are shaded.
            trails: Two variables, or two sets, whose active or blocked trails to show. `given` may then be names.
            around: Show only these variables, and those near them.
            radius: How many edges away from `around` still counts as near; by default 2.
            limit: The most nodes to show. Of a model that has more, a part is shown, with a caption that says so.
            against: Other evidence, such as `{}` for none, whose posteriors to show beside these. Or a result of
                `marginals`. Or another model: its edges that differ are marked, and in the view "posterior" its
                posteriors are shown too.
            positions: The (x, y) of some or all variables, in any unit, with y growing upwards.
            rows: Lists of names, one for each row from the top. None leaves a place empty.
            like: A model or a picture whose layout to take.
            title: A heading.
            **options: For `marginals`, such as `method="gibbs"`; with `trails`, for `why`, such as `context`.

        Returns:
            A picture that shows itself in a notebook and has `.save("x.svg")`, or .png, .pdf or .dot.

        Raises:
            InvalidQuery: If the view does not suit the model, or a name, a state or an option is unknown.
            ImpossibleEvidence: If the view needs a posterior and the evidence has probability zero.

        Examples:
            >>> import pgmbridge as pb
            >>> "48.9%" in pb.catalog.asia().draw(given={"xray": "yes"}).svg
            True
        """
        from pgmbridge.drawing.subjects import Extent
        from pgmbridge.models import pictures  # loads Graphviz and NetworkX

        placement = pictures.placement_of(self, positions, rows, like)
        extent = Extent(limit, self.variables.positions(around), radius)
        if trails is None:
            picture = pictures.draw(self, view, given, extent, against, placement, options)
        elif view or extent.around or limit or against is not None:
            raise InvalidQuery(
                "A picture of trails chooses what to show. Give no `view`, `around`, `limit` or `against`."
            )
        else:
            picture = pictures.draw_trails(self, trails, given, placement, options)
        return picture.titled(title) if title else picture

    def _repr_svg_(self) -> str:
        return self.draw().svg
