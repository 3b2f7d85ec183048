import pytest

from tests.model_providers import PROVIDERS


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The current folder, where a brain looks for `.env`."""
    monkeypatch.chdir(tmp_path)
    return tmp_path


def pytest_generate_tests(metafunc):
    """A test runs on every provider's server, unless it names some."""
    named = any("server" in mark.args[0] for mark in metafunc.definition.iter_markers("parametrize"))
    if "server" in metafunc.fixturenames and not named:
        metafunc.parametrize("server", PROVIDERS, indirect=True)


@pytest.fixture
def server(request, monkeypatch):
    with request.param() as server:
        yield server.install(monkeypatch)
