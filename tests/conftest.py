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


@pytest.fixture(scope="session")
def minilm():
    """Gives the path of one of MiniLM's files, downloading it if need be."""
    from huggingface_hub import hf_hub_download

    def fetch(name):
        try:
            return hf_hub_download("Xenova/all-MiniLM-L6-v2", name)
        except OSError as error:
            pytest.skip(f"needs Xenova/all-MiniLM-L6-v2 from Hugging Face: {error}")

    return fetch
