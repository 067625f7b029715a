from tests.io.conftest import load_text  # noqa: F401
