"""The stand-in servers prove something about the brains only if they reject bad requests."""

import json
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.model_providers import GoogleServer, OllamaServer, OpenRouterServer, ResponsesServer
from tests.model_rules import UNSIGNED, signature, thinking_block
from tests.model_servers import KEY, SERVERS, AnthropicServer, Fail, OpenAIServer, Say

HEADERS = {"Authorization": f"Bearer {KEY}", "anthropic-version": "2023-06-01"}
SCHEMA = {"type": "object"}
TOOLS = {
    "anthropic": [{"name": "add", "input_schema": SCHEMA}],
    "openai": [{"type": "function", "function": {"name": "add", "parameters": SCHEMA}}],
}
TOOLS["openrouter"] = TOOLS["openai"]


def post(server, headers=HEADERS, **changes):
    body = {"model": "m", "max_tokens": 50, "messages": [GOAL], "tools": TOOLS[server.api]} | changes
    return send(server, body, headers)


def send(server, body, headers=HEADERS, path=None):
    with closing(HTTPConnection(server.url.removeprefix("http://"))) as connection:
        connection.request("POST", path or server.path, json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, json.load(response), response.headers


def user(*blocks):
    return {"role": "user", "content": list(blocks)}


def assistant(*blocks):
    return {"role": "assistant", "content": list(blocks)}


def taking(properties, **more):
    return {"name": "add", "input_schema": SCHEMA | {"properties": properties, **more}}


def calling(call_id="a", name="add", arguments="{}"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call]}


GOAL = {"role": "user", "content": "Add."}
TEXT = {"type": "text", "text": "So."}
USE = {"type": "tool_use", "id": "a", "name": "add", "input": {}}
RESULT = {"type": "tool_result", "tool_use_id": "a", "content": "3"}
TOOL = {"role": "tool", "tool_call_id": "a", "content": "3"}
THOUGHT = thinking_block("Hm.")

BAD_FOR_BOTH = [
    ({"colour": "red"}, "unknown fields"),
    ({"max_tokens": 0}, "token limit"),
    ({"messages": [{"role": "user", "content": ""}]}, "empty content"),
    ({"messages": [{"role": "user", "content": "\ud800"}]}, "malformed"),
    ({"messages": [{"role": "robot", "content": "Hi."}]}, "unknown role"),
]
BAD_FOR_ANTHROPIC = [
    ({"seed": 0}, "unknown fields"),
    ({"thinking": {"type": "enabled", "budget_tokens": 1023}}, "too small"),
    ({"output_config": {"format": {"schema": {"type": "integer"}}}}, "must be an object"),
    ({"tools": [taking({"도시": {}})]}, "bad property name"),
    ({"tools": [taking({"a": {"type": "array"}})]}, "missing items"),
    ({"tools": [taking({"a": {"$ref": "#/$defs/A"}})]}, "leads nowhere"),
    ({"tools": [taking({}, anyOf=[SCHEMA])]}, "choice of schemas"),
    ({"tools": [{"name": "a.b", "input_schema": SCHEMA}]}, "bad tool name"),
    ({"tools": TOOLS["anthropic"] * 2}, "unique"),
    ({"tools": [], "messages": [GOAL, assistant(USE), user(RESULT)]}, "define tools"),
    ({"messages": [GOAL, assistant(USE), GOAL]}, "needs one tool_result"),
    ({"messages": [user(RESULT)]}, "needs one tool_result"),
    ({"messages": [GOAL, assistant(USE), user(RESULT, RESULT)]}, "needs one tool_result"),
    ({"messages": [GOAL, assistant(USE), user(TEXT, RESULT)]}, "come first"),
    ({"messages": [GOAL, *[assistant(USE), user(RESULT)] * 2]}, "unique"),
    ({"messages": [GOAL, assistant(USE | {"id": "a:0"}), user(RESULT)]}, "bad call id"),
    ({"messages": [GOAL, assistant(), GOAL]}, "empty content"),
    ({"messages": [GOAL, assistant(TEXT | {"text": "\n"}), GOAL]}, "empty content"),
    ({"messages": [GOAL, assistant(THOUGHT | {"thinking": "Ha."}, TEXT), GOAL]}, "altered"),
    ({"messages": [GOAL, assistant(THOUGHT), GOAL]}, "end with thinking"),
    ({"messages": [GOAL, assistant(TEXT)]}, "last message"),
]
BAD_FOR_OPENAI = [
    ({"tools": []}, "empty list"),
    ({"tools": [{"type": "function", "function": {"name": "a b", "parameters": SCHEMA}}]}, "bad tool name"),
    ({"messages": [GOAL, calling()]}, "needs one result"),
    ({"messages": [GOAL, TOOL]}, "needs one result"),
    ({"messages": [GOAL, calling(), GOAL, TOOL]}, "needs one result"),
    ({"messages": [GOAL, calling("a" * 41), TOOL]}, "bad call id"),
    ({"messages": [GOAL, calling(name="a.b"), TOOL]}, "bad tool name"),
    ({"messages": [GOAL, calling(arguments='{"a":'), TOOL]}, "malformed"),
    ({"messages": [GOAL, {"role": "assistant", "content": None}, GOAL]}, "empty content"),
]


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [(AnthropicServer, *case) for case in BAD_FOR_BOTH + BAD_FOR_ANTHROPIC]
    + [(OpenAIServer, *case) for case in BAD_FOR_BOTH + BAD_FOR_OPENAI],
)
def test_a_bad_request_is_rejected_and_costs_nothing(kind, changes, reason):
    with kind(["Hello."]) as server:
        status, body, _ = post(server, **changes)
    assert status == 400
    assert reason in body["error"]["message"]
    assert (server.requests, len(server.rejections), server.tokens) == ([], 1, 0)


@pytest.mark.parametrize("kind", SERVERS)
def test_a_key_is_needed(kind):
    with kind(["Hello."]) as server:
        assert post(server, headers={"anthropic-version": "2023-06-01"})[0] == 401


def test_thinking_cannot_be_left_out():
    with AnthropicServer([Say(thinking="Hm.", calls=[("add", {}, "a")]), "3"]) as server:
        post(server)
        assert post(server, messages=[GOAL, assistant(USE), user(RESULT)])[0] == 400
        assert post(server, messages=[GOAL, assistant(THOUGHT, USE), user(RESULT)])[0] == 200


@pytest.mark.parametrize("kind", SERVERS)
def test_the_script_is_followed_and_tallied(kind):
    with kind([Fail(429, retry_after=7), "word " * 100]) as server:
        status, _, headers = post(server)
        assert (status, headers["Retry-After"], server.tokens) == (429, "7", 0)
        assert post(server)[0] == 200
        assert (len(server.requests), server.output_tokens) == (2, 50)
        assert post(server)[0] == 400
    assert server.rejections == ["the script has run out"]


def test_only_the_first_version_of_anthropics_api_takes_a_temperature():
    with AnthropicServer(["3"]) as server:
        assert post(server, HEADERS | {"anthropic-version": "2026-10-21"}, temperature=0)[0] == 400
        assert post(server, temperature=0)[0] == 200


FUNCTION = {"type": "function", "name": "add", "parameters": SCHEMA, "strict": False}
CALL = {"type": "function_call", "call_id": "a", "name": "add", "arguments": "{}"}
OUTPUT = {"type": "function_call_output", "call_id": "a", "output": "3"}
REASONING = {"type": "reasoning", "id": "r", "encrypted_content": signature("r")}
ASKED = {"role": "user", "parts": [{"text": "Add."}]}
ANSWERED = {"role": "user", "parts": [{"functionResponse": {"name": "add", "response": {"output": "3"}}}]}
VALID = {ResponsesServer: {"model": "m", "input": [GOAL]}, GoogleServer: {"contents": [ASKED]}}


def called(signed=UNSIGNED, name="add"):
    return {
        "role": "model",
        "parts": [{"functionCall": {"id": "a", "name": name}, "thoughtSignature": signed}],
    }


@pytest.mark.parametrize(
    ("kind", "changes", "reason"),
    [
        (ResponsesServer, {"seed": 1}, "unknown fields"),
        (ResponsesServer, {"max_output_tokens": 15}, "at least 16"),
        (ResponsesServer, {"tools": [FUNCTION | {"name": f"t{n}"} for n in range(129)]}, "too many tools"),
        (ResponsesServer, {"input": [GOAL, CALL]}, "needs one result"),
        (ResponsesServer, {"input": [GOAL, OUTPUT]}, "needs one result"),
        (ResponsesServer, {"input": [GOAL, REASONING, GOAL]}, "following item"),
        (ResponsesServer, {"input": [GOAL, REASONING | {"id": "s"}, CALL, OUTPUT]}, "no such item"),
        (GoogleServer, {"generationConfig": {"colour": "red"}}, "unknown fields"),
        (GoogleServer, {"contents": [{"role": "user", "parts": [{"text": ""}]}]}, "empty content"),
        (GoogleServer, {"contents": [ASKED, called(), ASKED]}, "needs one response"),
        (GoogleServer, {"contents": [ASKED, called(name="1st"), ANSWERED]}, "bad tool name"),
        (GoogleServer, {"contents": [ASKED, called(None), ANSWERED]}, "thought_signature"),
    ],
)
def test_a_bad_request_to_another_provider_is_rejected(kind, changes, reason):
    with kind(["Hello."]) as server:
        assert reason in send(server, VALID[kind] | changes)[1]["error"]["message"]
        assert (server.requests, server.tokens) == ([], 0)
        assert send(server, VALID[kind])[0] == 200


THOUGHTFUL = Say(thinking="Hm.", calls=[("add", {}, "a")])


def test_responses_wants_a_calls_reasoning_back():
    with ResponsesServer([THOUGHTFUL, "3"]) as server:
        asked = VALID[ResponsesServer] | {"include": ["reasoning.encrypted_content"]}
        reasoning, call = send(server, asked)[1]["output"]
        assert send(server, asked | {"input": [GOAL, call, OUTPUT]})[0] == 400
        assert send(server, asked | {"input": [GOAL, reasoning, call, OUTPUT]})[0] == 200


def test_google_wants_its_own_signature_back():
    with GoogleServer([THOUGHTFUL, "3"]) as server:
        turn = send(server, VALID[GoogleServer])[1]["candidates"][0]["content"]
        assert send(server, {"contents": [ASKED, called(), ANSWERED]})[0] == 400
        assert send(server, {"contents": [ASKED, turn, ANSWERED]})[0] == 200


def test_openrouter_wants_its_reasoning_back():
    with OpenRouterServer([THOUGHTFUL, "3"]) as server:
        message = post(server)[1]["choices"][0]["message"]
        assert post(server, messages=[GOAL, calling(), TOOL])[0] == 400
        assert post(server, messages=[GOAL, message, TOOL])[0] == 200


def test_ollama_cuts_a_long_prompt_in_silence_unless_it_is_told_not_to():
    with OllamaServer(["3"]) as server:
        server.context = 100
        long = {"model": server.model, "messages": [{"role": "user", "content": "word " * 100}]}
        status, body, _ = send(server, long)
        assert (status, body["usage"]["prompt_tokens"], server.cut) == (200, 100, 1)
        assert send(server, long, path="/api/chat")[0] == 200
        assert send(server, long | {"truncate": False}, path="/api/chat")[0] == 400
