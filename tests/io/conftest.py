import warnings

import pytest

import pgmbridge as pb


@pytest.fixture
def load_text(tmp_path):
    """Loads a file with these contents, by default as a model."""

    def load(name, contents, reader=pb.load, *arguments, **options):
        (tmp_path / name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return reader(tmp_path / name, *arguments, **options)

    return load


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Saves a model with an extension, whatever stand-ins that needs, and returns the path."""
    folder = tmp_path_factory.mktemp("saved")

    def save(model, extension):
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".* cannot spell every label|.* would misread")
            pb.save(model, folder / f"model{extension}")
        return folder / f"model{extension}"

    return save
