"""A brain that asks a model through OpenAI's Chat Completions API, which most local servers also offer."""

from typing import Any, Literal

from pydantic import BaseModel, NonNegativeInt
from pydantic_core import from_json

from bidhall.agents.brains.brain import BrainError, Prompt, Reply, ToolCall, ToolResult, Turn, UserTurn
from bidhall.agents.brains.endpoint import ANSWER_SECONDS, ContextFull, Endpoint
from bidhall.agents.brains.transcripts import CUT_OFF, sendable, system_text, to_native
from bidhall.protocols.errors import InputError
from bidhall.protocols.text import as_text, cut

_ENDINGS: dict[str | None, Literal["cut", "refused"]] = {"length": "cut", "content_filter": "refused"}


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _Call(BaseModel):
    id: str | None = None
    function: _Function = _Function()


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None
    refusal: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Cached(BaseModel):
    cached_tokens: NonNegativeInt | None = None
    cache_write_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Cached | None = None


class _Completion(BaseModel):
    choices: list[_Choice] | None
    usage: _Usage | None = None


class OpenAIBrain:
    """Reads OPENAI_API_KEY and OPENAI_BASE_URL when it is made. `timeout` is in seconds."""

    def __init__(self, model: str, *, timeout: float = ANSWER_SECONDS) -> None:
        self.name = f"openai:{model}"
        self._model = model
        self.endpoint = Endpoint("openai", default_url="https://api.openai.com/v1", timeout=timeout)
        if self.endpoint.hosted and not self.endpoint.key:
            raise InputError(
                f"{self.name} needs a key; set OPENAI_API_KEY, or OPENAI_BASE_URL for a local server"
            )
        # No one name works everywhere: OpenAI's newer models reject the old, and Ollama ignores the new.
        self._limit_name = "max_completion_tokens" if self.endpoint.hosted else "max_tokens"

    async def think(self, prompt: Prompt) -> Reply:
        request = self._request(prompt)
        try:
            completion = await self.endpoint.ask(
                lambda client: client.chat.completions.with_raw_response.create(**request), _Completion
            )
        except ContextFull:
            return Reply(ending="context_full", input_tokens=0, output_tokens=0)
        except BrainError as error:
            if "max_tokens" in request and "max_completion_tokens" in str(error):
                # OpenAI is behind this address after all, and has told us which name it wants.
                self._limit_name = "max_completion_tokens"
                raise BrainError(str(error), transient=True, retry_after=0) from None
            raise
        return self._reply(completion)

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        messages = [_message(turn) for turn in sendable(prompt, self.name)]
        if system := system_text(prompt):
            messages.insert(0, {"role": "system", "content": system})
        request = {"model": self._model, "messages": messages, self._limit_name: prompt.max_tokens}
        if prompt.tools:
            request["tools"] = [{"type": "function", "function": tool.model_dump()} for tool in prompt.tools]
        return request

    def _reply(self, completion: _Completion) -> Reply:
        usage = completion.usage or _Usage()
        cached = usage.prompt_tokens_details or _Cached()
        tokens: dict[str, Any] = {
            "input_tokens": usage.prompt_tokens,
            "output_tokens": usage.completion_tokens,
            "cache_read_tokens": cached.cached_tokens or 0,
            "cache_write_tokens": cached.cache_write_tokens or 0,
        }
        if not completion.choices:
            return Reply(ending="discarded", **tokens)  # Not an error, because its tokens were still spent.
        message = completion.choices[0].message
        ending = _ENDINGS.get(completion.choices[0].finish_reason, "complete")
        if message.refusal or ending == "refused":
            return Reply(text=message.refusal or _text(message), ending="refused", **tokens)
        calls = [_call(call) for call in message.tool_calls or []]
        if ending == "cut" and calls:
            calls[-1] = ToolCall(name=calls[-1].name, id=calls[-1].id, fault=CUT_OFF)
        # A server that sends its model's reasoning wants it back beside the calls that it led to.
        native = to_native(self.name, message.reasoning_content) if message.reasoning_content else None
        return Reply(text=_text(message), calls=tuple(calls), ending=ending, native=native, **tokens)


def _text(message: _Message) -> str:
    if isinstance(message.content, list):
        return "".join(str(part.get("text", "")) for part in message.content if part.get("type") == "text")
    return message.content or ""


def _call(call: _Call) -> ToolCall:
    """The arguments are text that the model wrote, so they may be anything."""
    name, call_id = call.function.name or "", call.id or ""
    written = "" if call.function.arguments is None else as_text(call.function.arguments)
    try:
        arguments = from_json(written.strip() or "{}", allow_inf_nan=False)
    except ValueError:
        arguments = None
    if isinstance(arguments, dict):
        return ToolCall(name=name, id=call_id, arguments=arguments)
    return ToolCall(name=name, id=call_id, fault=f"The arguments are not a JSON object: {cut(written, 200)}")


def _message(turn: Turn) -> dict[str, Any]:
    match turn:
        case UserTurn():
            return {"role": "user", "content": turn.text}
        case ToolResult():
            # This API has no flag for a failed call.
            content = f"Error: {turn.text}" if turn.error else turn.text
            return {"role": "tool", "tool_call_id": turn.call.id, "content": content}
    message: dict[str, Any] = {"role": "assistant", "content": turn.text or None}
    if turn.calls:
        message["tool_calls"] = [
            {"type": "function", "id": c.id, "function": {"name": c.name, "arguments": as_text(c.arguments)}}
            for c in turn.calls
        ]
        if turn.native:
            message["reasoning_content"] = turn.native
    return message
