"""Every public call on every kind of model, on generated inputs at one size and at ten times that.

It lists the calls whose time grows more than 20 times. `--all` lists every call, and other
arguments name the shapes to run, or the parts "rows", "notebook", "steps", "approximate" and "decide".
"""

import contextlib
import gc
import io
import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np

import pgmbridge as pb
from pgmbridge.cli import main as command
from tests.benchmarks.harness import duration, once, ratio, table


def star(n):
    rng, names = np.random.default_rng(0), [f"x{i}" for i in range(n)]
    tables = {name: rng.dirichlet([1, 1], 2) for name in names[1:]} | {"x0": [0.5, 0.5]}
    return pb.BayesianNetwork(dict.fromkeys(names, (0, 1)), {name: ["x0"] for name in names[1:]}, tables)


SHAPES = {
    "chain": lambda scale: pb.catalog.chain(1000 * scale),
    "star": lambda scale: star(1000 * scale),
    "many states": lambda scale: pb.catalog.chain(4, round(316 * scale**0.5)),
    "bn": lambda scale: pb.catalog.random_model("bn", 200 * scale, (2, 4), zeros=0.1),
    "mn": lambda scale: pb.catalog.grid(20 * scale, 6, coupling=0.5),
    "fg": lambda scale: pb.catalog.random_model("fg", 200 * scale, (2, 4)),
    "rbm": lambda scale: pb.catalog.random_rbm(50 * scale, 8, 0.1),
    "spn": lambda scale: pb.catalog.random_spn(100 * scale, width=4),
    "spn as bn": lambda scale: pb.convert(pb.catalog.random_spn(50 * scale, width=3), "bn"),
}


def quietly(*arguments):
    sink = io.StringIO()
    with contextlib.redirect_stdout(sink), contextlib.redirect_stderr(sink):
        try:
            command([str(argument) for argument in arguments])
        except SystemExit as ending:
            if ending.code:
                raise pb.PGMError(sink.getvalue()) from None


def displayed(*results):
    """All that a notebook asks of a cell's result."""
    forms = ("__repr__", "_repr_html_", "_repr_svg_", "_repr_mimebundle_")
    return [getattr(result, form)() for result in results for form in forms if hasattr(result, form)]


def calls(model, folder):
    """Each takes a copy of the model that has cached nothing."""
    names, path = list(model.visible), folder / "model.pgmb"
    a, b, c = names[1], names[len(names) // 2], names[-1]
    rows = model.sample(200, seed=0)[names]
    holed = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.2)
    given = {c: rows[c].tolist()[0]}
    pb.save(model, path)
    yield "query", lambda m: m.query(a, given)
    yield "joint query", lambda m: m.query([names[0], b], given)
    yield "100 queries", lambda m: [m.query(a, {c: state}) for state in rows[c].tolist()[:100]]
    yield "marginals", lambda m: m.marginals(given).to_pandas()
    yield "log_partition", lambda m: m.log_partition(given)
    yield "log_prob", lambda m: m.log_prob(rows)
    yield "log_prob with gaps", lambda m: m.log_prob(holed)
    yield "impute", lambda m: m.impute(holed)
    yield "mpe", lambda m: m.mpe(given, None if m.kind in ("bn", "mn", "fg") and not m.latent else [a, b])
    yield "sample", lambda m: m.sample(1000, given, seed=0)
    for method in ("ancestral", "gibbs"):
        yield method, lambda m: m.marginals(given, method, n=2000, seed=0)
    for method in ("loopy", "mean-field"):
        yield method, lambda m: m.marginals(given, method)
    yield "graph", lambda m: m.graph
    yield "independent", lambda m: m.independent(a, c, [names[0]])
    yield "draw", lambda m: m.draw().svg
    yield "cost", pb.cost
    for kind in ("bn", "mn", "fg", "rbm", "spn"):
        yield f"convert to {kind}", lambda m: pb.convert(m, kind)
    yield "explain", lambda m: str(pb.explain(m, "bn" if m.kind == "mn" else "mn"))
    yield "junction_tree", pb.junction_tree
    yield "distance", lambda m: pb.distance(m, model, n=1000, seed=0)
    yield "learn.parameters", lambda m: pb.learn.parameters(m, rows)
    yield "save", lambda m: pb.save(m, folder / "copy.pgmb")
    yield "load", lambda m: pb.load(path)
    yield "command info", lambda m: quietly("info", path)
    yield "command query", lambda m: quietly("query", path, "--given", f"{c}={given[c]}")
    yield "command sample", lambda m: quietly("sample", path, "-n", 200, "-o", folder / "rows.csv")
    yield "query given a set", lambda m: m.query(a, {c: set(rows[c])})
    yield "predict_proba", lambda m: m.predict_proba(holed, a)
    yield "explanations", lambda m: m.explanations(3, given, [a, b] if m.latent or m.kind == "spn" else None)
    yield "mini-bucket", lambda m: m.log_partition(given, "mini-bucket", n=2000, seed=0)
    yield "likelihood weighting", lambda m: m.sample(1000, given, "likelihood-weighting", seed=0)
    yield "condition", lambda m: m.condition(given)
    yield "sum_out", lambda m: m.sum_out(b)
    yield "steps", lambda m: str(m.steps(a, given))
    yield "draw against", lambda m: m.draw(given=given, against={}).svg
    yield "draw tables", lambda m: m.draw("tables").svg
    yield "minimal", lambda m: pb.convert(m, "bn", minimal=True)
    yield "tables", lambda m: pb.convert(m, "bn", tables=True)
    yield "command convert", lambda m: quietly("convert", path, "bn", "-o", folder / "model.bif")


def row_calls(model, count):
    rows = model.sample(count, seed=0)[list(model.visible)]
    holed = rows.mask(np.random.default_rng(0).random(rows.shape) < 0.1)
    yield "sample", lambda m: m.sample(count, seed=0)
    yield "log_prob", lambda m: m.log_prob(rows)
    yield "log_prob with gaps", lambda m: m.log_prob(holed)
    yield "impute", lambda m: m.impute(holed)
    yield "predict_proba", lambda m: m.predict_proba(holed, model.visible[0])


def notebook_calls(model, folder):
    a, b, c = model.visible[1], model.visible[len(model.visible) // 2], model.visible[-1]
    given = {c: model.sample(1, seed=0)[c].tolist()[0]}
    over = [a, b] if model.latent or model.kind == "spn" else None
    yield "show a Table", lambda m: displayed(m.query([a, b], given))
    yield "show explanations", lambda m: displayed(*m.explanations(3, given, over))
    yield "show against", lambda m: displayed(m.draw(given=given, against={}))
    yield "show tables", lambda m: displayed(m.draw("tables"))
    yield "show like", lambda m: displayed(m.draw("posterior", like=m))
    yield "show explore", lambda m: displayed(pb.explore(m))
    explorer = pb.explore(model)
    yield "click", lambda m: setattr(explorer, "given", given)


def step_calls(model, folder):
    path, last = folder / "model.pgmb", model.visible[-1]
    given = {last: model.variables[last].states[0]}
    pb.save(model, path)
    methods = ["elimination", "mpe", "junction-tree", "loopy", "gibbs", "tracing"]
    for method in {"bn": [*methods, "ancestral"], "spn": ["passes"]}.get(model.kind, methods):
        arguments = ("steps", path, "--given", f"{last}={given[last]}", "--method", method)
        yield f"command steps, {method}", lambda m: quietly(*arguments)
        yield f"command steps -o, {method}", lambda m: quietly(*arguments, "-o", folder / "slides.html")
        yield f"show steps, {method}", lambda m: displayed(m.steps((), given, method))


def approximate_calls(model, folder):
    pb.save(model, path := folder / "model.pgmb")
    for kind in ("bn", "mn", "rbm", "spn"):
        yield (
            f"command approximate, {kind}",
            lambda m: quietly("approximate", path, kind, "--max-size", 2 * model.size // 3),
        )


def decide_calls(model, folder):
    """Every tenth variable is a decision that sees the one before it, and every variable has a utility."""
    rng = np.random.default_rng(0)
    utilities = {f"u{name}": (name, rng.random(2)) for name in model.visible}
    for what, decisions in ("one decision", model.visible[5:6]), ("many decisions", model.visible[5::10]):
        path = folder / f"{what}.net"
        pb.save(pb.SPMN.from_network(model, decisions, utilities), path)
        yield f"command decide, {what}", lambda m: quietly("decide", path)


PARTS = {
    "notebook": (notebook_calls, SHAPES),
    "steps": (
        step_calls,
        {
            "short chain": lambda scale: pb.catalog.chain(4 * scale),
            "ladder": lambda scale: pb.catalog.grid(2 * scale, 2),
            "small spn": lambda scale: pb.convert(pb.catalog.chain(3 * scale), "spn"),
        },
    ),
    "approximate": (approximate_calls, {"small bn": lambda scale: pb.catalog.random_model("bn", 10 * scale)}),
    "decide": (decide_calls, {"chain of choices": lambda scale: pb.catalog.chain(20 * scale)}),
}


def timed(call, stored):
    """The seconds of one call, and the name of the error that it ended in, if any."""
    model = pickle.loads(stored)
    gc.collect()
    gc.freeze()  # so that no call pays for a scan of what the benchmark itself holds

    def attempt():
        try:
            call(model)
        except pb.PGMError as error:
            return type(error).__name__
        return ""

    return once(attempt)


def compare(row, shape, small, large, everything):
    """`small` and `large` are each a model and its calls. Returns how many calls were timed."""
    stored = [pickle.dumps(model) for model, _ in (small, large)]
    count = 0
    for (name, little), (_, big) in zip(small[1], large[1], strict=True):
        timed(little, stored[0])  # loads the kernels
        (first, _), (second, error) = timed(little, stored[0]), timed(big, stored[1])
        if 20 * first < second < 1:  # only the larger input may need some kernel, or memory that is not yet mapped
            second, error = timed(big, stored[1])
        count += 1
        if everything or (second > 20 * first and second > 0.05):
            row(shape, name, duration(first), duration(second), ratio(second / max(first, 1e-6)), error)
    return count


def main(arguments):
    everything, chosen = "--all" in arguments, [argument for argument in arguments if argument != "--all"]
    row, count = table("Growth", "Shape", "Call", "Usual size", "Ten times", "Growth", "Ends in"), 0
    with (
        tempfile.TemporaryDirectory() as one,
        tempfile.TemporaryDirectory() as other,
        pb.settings.using(seconds=20, memory=2e9),
    ):
        for part, (calls_of, shapes) in {"": (calls, SHAPES), **PARTS}.items():
            for shape, build in shapes.items():
                if not chosen or (part or shape) in chosen:
                    small, large = build(1), build(10)
                    sizes = (small, calls_of(small, Path(one))), (large, calls_of(large, Path(other)))
                    count += compare(row, shape, *sizes, everything)
        for kind in ("bn", "mn", "rbm", "spn") if "rows" in (chosen or ["rows"]) else ():
            model = pb.catalog.random_model(kind, 15)
            sizes = [(model, row_calls(model, rows)) for rows in (100_000, 1_000_000)]
            count += compare(row, f"{kind}, a million rows", *sizes, everything)
    print(f"\n{count} calls were timed.")


if __name__ == "__main__":
    main(sys.argv[1:])
