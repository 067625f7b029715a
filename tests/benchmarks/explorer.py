"""The time from a click in JupyterLab to the next picture in Chromium. It needs the notebook and browser extras."""

import statistics
import tempfile
from pathlib import Path

from tests.benchmarks.harness import DATA
from tests.explorer.lab import running

CLICK = """async (index) => {
    const panels = document.querySelector(".pgmbridge-explorer .panels");
    const anywhere = { childList: true, subtree: true };
    const changed = new Promise((done) => new MutationObserver(done).observe(panels, anywhere));
    const began = performance.now();
    panels.querySelectorAll("[data-state]")[index].dispatchEvent(new MouseEvent("click", { bubbles: true }));
    await changed;
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    return performance.now() - began;
}"""

if __name__ == "__main__":
    print("| Network | Median | Slowest of 20 clicks |\n|---|---|---|")
    for name in ("asia", "alarm"):
        code = f"import pgmbridge as pb\npb.explore(pb.load({str(DATA / 'bn' / f'{name}.bif.gz')!r}))"
        with tempfile.TemporaryDirectory() as folder, running(code, Path(folder)) as page:
            page.wait_for_timeout(2000)
            times = [page.evaluate(CLICK, index // 2) for index in range(20)]  # each state is set and then cleared
        print(f"| {name} | {statistics.median(times):.0f} ms | {max(times):.0f} ms |")
