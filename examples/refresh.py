"""Runs notebooks and stores their outputs: `python examples/refresh.py [NOTEBOOK ...]`, by default all of them."""

import sys
import tempfile
from pathlib import Path

import nbclient
import nbformat

_QUIET = "--IPKernelApp.exec_lines=__import__('pgmbridge').settings.progress = False"


def executed(notebook: nbformat.NotebookNode) -> nbformat.NotebookNode:
    """The notebook after a run in an empty folder, with no progress bars and nothing about when or where it ran."""
    metadata = nbformat.from_dict(notebook.metadata)
    with tempfile.TemporaryDirectory() as folder:
        client = nbclient.NotebookClient(notebook, extra_arguments=[_QUIET], record_timing=False, coalesce_streams=True)
        client.execute(cwd=folder)
    notebook.metadata = metadata
    return notebook


if __name__ == "__main__":
    for path in [*map(Path, sys.argv[1:])] or sorted(Path(__file__).parent.glob("*.ipynb")):
        nbformat.write(executed(nbformat.read(path, as_version=4)), path)
