"""What the model servers of the tests reject. Where real servers differ, the stricter one is followed."""

import hashlib
import json
import re

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
THOUGHTS = ("thinking", "redacted_thinking")

ANTHROPIC_OPTIONS = (
    "system tools tool_choice cache_control metadata output_config stop_sequences thinking stream"
)
OPENAI_OPTIONS = (
    "tools tool_choice parallel_tool_calls max_tokens max_completion_tokens response_format seed stop "
    "temperature stream stream_options"
)
BLOCK_FIELDS = {
    "text": ("type text", "citations cache_control"),
    "tool_use": ("type id name input", "caller toolset_name cache_control"),
    "tool_result": ("type tool_use_id content", "is_error cache_control"),
    "thinking": ("type thinking signature", ""),
    "redacted_thinking": ("type data", ""),
    "server_tool_use": ("type id name input", "caller cache_control"),
}


class Rejected(Exception):
    def __init__(self, reason, status=400):
        super().__init__(reason)
        self.status = status


def require(condition, reason, status=400):
    if not condition:
        raise Rejected(reason, status)


def thinking_block(thought):
    signature = hashlib.sha256(thought.encode()).hexdigest()
    return {"type": "thinking", "thinking": thought, "signature": signature}


def _fields(value, required, optional=""):
    missing = set(required.split()) - set(value)
    unknown = set(value) - set(f"{required} {optional}".split())
    require(not missing, f"missing fields: {sorted(missing)}")
    require(not unknown, f"unknown fields: {sorted(unknown)}")


def _limit(value):
    require(type(value) is int and value >= 1, "the token limit must be a whole number, at least 1")


def _tools(names, schemas):
    require(all(NAME.fullmatch(name) for name in names), "bad tool name")
    require(len(set(names)) == len(names), "tool names must be unique")
    require(all(schema.get("type") == "object" for schema in schemas), "a tool's schema must be an object")


def check_anthropic(body, thought_before):
    """`thought_before` maps the id of a call that the server made to the thinking block that led to it."""
    _fields(body, "model max_tokens messages", ANTHROPIC_OPTIONS)
    _limit(body["max_tokens"])
    tools = body.get("tools", [])
    for tool in tools:
        _fields(tool, "name input_schema", "description strict cache_control")
    _tools([tool["name"] for tool in tools], [tool["input_schema"] for tool in tools])
    turns = _anthropic_turns(body["messages"])
    require(turns and turns[0][0] == "user", "the first message must be the user's")
    if turns[-1][0] == "assistant":
        paused = any(block["type"] == "server_tool_use" for block in turns[-1][1])
        require(paused, "the last message must be the user's, unless the turn was paused")
    awaited, used = [], []
    for role, blocks in turns:
        for block in blocks:
            _anthropic_block(block, role)
        answered = [block["tool_use_id"] for block in blocks if block["type"] == "tool_result"]
        require(sorted(answered) == sorted(awaited), "each tool_use needs one tool_result, straight after")
        require(all(b["type"] == "tool_result" for b in blocks[: len(answered)]), "results must come first")
        require(blocks[-1]["type"] not in THOUGHTS, "a message cannot end with thinking")
        awaited = [block["id"] for block in blocks if block["type"] == "tool_use"]
        used += awaited
        for call_id in awaited:
            require(thought_before.get(call_id, blocks[0]) in blocks, "a thinking block was left out")
    require(not awaited, "each tool_use needs one tool_result, straight after")
    require(len(set(used)) == len(used), "tool_use ids must be unique")
    require(tools or not used, "a request with tool_use blocks must define tools")


def _anthropic_turns(messages):
    """The API joins neighbouring messages of one role."""
    turns = []
    for message in messages:
        _fields(message, "role content")
        role, content = message["role"], message["content"]
        require(role in ("user", "assistant"), f"unknown role {role}")
        require(content, "empty content")
        if not turns or turns[-1][0] != role:
            turns.append((role, []))
        turns[-1][1].extend([{"type": "text", "text": content}] if isinstance(content, str) else content)
    return turns


def _anthropic_block(block, role):
    kind = block["type"]
    require(kind in BLOCK_FIELDS, f"unknown block {kind}")
    _fields(block, *BLOCK_FIELDS[kind])
    require(kind == "text" or (role == "user") == (kind == "tool_result"), f"{kind} from the wrong role")
    if kind == "text":
        require(block["text"].strip(), "empty content")
    elif kind == "thinking":
        require(block == thinking_block(block["thinking"]), "a thinking block was altered")
    elif kind == "tool_use":
        require(re.fullmatch(r"[a-zA-Z0-9_-]+", block["id"]), "bad call id")
        require(NAME.fullmatch(block["name"]), "bad tool name")
        require(isinstance(block["input"], dict), "the arguments must be an object")
    elif kind == "tool_result":
        require(block["content"] or not block.get("is_error"), "empty content")


def check_openai(body, *, hosted):
    _fields(body, "model messages", OPENAI_OPTIONS)
    require(
        not (hosted and "max_tokens" in body),
        "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
    )
    _limit(body.get("max_tokens", body.get("max_completion_tokens", 1)))
    require(body.get("stream") or "stream_options" not in body, "stream_options needs stream")
    require(body.get("tools") != [], "tools cannot be an empty list")
    for tool in body.get("tools", []):
        _fields(tool, "type function")
        _fields(tool["function"], "name parameters", "description strict")
    functions = [tool["function"] for tool in body.get("tools", [])]
    _tools([f["name"] for f in functions], [f["parameters"] for f in functions])
    require(body["messages"], "messages cannot be empty")
    awaited = []
    for message in body["messages"]:
        role = message["role"]
        if role == "tool":
            _fields(message, "role content tool_call_id")
            require(message["tool_call_id"] in awaited, "each tool call needs one result, straight after")
            awaited.remove(message["tool_call_id"])
            continue
        require(not awaited, "each tool call needs one result, straight after")
        require(role in ("system", "developer", "user", "assistant"), f"unknown role {role}")
        extras = "tool_calls refusal" + ("" if hosted else " reasoning_content")
        _fields(message, "role", "content name " + (extras if role == "assistant" else ""))
        require(message.get("tool_calls") != [], "tool_calls cannot be an empty list")
        require(message.get("content") or message.get("tool_calls"), "empty content")
        awaited = [_openai_call(call) for call in message.get("tool_calls", [])]
        require(len(set(awaited)) == len(awaited), "call ids must be unique")
    require(not awaited, "each tool call needs one result, straight after")


def _openai_call(call):
    _fields(call, "id type function")
    _fields(call["function"], "name arguments")
    require(1 <= len(call["id"]) <= 40, "bad call id")
    require(NAME.fullmatch(call["function"]["name"]), "bad tool name")
    require(isinstance(json.loads(call["function"]["arguments"]), dict), "the arguments must be an object")
    return call["id"]
