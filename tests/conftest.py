import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.processes"]

# Or each of hundreds of processes would compile bidhall again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


def pytest_sessionstart():
    if Path(".env").is_file():
        pytest.exit("move .env out of this folder first, so that no test can use your keys", returncode=2)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test gets its own state folder, and none can reach a model provider or the user's hub."""
    providers = ("ANTHROPIC_", "OPENAI_", "GOOGLE_", "GEMINI_", "OPENROUTER_", "OLLAMA_")
    for name in list(os.environ):
        if name.startswith(providers) or name in ("BIDHALL_HUB", "BIDHALL_TOKEN"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("BIDHALL_RECORD", "")  # So that an in-process --record is undone afterwards.
    monkeypatch.setenv("BIDHALL_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="module")
def browser():
    """Playwright keeps an event loop running, which async tests cannot share, so it ends with each module."""
    from playwright.sync_api import sync_playwright

    from tests.processes import outside_program

    chromium = outside_program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
