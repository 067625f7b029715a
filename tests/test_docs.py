"""The Python in the README and the manual runs, and their links lead somewhere."""

import re
from pathlib import Path

import pytest

import pgmbridge as pb
from pgmbridge.cli.app import COMMANDS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXTRAS = ("torch", "distributed")


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks(page)], ids=lambda page: page.name)
def test_the_code_runs(page, tmp_path, monkeypatch):
    for extra in EXTRAS:
        if any(extra in block for block in blocks(page)):
            pytest.importorskip(extra, reason=f"this page needs the {extra} extra")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "Agg")
    namespace = {}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    targets = re.findall(r"\]\((?!https?:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_lists_every_public_name():
    words = set(re.findall(r"\w+", (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")))
    assert [name for name in pb.__all__ if name not in words] == []


def test_the_commands_in_the_reference_run(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pb.save(pb.catalog.asia(), "alarm.bif")
    pb.save(pb.SPMN.from_network(pb.catalog.asia(), "smoke", {"health": ("lung", [-100, 0])}), "smoking.net")
    examples = re.findall(r"^\| `pgmbridge (.*?)`", (ROOT / "docs" / "reference.md").read_text("utf-8"), re.MULTILINE)
    assert tuple(example.split()[0] for example in examples) == COMMANDS
    for example in examples:
        status, _, errors = command(*example.split())
        assert status == 0, errors
