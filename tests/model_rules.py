"""What the model servers of the tests reject. Where real servers differ, the stricter one is followed."""

import base64
import hashlib
import json
import re

NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")
GOOGLE_NAME = re.compile(r"[a-zA-Z_][a-zA-Z0-9_.:-]{0,63}")
UNSIGNED = base64.b64encode(b"skip_thought_signature_validator").decode()
"""What Gemini takes in place of a signature, on a call that it did not make."""
THOUGHTS = ("thinking", "redacted_thinking")

ANTHROPIC_OPTIONS = (
    "system tools tool_choice cache_control metadata output_config stop_sequences thinking stream"
)
OPENAI_OPTIONS = (
    "tools tool_choice parallel_tool_calls max_tokens max_completion_tokens response_format seed stop "
    "temperature top_p reasoning_effort stream stream_options"
)
RESPONSES_OPTIONS = (
    "instructions max_output_tokens stream tools tool_choice parallel_tool_calls text reasoning include "
    "temperature top_p store"
)
GOOGLE_OPTIONS = (
    "temperature topP seed maxOutputTokens thinkingConfig "
    "responseModalities responseMimeType responseJsonSchema"
)
OPENAI_TOOLS = 128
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


def signature(text):
    return hashlib.sha256(text.encode()).hexdigest()


def thinking_block(thought):
    return {"type": "thinking", "thinking": thought, "signature": signature(thought)}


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
    for schema in schemas:
        require(
            not {"anyOf", "oneOf", "allOf", "enum", "not"} & set(schema), "a choice of schemas at the top"
        )
        _schema(schema, schema)


def _schema(node, root):
    if isinstance(node, dict):
        require(
            node.get("type") != "array" or isinstance(node.get("items"), dict), "array schema missing items"
        )
        if isinstance(reference := node.get("$ref"), str):
            found = root
            for key in reference.split("/")[1:]:
                require(key in found, f"the reference {reference} leads nowhere")
                found = found[key]
    for each in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        _schema(each, root)


def _answer(schema):
    require(schema.get("type") == "object", "an answer's schema must be an object")
    _schema(schema, schema)


def check_anthropic(body, thought_before, version):
    """`thought_before` maps the id of a call that the server made to the thinking block that led to it."""
    sampling = " temperature top_p" if version == "2023-06-01" else ""
    _fields(body, "model max_tokens messages", ANTHROPIC_OPTIONS + sampling)
    _limit(body["max_tokens"])
    require(body.get("thinking", {}).get("budget_tokens", 1024) >= 1024, "the thinking budget is too small")
    tools = body.get("tools", [])
    for tool in tools:
        _fields(tool, "name input_schema", "description strict cache_control")
    _tools([tool["name"] for tool in tools], [tool["input_schema"] for tool in tools])
    for tool in tools:
        names = tool["input_schema"].get("properties", {})
        require(all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in names), "bad property name")
    if "format" in body.get("output_config", {}):
        _answer(body["output_config"]["format"]["schema"])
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


def check_openai(body, server):
    hosted = server.hosted
    _fields(body, "model messages", f"{OPENAI_OPTIONS} {server.options}")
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
        extras = "tool_calls refusal" + ("" if hosted else f" {server.reasoning}")
        _fields(message, "role", "content name " + (extras if role == "assistant" else ""))
        require(message.get("tool_calls") != [], "tool_calls cannot be an empty list")
        require(message.get("content") or message.get("tool_calls"), "empty content")
        awaited = [_openai_call(call, server.call_options) for call in message.get("tool_calls", [])]
        require(len(set(awaited)) == len(awaited), "call ids must be unique")
    require(not awaited, "each tool call needs one result, straight after")


def _openai_call(call, options):
    _fields(call, "id type function", options)
    _fields(call["function"], "name arguments")
    require(1 <= len(call["id"]) <= 40, "bad call id")
    require(NAME.fullmatch(call["function"]["name"]), "bad tool name")
    require(isinstance(json.loads(call["function"]["arguments"]), dict), "the arguments must be an object")
    return call["id"]


def check_responses(body, thought_before):
    """`thought_before` maps the id of a call that the server made to the id of the reasoning that led to it."""
    _fields(body, "model input", RESPONSES_OPTIONS)
    require(body.get("max_output_tokens", 16) >= 16, "the token limit must be at least 16")
    tools = body.get("tools", [])
    require(len(tools) <= OPENAI_TOOLS, "too many tools")
    for tool in tools:
        _fields(tool, "type name parameters strict", "description")
    _tools([tool["name"] for tool in tools], [tool["parameters"] for tool in tools])
    if "format" in body.get("text", {}):
        _answer(body["text"]["format"]["schema"])
    require(body["input"], "input cannot be empty")
    awaited, thoughts = [], []
    for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
        kind = item.get("type", "message")
        if kind == "reasoning":
            require(item.get("encrypted_content") == signature(item["id"]), "no such item is stored", 404)
            led_to = following.get("type") == "function_call" or following.get("role") == "assistant"
            require(led_to, "reasoning came without its following item")
            thoughts.append(item["id"])
        elif kind == "function_call":
            _fields(item, "type call_id name arguments", "id status")
            require(1 <= len(item["call_id"]) <= 64, "bad call id")
            require(NAME.fullmatch(item["name"]), "bad tool name")
            needed = thought_before.get(item.get("id"))
            require(needed is None or needed in thoughts, "a call came without its reasoning")
            awaited.append(item["call_id"])
        elif kind == "function_call_output":
            _fields(item, "type call_id output")
            require(item["call_id"] in awaited, "each call needs one result")
            awaited.remove(item["call_id"])
        else:
            _fields(item, "role content", "type id status phase")
            require(item["role"] in ("system", "developer", "user", "assistant"), "unknown role")
            require(item["content"], "empty content")
    require(not awaited, "each call needs one result")


def check_google(body, signed):
    """`signed` maps the id of a call that the server made to the signature that it put on that call."""
    _fields(body, "contents", "systemInstruction tools toolConfig generationConfig")
    config = body.get("generationConfig", {})
    _fields(config, "", GOOGLE_OPTIONS)
    _limit(config.get("maxOutputTokens", 1))
    tools = [each for group in body.get("tools", []) for each in group["functionDeclarations"]]
    require(all(GOOGLE_NAME.fullmatch(tool["name"]) for tool in tools), "bad tool name")
    _tools([tool["name"] for tool in tools], [tool["parameters_json_schema"] for tool in tools])
    require(body["contents"] and body["contents"][0]["role"] == "user", "the first turn must be the user's")
    require(body["contents"][-1]["role"] == "user", "the last turn must be the user's")
    awaited = []
    for turn in body["contents"]:
        parts = turn["parts"]
        require(turn["role"] in ("user", "model"), f"unknown role {turn['role']}")
        require(parts and all(part.get("text") != "" for part in parts), "empty content")
        answered = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
        require(answered == awaited, "each call needs one response, straight after")
        calls = [part for part in parts if "functionCall" in part]
        awaited = [part["functionCall"]["name"] for part in calls]
        require(all(map(GOOGLE_NAME.fullmatch, awaited)), "bad tool name")
        for first in calls[:1]:
            given, made = first.get("thoughtSignature"), first["functionCall"].get("id")
            allowed = [signed[made]] if made in signed else [UNSIGNED, *signed.values()]
            require(given in allowed, "a function call lacks its thought_signature")
