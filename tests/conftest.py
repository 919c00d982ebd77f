from pathlib import Path

import pytest

pytest_plugins = ["pytester"]

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder of public test files beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the public test files in ../shared")
    return SHARED
