"""Loopback stand-ins for OpenAI's Responses API, Google, OpenRouter and Ollama. See `model_servers.py`.

Their rules follow the providers' documents and SDKs. None was checked against a hosted API.
"""

import json

from tests.model_rules import check_google, check_responses, require, signature
from tests.model_servers import KEY, SERVERS, ModelServer, OpenAIServer, Request, tokens_in


class ResponsesServer(ModelServer):
    """It stores nothing, so reasoning must come back with its encrypted content."""

    api, base, path = "openai-responses", "/v1", "/v1/responses"

    def __init__(self, script=(), *, key=KEY):
        super().__init__(script, key=key)
        self._thought_before, self._encrypts = {}, False

    def _check(self, body, headers):
        check_responses(body, self._thought_before)
        self._encrypts = "reasoning.encrypted_content" in body.get("include", [])
        items = body["input"]

        def said_by(*roles):
            return [item["content"] for item in items if item.get("role") in roles]

        return Request(
            body,
            instructions="".join(said_by("system", "developer")),
            goal="".join(said_by("user")[:1]),
            tools=[tool["name"] for tool in body.get("tools", [])],
            results=[item["output"] for item in items if item.get("type") == "function_call_output"],
        )

    def _read(self, body):
        return tokens_in([body.get("tools"), body["input"]])

    def _limit(self, body):
        return body.get("max_output_tokens")

    def _error(self, fail):
        return {"error": {"message": fail.message, "type": "api_error", "param": None, "code": fail.code}}

    def _success(self, say, text, calls, over, read, written):
        number = next(self._ids)
        output = []
        if say.thinking:
            thought = {"id": f"rs_{number}", "summary": [{"type": "summary_text", "text": say.thinking}]}
            encrypted = signature(thought["id"]) if self._encrypts else None
            output.append(thought | {"type": "reasoning", "encrypted_content": encrypted})
        if text:
            content = [{"type": "output_text", "text": text, "annotations": []}]
            output.append({"type": "message", "id": f"msg_{number}", "role": "assistant", "content": content})
        for index, (name, given, call_id) in enumerate(calls):
            ids = {"id": f"fc_{number}_{index}", "call_id": call_id}
            arguments = given if isinstance(given, str) else json.dumps(given)
            output.append(ids | {"type": "function_call", "name": name, "arguments": arguments})
            if say.thinking:
                self._thought_before[ids["id"]] = thought["id"]
        if over and calls:
            output[-1]["arguments"] = output[-1]["arguments"][:-2]
        reason = "max_output_tokens" if over else say.stop
        return {
            "id": f"resp_{number}",
            "object": "response",
            "created_at": 1,
            "model": self.model,
            "error": None,
            "status": "incomplete" if reason else "completed",
            "incomplete_details": reason and {"reason": reason},
            "output": output,
            "usage": {
                "input_tokens": read,
                "output_tokens": written,
                "total_tokens": read + written,
                "input_tokens_details": {"cached_tokens": min(say.cached, read)},
                "output_tokens_details": {"reasoning_tokens": 0},
            },
        }


class GoogleServer(ModelServer):
    """Like Gemini 3, it signs the first call of each turn, and counts thinking apart from the answer."""

    api, base = "google", ""

    def __init__(self, script=(), *, key=KEY):
        super().__init__(script, key=key)
        self._signed = {}

    @property
    def path(self):
        return f"/v1beta/models/{self.model}:generateContent"

    def _check(self, body, headers):
        check_google(body, self._signed)
        parts = [part for turn in body["contents"] for part in turn["parts"]]
        responses = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        return Request(
            body,
            instructions="".join(part["text"] for part in body.get("systemInstruction", {}).get("parts", [])),
            goal=parts[0]["text"],
            tools=[tool["name"] for group in body.get("tools", []) for tool in group["functionDeclarations"]],
            results=[text for response in responses for text in response.values()],
        )

    def _read(self, body):
        return tokens_in([body.get(part) for part in ("systemInstruction", "tools", "contents")])

    def _limit(self, body):
        return body.get("generationConfig", {}).get("maxOutputTokens")

    def _error(self, fail):
        return {"error": {"code": fail.status, "message": fail.message, "status": fail.code or "UNKNOWN"}}

    def _success(self, say, text, calls, over, read, written):
        parts = [{"text": say.thinking, "thought": True}] if say.thinking else []
        parts += [{"text": text}] if text else []
        made = [{"functionCall": {"id": i, "name": name, "args": given}} for name, given, i in calls]
        if over and calls:
            made[-1]["functionCall"]["args"] = {}
        if calls:
            made[0]["thoughtSignature"] = self._signed[calls[0][2]] = signature(calls[0][2])
        thought = min(len(say.thinking) // 4, written)
        content = {"role": "model", "parts": parts + made} if parts or made else {"role": "model"}
        return {
            "responseId": f"response_{next(self._ids)}",
            "modelVersion": self.model,
            "candidates": [
                {"content": content, "finishReason": "MAX_TOKENS" if over else say.stop or "STOP"}
            ],
            "usageMetadata": {
                "promptTokenCount": read,
                "cachedContentTokenCount": min(say.cached, read),
                "candidatesTokenCount": written - thought,
                "thoughtsTokenCount": thought,
                "totalTokenCount": read + written,
            },
        }


class OpenRouterServer(OpenAIServer):
    """It sends `reasoning_details` with a thinking model's calls, and wants them back unchanged."""

    api, base, path, model = "openrouter", "/api/v1", "/api/v1/chat/completions", "maker/test-model"
    options, reasoning = "reasoning", "reasoning reasoning_details"

    def __init__(self, script=(), *, key=KEY):
        super().__init__(script, key=key)
        self._details = {}

    def _check(self, body, headers):
        for message in body["messages"]:
            for call in message.get("tool_calls", []):
                if details := self._details.get(call["id"]):
                    require(message.get("reasoning_details") == details, "the reasoning was not sent back")
        return super()._check(body, headers)

    def _success(self, say, text, calls, over, read, written):
        completion = super()._success(say, text, calls, over, read, written)
        message = completion["choices"][0]["message"]
        if thought := message.pop("reasoning_content", None):
            details = [{"type": "reasoning.encrypted", "data": signature(thought), "index": 0}]
            message |= {"reasoning": thought, "reasoning_details": details}
            self._details |= {call_id: details for _, _, call_id in calls}
        return completion | {"provider": "Maker"}


class OllamaServer(OpenAIServer):
    """Like Ollama, it cuts a prompt that is too long and reports no error. `cut` counts those prompts.

    `context` is what the model is loaded with. `counted` holds the requests to its own chat route.
    Only the words of a prompt are counted, so that both routes agree; each byte outside ASCII is a token.
    """

    api = "ollama"
    reasoning = "reasoning"

    def __init__(self, script=(), *, key=None):
        super().__init__(script, key=key)
        self.context = 32_768
        self.shown = {
            "capabilities": ["completion", "tools"],
            "model_info": {"general.parameter_count": 8 * 10**9},
        }
        self.loaded, self.counted, self.cut = [], [], 0

    def answer(self, path, headers, data):
        route = {"/api/tags": self._tags, "/api/ps": self._ps}.get(path)
        route = route or {"/api/show": self._show, "/api/generate": self._load, "/api/chat": self._chat}.get(
            path
        )
        if route is None:
            return super().answer(path, headers, data)
        self.heard.append((path, headers))
        body = json.loads(data or "{}")
        if self.key and headers.get("authorization") != f"Bearer {self.key}":
            return 401, {}, {"error": "unauthorized"}
        if body.get("model", self.model) != self.model:
            return 404, {}, {"error": f"model '{body['model']}' not found"}
        status, answer = route(body)
        return status, {}, answer

    def _tags(self, body):
        return 200, {"models": [{"name": f"{self.model}:latest"}]}

    def _ps(self, body):
        return 200, {"models": self.loaded}

    def _show(self, body):
        return 200, self.shown

    def _load(self, body):
        self.loaded = [*self.loaded, {"name": f"{self.model}:latest", "context_length": self.context}]
        return 200, {"done": True, "done_reason": "load"}

    def _chat(self, body):
        self.counted.append(body)
        if (read := self._length(body)) > self.context and body.get("truncate") is False:
            return 400, {"error": "the input length exceeds the context length"}
        return 200, {"done": True, "prompt_eval_count": min(read, self.context), "eval_count": 1}

    def _length(self, body):
        said = [
            each.get(part) or "" for each in body["messages"] for part in ("content", "reasoning", "thinking")
        ]
        words = "".join(said + [tool["function"].get("description", "") for tool in body.get("tools", [])])
        plain = len(words.encode("ascii", "ignore"))
        return plain // 4 + len(words.encode()) - plain + 4

    def _read(self, body):
        self.cut += self._length(body) > self.context
        return min(self._length(body), self.context)

    def _success(self, say, text, calls, over, read, written):
        completion = super()._success(say, text, calls, over, read, written)
        message = completion["choices"][0]["message"]
        if thought := message.pop("reasoning_content", None):
            message["reasoning"] = thought
        return completion | {"system_fingerprint": "fp_ollama"}


PROVIDERS = [*SERVERS, ResponsesServer, GoogleServer, OpenRouterServer, OllamaServer]
