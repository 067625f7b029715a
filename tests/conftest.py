from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

import pgmbridge as pb
from pgmbridge.cli import main

pb.settings.interpret = False  # tests/core/test_kernels.py holds the interpreter to the compiled kernels

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=30, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@pytest.fixture(scope="session")
def shared_data():
    """The folder of public models and data sets, which is not part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the public models and data are not in ../shared/data")
    return SHARED_DATA


@pytest.fixture
def command(capsys):
    """Runs the `pgmbridge` command in this process, and returns its status, output and errors."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        return stopped.value.code, *capsys.readouterr()

    return run
