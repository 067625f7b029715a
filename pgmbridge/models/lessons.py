"""The work of `Model.steps`: a model and a question as an exercise, and the textbook algorithm for each method."""

from __future__ import annotations

import inspect
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pgmbridge.core.boltzmann import Boltzmann
from pgmbridge.core.circuit import Circuit
from pgmbridge.core.diagrams import Network
from pgmbridge.core.errors import InvalidQuery, NotConverged, NotRepresentable, TooLarge, check_choice, listing
from pgmbridge.core.events import event_text, is_event
from pgmbridge.core.evidence import Evidence, Given
from pgmbridge.core.factors import table_size
from pgmbridge.core.random import Seed, generator
from pgmbridge.core.table import Table, table_of
from pgmbridge.core.variables import Names
from pgmbridge.core.weights import SAFE_LOG
from pgmbridge.drawing.steps import step_sketches
from pgmbridge.graphs.skeleton import skeleton_of
from pgmbridge.inference.circuit.leaves import node_logs
from pgmbridge.models import pictures, queries
from pgmbridge.models.bayesian import BayesianNetwork
from pgmbridge.models.markov import MarkovNetwork
from pgmbridge.models.model import Model
from pgmbridge.models.spn import SPN
from pgmbridge.models.steps import Steps
from pgmbridge.textbook import elimination, junction_tree, loopy, passes, sampling, tracing
from pgmbridge.textbook.exercise import MOST_EDGES, MOST_ENTRIES, MOST_VARIABLES, Exercise, require_small
from pgmbridge.textbook.lesson import InteractionBoard, Lesson
from pgmbridge.textbook.notation import called, links


def steps(model: Model, targets: Names, given: Given, method: str | None, order: Any, options: dict[str, Any]) -> Steps:
    """Run a method on a model, and keep what is needed to draw it later."""
    methods = _methods(model, given)
    method = ("passes" if model.kind == "spn" else "elimination") if method is None else method
    check_choice("method", method, methods)
    if model.kind == "spn" and method != "passes":
        raise InvalidQuery(f"An SPN's steps are its 'passes'. For {method!r}, use pgmbridge.convert(model, 'bn').")
    if model.kind != "spn" and method == "passes":
        raise InvalidQuery("Only an SPN has 'passes'. Use pgmbridge.convert(model, 'spn'), or see its 'tracing'.")
    placement = pictures.placement_of(model, *(options.pop(name, None) for name in ("positions", "rows", "like")))
    if placement is not None and method in ("junction-tree", "passes"):
        raise InvalidQuery(f"The pictures of {method!r} have no node per variable, so they cannot be placed.")
    for name in options:
        valid = inspect.getfullargspec(methods[method]).kwonlyargs
        check_choice(f"option for the steps of {method!r}:", name, [*valid, "positions", "rows", "like"])
    exercise = _exercise(model, targets, given, order)
    if (exercise.targets or method != "elimination") and model.log_partition(given) == -math.inf:
        raise queries.impossible(model.variables, given)
    lesson = methods[method](exercise, **options)
    result = Steps(lesson, partial(step_sketches, model, pictures.marks_of(model, given), lesson, placement))
    if lesson.problem:
        message = f"{lesson.title} did not converge. {lesson.problem} Try `damping` or more `iterations`."
        raise NotConverged(message, result)
    return result


def eliminations(model: Model, order: Sequence[str], traced: bool) -> Steps:
    """A step for each variable of a conversion's order, with as much of the working as can be written out."""
    require_small(len(order), MOST_VARIABLES, "This model has {} variables")
    scopes = ([model.variables.names[v] for v in scope] for scope in skeleton_of(model).scopes)
    lesson = elimination.outline(InteractionBoard(links(scopes)), order)
    with suppress(TooLarge, NotRepresentable, InvalidQuery):  # the last is for a variable that is not discrete
        exercise = _exercise(model, (), None, order)
        for work in (elimination.sum_lesson, tracing.lesson) if traced else (elimination.sum_lesson,):
            whole = work(exercise)
            lesson = whole._replace(moves=whole.moves[1:-1])
    return Steps(lesson, partial(step_sketches, model, pictures.marks_of(model, None), lesson, None))


def _methods(model: Model, given: Given) -> dict[str, Callable[..., Lesson]]:
    """Each takes an `Exercise`, and its options as keyword-only parameters. Some have help from the model's engine."""
    return {
        "elimination": elimination.sum_lesson,
        "mpe": lambda exercise: elimination.max_lesson(exercise, model.log_partition()),
        "junction-tree": junction_tree.lesson,
        "loopy": loopy.lesson,
        "ancestral": sampling.ancestral_lesson,
        "gibbs": partial(_gibbs, model, given),
        "tracing": partial(_tracing, model),
        "passes": partial(_passes, model, given),
    }


def _gibbs(model: Model, given: Given, exercise: Exercise, *, seed: Seed = None, start: Given = None) -> Lesson:
    """What `start` leaves open is drawn exactly, so that the first state is always a possible one."""
    wanted = Evidence.of(model.variables, start)
    if wanted.soft:
        raise InvalidQuery("`start` gives each variable that it names one state.")
    fixed = _states(model, wanted)
    if clash := [name for name, state in exercise.observed.items() if fixed.get(name, state) != state]:
        raise InvalidQuery(f"`start` and `given` disagree about {listing(clash)}.")
    evidence = Evidence.of(model.variables, given)
    evidence, log_soft = evidence.fixing(np.flatnonzero(wanted.observed), wanted.values[wanted.observed])
    if model.engine.log_weight(evidence) + log_soft == -math.inf:
        raise InvalidQuery("`start` has probability zero under this model and evidence. Choose a possible one.")
    rng = generator(seed)
    first = Evidence(model.engine.sample(1, evidence, rng)[:, 0].astype(np.float64))
    return sampling.gibbs_lesson(exercise, _states(model, first), rng)


def _passes(model: Model, given: Given, exercise: Exercise) -> Lesson:
    circuit = model.structure
    assert isinstance(circuit, Circuit)
    logs = node_logs(replace(circuit, log_scale=0.0), Evidence.of(model.variables, given))
    scales = np.append(logs[np.isfinite(logs)], [circuit.log_scale, circuit.log_scale + logs[-1]])
    if not circuit.weights.fits or np.abs(scales).max() > SAFE_LOG / 2:
        raise NotRepresentable("Some nodes' values are too large or too small to write out. `query` has no such limit.")
    numeric = circuit.leaves[circuit.cards[circuit.variable[circuit.leaves]] == 0].tolist()
    return passes.lesson(exercise, circuit, {leaf: math.exp(logs[leaf]) for leaf in numeric})


def _tracing(model: Model, exercise: Exercise) -> Lesson:
    lesson = tracing.lesson(exercise)
    latent = [name for name in model.latent if name in exercise.unobserved]
    return lesson._replace(result=SPN.from_structure(exercise.unobserved, lesson.result, latent))


def _exercise(model: Model, targets: Names, given: Given, order: Any) -> Exercise:
    domain = model.variables
    require_small(len(domain), MOST_VARIABLES, "This model has {} variables")
    evidence = Evidence.of(domain, given)
    likelihoods = {domain.names[v]: called(table_of([domain.ordered[v]], w), "λ") for v, w in evidence.soft.items()}
    wanted = [] if targets is None else [domain.names[v] for v in domain.asked(targets)]
    if isinstance(order, set | frozenset):
        raise InvalidQuery("A set has no order. Give `order` as a list.")
    if order is not None and (not isinstance(order, str) or order in domain):
        order = [domain.names[v] for v in domain.positions(order)]
    observed = _states(model, evidence)
    said = () if given is None else given.items()
    events = {name: event_text(value) for name, value in said if is_event(value) and name not in observed}
    directed = model.kind == "bn"
    return Exercise(domain, _tables(model), directed, model.latent, wanted, observed, likelihoods, events, order)


def _tables(model: Model) -> list[Table]:
    """The model's factors, once they are known to be small. An SPN has none."""
    structure = model.structure
    if isinstance(structure, Circuit):
        require_small(structure.size, MOST_EDGES, "This SPN has {} edges")
        return []
    if numeric := [name for name, variable in model.variables.items() if not variable.states]:
        raise InvalidQuery(
            f"Steps on tables need discrete variables, unlike {listing(numeric)}. "
            "Take the steps of pgmbridge.convert(model, 'spn')."
        )
    network = Network(structure.factors()) if isinstance(structure, Boltzmann) else structure
    require_small(len(network.scopes), 3 * MOST_VARIABLES, "This model has {} factors")
    largest = max((table_size(network.cards, scope) for scope in network.scopes), default=0)
    require_small(largest, MOST_ENTRIES, "This model has a table of {} entries")
    if isinstance(model, BayesianNetwork):
        return [model.cpt(name) for name in model.variables]
    return MarkovNetwork.from_structure(model.variables, network).tables


def _states(model: Model, evidence: Evidence) -> dict[str, Any]:
    """The hard evidence by name."""
    variables = model.variables.ordered
    return {variables[v].name: variables[v].decode(evidence.values[v]) for v in np.flatnonzero(evidence.observed)}
