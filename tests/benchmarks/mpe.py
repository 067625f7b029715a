"""Most probable assignments of wide models beside toulbar2, at 10 s each. Arguments name the problems to run."""

import gzip
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import pgmbridge as pb
from tests.benchmarks.harness import DATA, duration, once, table

FOLDER = DATA / "uai" / "map"
SECONDS = 10

# In a process of its own, since toulbar2 keeps global state. It reads the evidence from beside the model.
PEER = f"""
import sys, time, pytoulbar2
network = pytoulbar2.CFN(resolution=7)
network.Read(sys.argv[1])
began = time.process_time()
solution = network.Solve(timeLimit={SECONDS})
print(time.process_time() - began, *(solution[0] if solution else ()))
"""


def best_known():
    """Each problem's best known log weight, and whether that is proved."""
    rows = [line.split("\t") for line in (FOLDER / "best.tsv").read_text().splitlines()[1:]]
    return {name: (float(log_weight), status == "proved") for name, log_weight, status in rows}


def problem(name):
    model, evidence = pb.load(FOLDER / f"{name}.uai.gz"), FOLDER / f"{name}.uai.evid"
    return model, pb.load_evidence(evidence, model) if evidence.exists() else None


def denoising(side, levels):
    """A Potts model for a picture of blobs in which a fifth of the pixels are redrawn, and that noisy picture."""
    rng, (y, x) = np.random.default_rng(0), np.mgrid[:side, :side]
    clean = ((np.sin(x / 9) + np.cos(y / 7) + 2) / 4 * levels).astype(int) % levels
    noisy = np.where(rng.random(clean.shape) < 0.2, rng.integers(levels, size=clean.shape), clean)
    names = {pixel: "{}_{}".format(*pixel) for pixel in np.ndindex(side, side)}
    energies = [((name,), 2.1 * (np.arange(levels) != noisy[pixel])) for pixel, name in names.items()]
    pairs = [((r, c), other) for r, c in names for other in ((r, c + 1), (r + 1, c)) if other in names]
    energies += [((names[a], names[b]), 1 - np.eye(levels)) for a, b in pairs]
    return pb.MarkovNetwork.from_energies(dict.fromkeys(names.values(), range(levels)), energies), noisy


def toulbar2(name, model):
    """The seconds that it takes after reading, and the log weight of its assignment by our own count."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / f"{name}.uai"
        path.write_bytes(gzip.decompress((FOLDER / f"{name}.uai.gz").read_bytes()))
        if (FOLDER / f"{name}.uai.evid").exists():
            shutil.copy(FOLDER / f"{name}.uai.evid", folder)
        output = subprocess.run([sys.executable, "-c", PEER, path], capture_output=True, text=True, check=True).stdout
    seconds, *states = output.splitlines()[-1].split()
    assignment = dict(zip(model.variables, map(int, states), strict=False))
    return float(seconds), model.log_partition(assignment) if states else -np.inf


def published(names):
    row = table("Published problems", "Problem", "Best known", "Ours", "Bound", "Time", "toulbar2", "Its time")
    totals = np.zeros(2)
    for name in names:
        (model, evidence), (known, is_proved) = problem(name), best_known()[name]
        ours, best = once(model.mpe, evidence, **({} if is_proved else {"method": "search", "seconds": SECONDS}))
        theirs, log_weight = toulbar2(name, model)
        totals += (ours, theirs) if is_proved else 0
        found = f"{best.log_weight:.4f}", "proved" if best.exact else f"{best.bound:.4f}", duration(ours)
        row(name, f"{known:.4f}" + (", proved" if is_proved else ""), *found, f"{log_weight:.4f}", duration(theirs))
    row("total of the proved", "", "", "", duration(totals[0]), "", duration(totals[1]))


def generated():
    row = table("Generated problems", "Problem", "Log weight", "Bound", "Time")
    models = {f"spin glass, {side} × {side}": pb.catalog.grid(side) for side in (40, 60)}
    models |= {f"denoising, {n} × {n}, {k} levels": denoising(n, k)[0] for n, k in ((64, 2), (200, 2), (64, 8))}
    for name, model in models.items():
        seconds, best = once(model.mpe, method="search")
        row(name, f"{best.log_weight:.4f}", "proved" if best.exact else f"{best.bound:.4f}", duration(seconds))


if __name__ == "__main__":
    pb.settings.interpret = False
    pb.catalog.grid(30).mpe()  # loads every kernel
    published(sys.argv[1:] or best_known())
    if not sys.argv[1:]:
        generated()
