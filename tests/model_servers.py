"""Loopback stand-ins for the Anthropic and OpenAI APIs, which reject what the real ones reject.

    with AnthropicServer([Say(calls=[("add", {"a": 1, "b": 2})]), Fail(429, retry_after=0), "3"]) as server:
        server.install(monkeypatch)        # or pass env=os.environ | server.env to a process
        ...                                # use the brain `server.spec`
    assert server.tokens == outcome.usage.tokens and not server.rejections

A script is a list of steps, or a function from a Request to a step. A step is text, Say, Fail or Raw.
A request that asks for a stream gets one.
A token is four characters of JSON. The servers import nothing from bidhall, so their tally is independent.
The servers of the other providers are in `model_providers.py`.
"""

import json
import math
import threading
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

from tests.model_rules import Rejected, check_anthropic, check_openai, require, thinking_block
from tests.model_streams import anthropic_events, openai_events

KEY = "sk-test-0123456789abcdefghijklmn"


@dataclass
class Say:
    """A model's turn. A call is (name, arguments) or (name, arguments, id). `stop` is in the API's words.

    A stream stops after its first words until `resume` is set, and with `broken` it ends there.
    """

    text: str = ""
    calls: list = field(default_factory=list)
    stop: str | None = None
    thinking: str = ""
    cached: int = 0
    delay: float = 0
    resume: threading.Event | None = None
    broken: bool = False


@dataclass
class Fail:
    status: int
    message: str = "Something went wrong."
    retry_after: object = None
    code: str | None = None
    headers: dict = field(default_factory=dict)


@dataclass
class Raw:
    """A body sent as it is, and left out of the tally. With None, the connection is dropped instead."""

    body: object
    status: int = 200


@dataclass
class Stream:
    """Events sent as they are, and left out of the tally. One that is not text goes as JSON, under its type."""

    events: object


@dataclass
class Request:
    """A valid request, with what a script most often looks at in the same shape for every API."""

    body: dict
    instructions: str
    goal: str
    tools: list
    results: list


def tokens_in(value):
    return math.ceil(len(json.dumps(value)) / 4)


def _text(content):
    return content if isinstance(content, str) else "".join(b.get("text", "") for b in content)


class ModelServer:
    """`requests` holds the valid requests, and `rejections` the reason for each of the others."""

    model = "test-model"

    def __init__(self, script=(), *, key=KEY):
        self.script = script if callable(script) else list(script)
        self.key = key
        prefix = self.api.partition("-")[0].upper()
        self.url_variable, self.key_variable = f"{prefix}_BASE_URL", f"{prefix}_API_KEY"
        self.requests, self.rejections = [], []
        self.heard = []
        """The path and headers of every request, valid or not."""
        self.input_tokens = self.output_tokens = 0
        self._ids = count(1)
        self._lock = threading.Lock()
        self._closing = threading.Event()

    @property
    def tokens(self):
        return self.input_tokens + self.output_tokens

    @property
    def spec(self):
        return f"{self.api}:{self.model}"

    @property
    def env(self):
        variables = {self.url_variable: self.url + self.base, self.key_variable: self.key or ""}
        return variables | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"}

    def install(self, monkeypatch):
        for name, value in self.env.items():
            monkeypatch.setenv(name, value)
        return self

    def __enter__(self):
        self._http = _Listener(("127.0.0.1", 0), _Handler)
        self._http.model = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._http.shutdown()
        self._http.server_close()

    def answer(self, path, headers, data):
        """The status, headers and body of the response."""
        self.heard.append((path, headers))
        try:
            step, request = self._next_step(path, headers, data)
        except Rejected as rejected:
            self.rejections.append(str(rejected))
            step = Fail(rejected.status, str(rejected))
        if isinstance(step, Raw):
            return step.status, {}, step.body
        if isinstance(step, Stream):
            return 200, {}, step
        if isinstance(step, Fail):
            wait = {} if step.retry_after is None else {"Retry-After": str(step.retry_after)}
            return step.status, wait | step.headers, self._error(step)
        say = Say(step) if isinstance(step, str) else step
        with self._lock:
            body = self._generate(say, request.body)
        self._closing.wait(say.delay)
        return 200, {}, Stream(self._paced(say, body, request)) if request.body.get("stream") else body

    def _paced(self, say, body, request):
        for number, event in enumerate(self._events(body, request.body), 1):
            yield event
            if number == 3 and say.broken:
                return
            if number == 3 and say.resume:
                say.resume.wait(60)

    def _next_step(self, path, headers, data):
        require(path.partition("?")[0] == self.path, f"no route {path}", 404)
        bearer = headers.get("authorization", "").removeprefix("Bearer ")
        given = headers.get("x-api-key") or headers.get("x-goog-api-key") or bearer
        require(self.key is None or given == self.key, f"Incorrect API key provided: {given}", 401)
        try:
            body = json.loads(data)
            json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
            request = self._check(body, headers)
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise Rejected(f"malformed request: {error!r}") from error
        with self._lock:
            self.requests.append(request)
            if not callable(self.script):
                require(self.script, "the script has run out")
                return self.script.pop(0), request
        return self.script(request), request

    def _generate(self, say, body):
        """Count the turn, and cut it short if it is over the request's limit."""
        calls = [(*call, f"call_{next(self._ids)}")[:3] for call in say.calls]
        read = self._read(body)
        written = tokens_in([say.thinking, say.text, say.calls])
        limit = self._limit(body)
        over = limit is not None and written > limit
        text, written = (say.text[: 4 * limit], limit) if over else (say.text, written)
        self.input_tokens += read
        self.output_tokens += written
        return self._success(say, text, calls, over, read, written)

    def _read(self, body):
        return tokens_in([body.get(part) for part in ("system", "tools", "messages")])


class AnthropicServer(ModelServer):
    api, base, path = "anthropic", "", "/v1/messages"
    _events = staticmethod(anthropic_events)

    def __init__(self, script=(), *, key=KEY):
        super().__init__(script, key=key)
        self._thought_before = {}

    def _check(self, body, headers):
        require(headers.get("anthropic-version"), "anthropic-version: header is required")
        check_anthropic(body, self._thought_before, headers["anthropic-version"])
        blocks = [b for m in body["messages"] if isinstance(m["content"], list) for b in m["content"]]
        return Request(
            body,
            instructions=_text(body.get("system", "")),
            goal=_text(body["messages"][0]["content"]),
            tools=[tool["name"] for tool in body.get("tools", [])],
            results=[_text(block["content"]) for block in blocks if block["type"] == "tool_result"],
        )

    def _limit(self, body):
        return body["max_tokens"]

    def _error(self, fail):
        return {"type": "error", "error": {"type": fail.code or "api_error", "message": fail.message}}

    def _success(self, say, text, calls, over, read, written):
        blocks = [thinking_block(say.thinking)] if say.thinking else []
        blocks += [{"type": "text", "text": text}] if text else []
        blocks += [{"type": "tool_use", "id": i, "name": name, "input": given} for name, given, i in calls]
        if over and calls:
            blocks[-1]["input"] = {}
        if say.thinking:
            self._thought_before.update({call_id: blocks[0] for _, _, call_id in calls})
        cached = min(say.cached, read)
        return {
            "id": f"msg_{next(self._ids)}",
            "type": "message",
            "role": "assistant",
            "model": "test-model",
            "content": blocks,
            "stop_reason": "max_tokens" if over else say.stop or ("tool_use" if calls else "end_turn"),
            "usage": {
                "input_tokens": read - cached,
                "output_tokens": written,
                "cache_read_input_tokens": cached or None,
                "cache_creation_input_tokens": None,
            },
        }


class OpenAIServer(ModelServer):
    """Like Ollama, it heeds only `max_tokens`. With `hosted`, it rejects that for `max_completion_tokens`."""

    api, base, path = "openai", "/v1", "/v1/chat/completions"
    _events = staticmethod(openai_events)
    options, reasoning, call_options = "", "reasoning_content", ""
    """The further fields that it takes: in a request, for a model's thinking, and on a tool call."""

    def __init__(self, script=(), *, key=KEY, hosted=False):
        super().__init__(script, key=key)
        self.hosted = hosted

    def _check(self, body, headers):
        check_openai(body, self)

        def said_by(role):
            return [_text(message["content"]) for message in body["messages"] if message["role"] == role]

        return Request(
            body,
            instructions="".join(said_by("system")),
            goal="".join(said_by("user")[:1]),
            tools=[tool["function"]["name"] for tool in body.get("tools", [])],
            results=said_by("tool"),
        )

    def _limit(self, body):
        return body.get("max_completion_tokens" if self.hosted else "max_tokens")

    def _error(self, fail):
        return {"error": {"message": fail.message, "type": "api_error", "param": None, "code": fail.code}}

    def _success(self, say, text, calls, over, read, written):
        message = {"role": "assistant", "content": text or None, "refusal": None}
        if say.thinking:
            message["reasoning_content"] = say.thinking
        for name, arguments, call_id in calls:
            function = {"name": name, "arguments": arguments}
            if not isinstance(arguments, str):
                function["arguments"] = json.dumps(arguments)
            message.setdefault("tool_calls", []).append(
                {"id": call_id, "type": "function", "function": function}
            )
        if over and calls:
            function["arguments"] = function["arguments"][:-2]
        finish = "length" if over else say.stop or ("tool_calls" if calls else "stop")
        return {
            "id": f"chatcmpl-{next(self._ids)}",
            "object": "chat.completion",
            "created": 0,
            "model": "test-model",
            "choices": [{"index": 0, "message": message, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": read,
                "completion_tokens": written,
                "total_tokens": read + written,
                "prompt_tokens_details": {"cached_tokens": min(say.cached, read)},
            },
        }


SERVERS = [AnthropicServer, OpenAIServer]


class _Listener(ThreadingHTTPServer):
    request_queue_size = 128

    def server_bind(self):
        # HTTPServer's own looks up the host's name, which can take many seconds on macOS.
        self.socket.bind(self.server_address)
        self.server_port = self.socket.getsockname()[1]


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"  # Connections stay open, so a client that leaks one is noticed.
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):  # A client that was cancelled or killed has gone.
            super().handle()

    def do_POST(self):
        data = self.rfile.read(int(self.headers.get("content-length", 0)))
        status, headers, body = self.server.model.answer(self.path, self.headers, data)
        if body is None:
            self.close_connection = True
            return
        if isinstance(body, Stream):
            self._stream(body.events)
            return
        payload = (body if isinstance(body, str) else json.dumps(body)).encode()
        kind = "text/html" if isinstance(body, str) else "application/json"
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(payload), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_GET = do_POST

    def _stream(self, events):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Connection", "close")
        self.end_headers()
        for event in events:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = event if isinstance(event, str) else json.dumps(event)
            self.wfile.write(f"{name}data: {data}\n\n".encode())

    def log_message(self, *_):
        pass
