"""The explorer as a student meets it: with mouse and keyboard, in JupyterLab."""

import json
import shutil

import pytest

for extra in ("anywidget", "jupyterlab", "playwright"):
    pytest.importorskip(extra, reason="this needs the notebook and browser extras")
if not shutil.which("chromium"):
    pytest.skip("Chromium is not installed", allow_module_level=True)

from playwright.sync_api import expect  # noqa: E402

from tests.explorer.lab import running  # noqa: E402


def test_a_lesson_on_asia(tmp_path):
    expect.set_options(timeout=120_000)
    with running("import pgmbridge as pb\npb.explore(pb.catalog.asia())", tmp_path) as page:
        explorer = page.locator(".pgmbridge-explorer")

        def state(label):
            return explorer.locator(f'[aria-label^="{label}"]')

        state("xray = yes").first.click()
        expect(state("lung = yes, 48.9%")).to_have_count(2)
        expect(explorer.get_by_role("status")).to_have_text("P(xray = yes) = 0.11.")

        state("lung = yes").first.hover()
        expect(explorer.locator("figure").nth(0).locator(".lit")).to_have_count(3)
        expect(explorer.locator("figure").nth(2).locator(".lit").first).to_be_visible()

        state("either = yes").first.focus()
        page.keyboard.press("ArrowDown")
        page.keyboard.press("Enter")
        expect(state("either = no, 100.0%").first).to_be_focused()
        expect(state("either = no, 100.0%").first).to_have_attribute("aria-pressed", "true")

        state("lung = yes").first.click()
        expect(explorer.get_by_role("alert")).to_contain_text("probability zero")
        page.keyboard.press("Escape")
        expect(state("lung = yes, 5.5%")).to_have_count(2)

        explorer.get_by_role("checkbox").check()
        expect(explorer.get_by_role("status")).to_contain_text("after 1,000 draws")

        page.evaluate("window.jupyterapp.commands.execute('docmanager:save')")
    stored = json.loads((tmp_path / "lesson.ipynb").read_text())["cells"][0]["outputs"][-1]["data"]
    assert "5.5%" in "".join(stored["image/svg+xml"])
