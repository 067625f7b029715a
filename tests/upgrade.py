"""`python tests/upgrade.py WHEEL`: an upgrade over the installed wheel must not go on running its cached kernels.

The newer wheel differs in one constant, of a kernel that is only ever called from kernels in other files. It is left
installed, so run this only in a venv that is to be thrown away.
"""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

DRAW = """
import pgmbridge as pb
pb.settings.interpret = False
print((pb.catalog.asia().sample(200, seed=0)["smoke"] == "yes").mean())
"""
OLD = b"* 2.0**-52"
NEW = b"* 2.0**-62"  # every uniform draw is then tiny, and so picks the first state


def share_of_smokers():
    return float(subprocess.run([sys.executable, "-P", "-c", DRAW], check=True, stdout=subprocess.PIPE).stdout)


def newer(wheel, folder):
    """The wheel with the next version number and the other constant."""
    version = wheel.name.split("-")[1]
    path = folder / wheel.name.replace(version, f"{version}.post1")
    with zipfile.ZipFile(wheel) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            content = source.read(name)
            if name == "pgmbridge/core/random.py":
                assert OLD in content
                content = content.replace(OLD, NEW)
            elif ".dist-info/" in name:
                content = content.replace(f"Version: {version}".encode(), f"Version: {version}.post1".encode())
            target.writestr(name.replace(version, f"{version}.post1"), content)
    return path


if __name__ == "__main__":
    assert 0.4 < share_of_smokers() < 0.6
    with tempfile.TemporaryDirectory() as scratch:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--upgrade"]
        subprocess.run([*install, newer(Path(sys.argv[1]), Path(scratch))], check=True)
    assert share_of_smokers() == 1
    print("The upgrade runs its own kernels.")
