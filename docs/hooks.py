"""Hooks for MkDocs that add the README, the figures, the lessons and the API reference to the manual's pages."""

import importlib
import inspect
import pkgutil
import re
from collections.abc import Callable
from pathlib import Path

import nbformat
from latex2mathml.converter import convert
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from nbconvert import MarkdownExporter

import pgmbridge

ROOT = Path(__file__).parents[1]
LESSONS = sorted((ROOT / "examples").glob("*.ipynb"))
MODULES = ["pgmbridge"] + [f"pgmbridge.{n}" for n in pgmbridge.__all__ if inspect.ismodule(getattr(pgmbridge, n))]
RESULTS = (
    "comparison.report.Comparison",
    "comparison.distance.Distance",
    "converters.explanation.Conversion",
    "converters.cost.Cost",
    "converters.graphical.CliqueTree",
    "extensions.neural.module.TorchSPN",
)


def on_config(config: MkDocsConfig) -> None:
    """List the manual's pages in the order of the README's table."""
    table = (ROOT / "README.md").read_text(encoding="utf-8").partition("## Manual")[2]
    config.nav = [
        {"Start": "index.md"},
        {"Manual": list(dict.fromkeys(re.findall(r"\(docs/([\w-]+\.md)", table)))},
        {"Lessons": ["examples/README.md", *(f"examples/{lesson.stem}.md" for lesson in LESSONS)]},
        {"API": [f"api/{page}.md" for page in [*MODULES, "methods", "results"]]},
    ]


def on_files(files: Files, config: MkDocsConfig) -> None:
    """Add the pages and pictures that live outside this folder, or are generated."""
    added: dict[str, str | bytes] = {
        "index.md": (ROOT / "README.md").read_text(encoding="utf-8"),
        "examples/README.md": (ROOT / "examples" / "README.md").read_text(encoding="utf-8"),
    }
    added |= {f"figures/{path.name}": path.read_bytes() for path in (ROOT / "figures").glob("*.svg")}
    added |= {f"api/{module}.md": reference(module) for module in MODULES}
    added |= {"api/methods.md": methods(), "api/results.md": results()}
    for lesson in LESSONS:
        text, resources = MarkdownExporter().from_notebook_node(typeset(lesson), {"output_files_dir": lesson.stem})
        added[f"examples/{lesson.stem}.md"] = text
        added |= {f"examples/{name}": content for name, content in resources["outputs"].items()}
    for address, content in added.items():
        files.append(File.generated(config, address, content=content))


def on_page_markdown(markdown: str, page, **_) -> str:
    """Turn links within the repository into links within the site, whose top folder is this one."""
    if "/" not in page.file.src_uri:
        markdown = markdown.replace("](../README.md", "](index.md").replace("](../", "](")
    return re.sub(r"\]\((\.\./)?docs/", r"](\1", markdown).replace(".ipynb)", ".md)")


def typeset(lesson: Path) -> nbformat.NotebookNode:
    """A notebook with its formulas as MathML, which a browser shows without fetching a script."""
    notebook = nbformat.read(lesson, as_version=4)
    for cell in notebook.cells:
        if cell.cell_type == "markdown":
            cell.source = re.sub(r"\$\$(.+?)\$\$", lambda m: convert(m[1], display="block"), cell.source, flags=re.S)
            cell.source = re.sub(r"\$(.+?)\$", lambda m: convert(m[1]), cell.source)
    return notebook


def reference(name: str) -> str:
    """A page with every public class and function of a module, for mkdocstrings to fill in from the docstrings."""
    module = importlib.import_module(name)
    values = [type(module.settings) if public == "settings" else getattr(module, public) for public in module.__all__]
    entries = [entry(value) for value in values if inspect.isclass(value) or inspect.isfunction(value)]
    return "\n\n".join([f"# {name}", inspect.getdoc(module) or "", *entries])


def results() -> str:
    """A page with the classes that calls return and users never name."""
    return "\n\n".join(["# Results", *(entry(pkgutil.resolve_name(f"pgmbridge.{name}")) for name in RESULTS)])


def methods() -> str:
    """A page with the account and the options of each approximate method."""
    sections = ["# Approximate methods"]
    for name, method in pgmbridge.sampling.METHODS.items():
        account = inspect.getdoc(method.runner).partition("\n\nArgs:")[0]
        options = repr(method).partition("Its options:\n")[2]
        sections += [f"## {name}", account, f"```text\n{options}\n```"]
    return "\n\n".join(sections)


def entry(value: type | Callable) -> str:
    """The instruction to document a class or a function. A class also shows what it has from bases with no entry."""
    bases = [base for base in getattr(value, "__mro__", ())[1:] if base.__module__.startswith("pgmbridge")]
    inherited = [key for base in bases if base is not pgmbridge.Model for key in vars(base) if not key.startswith("_")]
    return f"::: {value.__module__}.{value.__qualname__}\n    options:\n      inherited_members: {inherited}"
