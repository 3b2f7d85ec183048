"""`bidhall brain`, against a loopback server whose model works from what it is shown."""

import json
import re
import socket

import pytest

from tests.model_servers import KEY, Fail, OpenAIServer, Say

BID = '{"bid": true, "price": 5, "confidence": 0.9, "note": "it suits me"}'


def next_step(goal, results):
    """A tool's name and its arguments, or the answer."""
    found = re.sub(r"</?data[^>]*>", "", results[-1]).strip() if results else None
    if "breakfast" in goal:
        return found or ("delegate_reception", {"task": goal})
    if found is None:
        return "room_of", {"guest": "Ruta"}
    if "door code" in goal and len(results) == 1:
        return "door_code", {"room": int(re.search(r"\d+", found)[0])}
    return found


def with_native_calls(request):
    if not request.tools:
        return BID
    step = next_step(request.goal, request.results)
    return step if isinstance(step, str) else Say(calls=[step])


def with_json_steps_only(request):
    if "finish(" not in request.instructions:
        return "I think it is room 1." if request.tools else BID
    said = [message["content"] for message in request.body["messages"] if message["role"] == "user"]
    step = next_step(request.goal, re.findall(r"<data.*?</data>", "\n".join(said), re.S))
    tool, arguments = ("finish", {"answer": step}) if isinstance(step, str) else step
    return json.dumps({"tool": tool, "arguments": arguments})


@pytest.fixture
def closed_port():
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def verdicts(out):
    return re.findall(r"^(pass|FAIL)  (.{11})", out, re.M)


@pytest.mark.slow
def test_a_capable_model_passes_every_job(cli, monkeypatch):
    with OpenAIServer(with_native_calls) as server:
        ran = cli("brain", server.install(monkeypatch).spec)
    assert [(verdict, job.strip()) for verdict, job in verdicts(ran.out)] == [
        ("pass", job) for job in ("reachable", "tool call", "two steps", "delegation", "bid")
    ]
    assert ran.status == 0 and "Speed: " in ran.out
    assert f'It passed 4 of 4 jobs. Use: --brain "{server.spec}"' in ran.out


@pytest.mark.slow
def test_json_steps_are_advised_for_a_model_that_writes_no_calls(cli, monkeypatch):
    with OpenAIServer(with_json_steps_only) as server:
        ran = cli("brain", server.install(monkeypatch).spec + "?temperature=0")
    assert [verdict for verdict, _ in verdicts(ran.out)] == ["pass", *["FAIL"] * 3, *["pass"] * 5]
    assert ran.status == 0 and f'Use: --brain "{server.spec}?temperature=0&calls=json"' in ran.out


def test_a_model_that_does_no_job_is_not_advised(cli, monkeypatch):
    with OpenAIServer(lambda request: "Hello.") as server:
        ran = cli("brain", server.install(monkeypatch).spec + "?calls=native")
    assert ran.status == 1 and "It passed no job" in ran.out and "--brain" not in ran.out


def test_a_refused_key_gets_one_line(cli, monkeypatch):
    with OpenAIServer([Fail(401, f"Incorrect API key provided: {KEY}")]) as server:
        ran = cli("brain", server.install(monkeypatch).spec)
    [line] = ran.err.splitlines()
    assert ran.status == 1 and "check OPENAI_API_KEY" in line and KEY not in line


def test_an_ollama_that_is_not_running_gets_one_line(cli, monkeypatch, closed_port):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{closed_port}")
    ran = cli("brain", "ollama:granite3.3:2b")
    [line] = ran.err.splitlines()
    assert ran.status == 1 and "start Ollama" in line


@pytest.mark.parametrize("command", [["demo", "research"], ["solo", "Hello."], ["up", "team.toml", "Hello."]])
def test_a_run_does_not_start_on_an_address_where_nothing_listens(
    cli, monkeypatch, tmp_path, closed_port, command
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "team.toml").write_text('[agents.greeter]\ninstructions = "Greet."\n', encoding="utf-8")
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://ann:hunter2@127.0.0.1:{closed_port}/v1")
    ran = cli(*command, "--brain", "openai:granite")
    [line] = (ran.out + ran.err).splitlines()
    assert ran.status == 1 and line.startswith(f"bidhall: cannot reach 127.0.0.1:{closed_port} (")
    assert line.endswith("OPENAI_BASE_URL") and "hunter2" not in line


@pytest.mark.parametrize(
    ("spec", "cause"),
    [("rules", "is not a model"), ("gpt", "unknown brain"), ("ollama:a?heat=1", "unknown setting")],
)
def test_a_bad_spec_gets_one_line(cli, spec, cause):
    ran = cli("brain", spec)
    [line] = ran.err.splitlines()
    assert ran.status == 2 and cause in line


def test_with_no_spec_it_lists_the_keys_and_never_their_values(cli, monkeypatch, tmp_path, closed_port):
    monkeypatch.setenv("OLLAMA_HOST", f"127.0.0.1:{closed_port}")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "first-secret-value")
    (tmp_path / ".env").write_text("GEMINI_API_KEY=second-secret-value\n")
    ran = cli("brain")
    assert ran.status == 0 and "secret-value" not in ran.out + ran.err
    for row in ("ANTHROPIC_API_KEY +set ", "GEMINI_API_KEY +set in .env", "OPENAI_API_KEY +not set"):
        assert re.search(row, ran.out)
    assert "ollama pull" in ran.out
