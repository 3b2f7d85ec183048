"""A brain that asks a model through Anthropic's Messages API."""

from typing import Any, Literal

from pydantic import BaseModel, NonNegativeInt

from bidhall.agents.brains.brain import Prompt, Reply, ToolCall, ToolResult, Turn, UserTurn
from bidhall.agents.brains.endpoint import ANSWER_SECONDS, ContextFull, Endpoint
from bidhall.agents.brains.transcripts import CUT_OFF, sendable, system_text, to_native
from bidhall.protocols.errors import InputError

Block = dict[str, Any]

_ENDINGS: dict[str | None, Literal["paused", "cut", "refused", "context_full", "discarded"]] = {
    "pause_turn": "paused",
    "max_tokens": "cut",
    "refusal": "refused",
    "model_context_window_exceeded": "context_full",
    "schema_enforcement_failed": "discarded",
}


class _Usage(BaseModel):
    input_tokens: NonNegativeInt | None = None
    output_tokens: NonNegativeInt | None = None
    cache_read_input_tokens: NonNegativeInt | None = None
    cache_creation_input_tokens: NonNegativeInt | None = None


class _Message(BaseModel):
    content: list[Block] | None  # Ollama sends null when the token limit cuts a tool call.
    stop_reason: str | None = None
    usage: _Usage | None = None


class AnthropicBrain:
    """Reads ANTHROPIC_API_KEY and ANTHROPIC_BASE_URL when it is made. `timeout` is in seconds."""

    def __init__(self, model: str, *, timeout: float = ANSWER_SECONDS) -> None:
        self.name = f"anthropic:{model}"
        self._model = model
        self.endpoint = Endpoint("anthropic", default_url="https://api.anthropic.com", timeout=timeout)
        if not self.endpoint.key:
            raise InputError(f"{self.name} needs a key; set ANTHROPIC_API_KEY, or use the brain 'rules'")

    async def think(self, prompt: Prompt) -> Reply:
        request = self._request(prompt)
        try:
            message = await self.endpoint.ask(
                lambda client: client.messages.with_raw_response.create(**request), _Message
            )
        except ContextFull:
            return Reply(ending="context_full", input_tokens=0, output_tokens=0)
        return self._reply(message)

    def _request(self, prompt: Prompt) -> dict[str, Any]:
        request: dict[str, Any] = {
            "model": self._model,
            "max_tokens": prompt.max_tokens,
            "messages": _messages(sendable(prompt, self.name)),
        }
        if system := system_text(prompt):
            request["system"] = system
        if prompt.tools:
            request["tools"] = [
                {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
                for tool in prompt.tools
            ]
            # Writing to the cache costs extra, and pays only if there is a next step to read it.
            request["cache_control"] = {"type": "ephemeral"}
        return request

    def _reply(self, message: _Message) -> Reply:
        ending = _ENDINGS.get(message.stop_reason, "complete")
        blocks = [] if ending == "discarded" else message.content or []
        calls = [_call(block) for block in blocks if block.get("type") == "tool_use" and ending != "refused"]
        if ending in ("cut", "context_full") and calls and blocks[-1].get("type") == "tool_use":
            calls[-1] = ToolCall(name=calls[-1].name, id=calls[-1].id, fault=CUT_OFF)
        usage = message.usage or _Usage()
        read, written = usage.cache_read_input_tokens or 0, usage.cache_creation_input_tokens or 0
        return Reply(
            text="".join(_text(block) for block in blocks),
            calls=tuple(calls),
            ending=ending,
            input_tokens=None if usage.input_tokens is None else usage.input_tokens + read + written,
            output_tokens=usage.output_tokens,
            cache_read_tokens=read,
            cache_write_tokens=written,
            native=to_native(self.name, blocks),
        )


def _text(block: Block) -> str:
    return str(block.get("text") or "") if block.get("type") == "text" else ""


def _call(block: Block) -> ToolCall:
    name, call_id = str(block.get("name") or ""), str(block.get("id") or "")
    arguments = block.get("input")
    if arguments is None or isinstance(arguments, dict):
        return ToolCall(name=name, id=call_id, arguments=arguments or {})
    return ToolCall(name=name, id=call_id, fault="The arguments must be a JSON object.")


def _messages(turns: list[Turn]) -> list[dict[str, Any]]:
    """The results of one reply's calls must share a message, so each speaker's blocks are gathered."""
    messages: list[dict[str, Any]] = []
    for turn in turns:
        role = "assistant" if isinstance(turn, Reply) else "user"
        # Words after results get their own message, so that no compatible server can reorder the two.
        if not messages or messages[-1]["role"] != role or isinstance(turn, UserTurn):
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += _blocks(turn)
    return messages


def _blocks(turn: Turn) -> list[Block]:
    match turn:
        case UserTurn():
            return [{"type": "text", "text": turn.text}]
        case ToolResult():
            result = {"tool_use_id": turn.call.id, "content": turn.text, "is_error": turn.error}
            return [{"type": "tool_result", **result}]
    return _reply_blocks(turn)


def _reply_blocks(reply: Reply) -> list[Block]:
    """Thinking is signed, so it goes back unchanged and in its place, as do blocks that we do not know.

    Tool calls come from `reply.calls`, because the loop may have given them new ids.
    """
    calls = [{"type": "tool_use", "id": c.id, "name": c.name, "input": c.arguments} for c in reply.calls]
    blocks: list[Block] = []
    for block in reply.native or [{"type": "text", "text": reply.text}]:
        if block.get("type") == "tool_use":
            if calls:
                blocks.append(block | calls.pop(0))
        elif block.get("type") != "text" or _text(block).strip():
            blocks.append(block)
    blocks += calls
    # A turn that was cut off may end in half a thought, which the API does not take back.
    while reply.ending != "paused" and blocks and blocks[-1].get("type") in ("thinking", "redacted_thinking"):
        blocks.pop()
    return blocks
