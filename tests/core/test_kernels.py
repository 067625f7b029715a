"""Every kernel gives the same results in the interpreter as it does compiled, and small jobs need no compiler."""

import ast
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pgmbridge as pb
from pgmbridge.core.jit import kernel
from pgmbridge.core.jit.interpreter import NeedsCompiler, interpret
from pgmbridge.core.jit.kernels import Kernel
from tests.core import sample_kernels

GIVEN = {"wet": "yes"}


def flat(marginals):
    return np.concatenate([table.values for table in marginals.values()]).tolist()


def hybrid():
    parts = [
        pb.Gaussian("x", k, 1 + k) * pb.Poisson("n", 1 + 2 * k) * pb.Indicator("wet", s) for k, s in enumerate("ny")
    ]
    return pb.SPN(pb.Sum(parts, [0.3, 0.7]))


EXACT_JOBS = {
    "marginals": lambda model: flat(model.marginals(GIVEN)),
    "joint": lambda model: model.query(["rain", "sprinkler"], {"wet": pb.Likelihood([0.2, 0.7])}).values.ravel(),
    "mpe": lambda model: [model.mpe(GIVEN).log_prob, model.mpe(GIVEN, over="rain").log_prob],
    "log_prob": lambda model: model.log_prob(pb.catalog.sprinkler().sample(20, seed=0).drop(columns="rain")),
    "back": lambda model: flat(pb.convert(pb.convert(model, "spn"), "bn", minimal=True).marginals(GIVEN)),
    "tables": lambda model: pb.convert(pb.convert(model, "spn"), "bn", tables=True).query("rain", GIVEN).values,
    "independence": lambda model: [model.independent("rain", "sprinkler", "cloudy"), len(model.markov_blanket("wet"))],
}
SEEDED_JOBS = {
    "exact draws": lambda model: model.sample(30, GIVEN, seed=0).to_dict(),
    "gibbs": lambda model: model.sample(40, GIVEN, method="gibbs", seed=0, check=False).to_dict(),
}


@pytest.fixture
def both_ways(monkeypatch):
    """Runs a job compiled, and then in the interpreter alone, where a call that needs the compiler is an error."""

    def run(job):
        compiled = job()
        with monkeypatch.context() as patch:
            patch.setattr(Kernel, "__call__", lambda self, *arguments: interpret(self.interpreted, arguments))
            return compiled, job()

    return run


@pytest.mark.parametrize("kind", ["bn", "mn", "spn"])
@pytest.mark.parametrize("job", EXACT_JOBS)
def test_exact_answers_agree(both_ways, job, kind):
    compiled, interpreted = both_ways(lambda: EXACT_JOBS[job](pb.convert(pb.catalog.sprinkler(), kind)))
    assert interpreted == pytest.approx(compiled, rel=1e-13, abs=0)


@pytest.mark.parametrize("kind", ["bn", "spn"])  # a Markov network's chains start from single-precision tables
@pytest.mark.parametrize("job", SEEDED_JOBS)
def test_a_seed_gives_the_same_draws(both_ways, monkeypatch, job, kind):
    monkeypatch.setattr("pgmbridge.core.jit.interpreter._MOST_STEPS", 10**7)
    compiled, interpreted = both_ways(lambda: SEEDED_JOBS[job](pb.convert(pb.catalog.sprinkler(), kind)))
    assert interpreted == compiled


@pytest.mark.parametrize("coupling", [1, 500], ids=["plain", "logs"])
def test_joins_with_long_rows_agree(both_ways, coupling):
    def job():
        grid = pb.catalog.grid(5, 5, coupling)
        return [*flat(grid.marginals()), grid.mpe().log_weight]

    compiled, interpreted = both_ways(job)
    assert interpreted == pytest.approx(compiled, rel=1e-11, abs=0)


def test_a_kept_and_pruned_tree_agrees(both_ways):
    def job():
        bn = pb.catalog.random_model("bn", 10, (2, 4), zeros=0.5, seed=0)
        answers = [flat(bn.marginals()) for _ in range(100)]
        assert bn.engine._reuse.whole.is_pruned
        return answers[-1]

    compiled, interpreted = both_ways(job)
    assert interpreted == pytest.approx(compiled, rel=1e-13, abs=0)


def test_numeric_leaves_agree(both_ways):
    def job():
        rows = hybrid().sample(20, seed=0)
        return [*rows["x"], *rows["n"], *hybrid().log_prob(rows), hybrid().query("x", {"n": 3}).mean]

    compiled, interpreted = both_ways(job)
    assert interpreted == pytest.approx(compiled, rel=1e-13)


def test_the_interpreter_has_compiled_arithmetic():
    narrow = np.array([100, -128], np.int8)
    records = np.array([(3, 0.0)], [("size", np.int64), ("log", np.float64)])
    arguments = (narrow, records, 0.0)
    results = interpret(sample_kernels.edge_cases.interpreted, arguments)
    assert results == sample_kernels.edge_cases(*arguments) == (10_000, 1 << 100 % 63, -np.inf, np.inf, 3, 0)


def test_a_kernel_with_starred_arguments_compiles_when_python_calls_it(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))

    @kernel
    def weighted(weight, *terms):
        return weight * (terms[0] + terms[1][0])

    with pb.settings.using(interpret=False):
        assert weighted(2, 1.5, np.ones(1)) == 5


def test_a_call_that_proves_long_is_undone():
    counts = np.zeros(3)
    with pytest.raises(NeedsCompiler):
        interpret(sample_kernels.count_up.interpreted, (counts, 10**6))
    assert not counts.any()


def test_no_kernel_uses_the_two_forms_that_the_interpreter_reads_otherwise():
    def misread(node):
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Invert):
            return isinstance(node.operand, ast.Compare)
        operands = (node.left, node.right) if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add) else ()
        return bool(operands) and all(isinstance(operand, ast.Compare) for operand in operands)

    trees = (ast.parse(path.read_bytes()) for path in Path(pb.__file__).parent.rglob("*.py"))
    functions = [node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)]
    kernels = [f for f in functions if any(ast.unparse(d).endswith(kernel.__name__) for d in f.decorator_list)]
    assert len(kernels) > 50
    assert [f.name for f in kernels if any(map(misread, ast.walk(f)))] == []


def test_a_small_query_imports_no_heavy_library():
    program = """
import sys
from pgmbridge.cli import main
try:
    main(["query", "asia", "lung", "--given", "xray=yes"])
finally:
    print(sorted({"numba", "pandas", "scipy", "networkx", "matplotlib"} & set(sys.modules)))
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "0.4887" in printed
    assert printed.endswith("[]\n")
