"""The notebooks run, and their stored copies read well on a repository's web page."""

import json
import re
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"
NOTEBOOKS = sorted(EXAMPLES.glob("*.ipynb"))
each_notebook = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def stored(path, kind):
    return [cell for cell in json.loads(path.read_bytes())["cells"] if cell["cell_type"] == kind]


def source(path, kind):
    return "\n".join("".join(cell["source"]) for cell in stored(path, kind))


def complaints(cells):
    outputs = [output for cell in cells for output in cell.get("outputs", ())]
    return [output for output in outputs if output["output_type"] == "error" or output.get("name") == "stderr"]


@each_notebook
def test_it_runs_without_a_warning_and_its_exercises_can_be_solved(path):
    for module in ("nbclient", "ipykernel"):
        pytest.importorskip(module, reason="running a notebook needs the test extra")
    if "torch" in source(path, "code"):
        pytest.importorskip("torch", reason="this notebook needs the torch extra")
    import nbformat

    from examples.refresh import executed

    notebook = nbformat.read(path, as_version=4)
    verdicts = {}
    for exercise in [cell for cell in notebook.cells if "solution" in cell.metadata]:
        for answer, verdict in ((exercise.metadata.solution, "'Right.'"), ("-1.0", "'Not yet.'")):
            verdicts[len(notebook.cells)] = verdict
            notebook.cells.append(nbformat.v4.new_code_cell(exercise.source.replace("None", answer, 1)))
    cells = executed(notebook).cells
    assert complaints(cells) == []
    assert {i: cells[i].outputs[-1].data["text/plain"] for i in verdicts} == verdicts


@each_notebook
def test_it_is_stored_as_one_clean_run_with_pictures(path):
    cells = stored(path, "code")
    assert [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    assert complaints(cells) == []
    assert not any("execution" in cell["metadata"] for cell in cells)
    assert any(kind.startswith("image/") for cell in cells for out in cell["outputs"] for kind in out.get("data", ()))
    assert path.stat().st_size < 400_000


@each_notebook
def test_its_links_lead_to_files(path):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", re.sub(r"`[^`]*`", "", source(path, "markdown")))
    assert [target for target in targets if not (EXAMPLES / target).exists()] == []


def test_the_index_lists_every_notebook():
    listed = re.findall(r"\]\((\w+\.ipynb)\)", (EXAMPLES / "README.md").read_text(encoding="utf-8"))
    assert listed == [path.name for path in NOTEBOOKS] != []
