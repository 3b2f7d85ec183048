"""A model server's whole answer as its API streams it, in small pieces. The third event has the first words."""

import json


def _pieces(text):
    return [text[start : start + 5] for start in range(0, len(text), 5)]


def anthropic_events(message, request):
    usage = message["usage"]
    begun = {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
    yield {"type": "message_start", "message": message | begun}
    for index, block in enumerate(message["content"]):
        if block["type"] == "tool_use":
            empty = {"input": {}}
            deltas = [
                {"type": "input_json_delta", "partial_json": p} for p in _pieces(json.dumps(block["input"]))
            ]
        else:
            kind = block["type"]
            empty = {kind: ""}
            deltas = [{"type": f"{kind}_delta", kind: piece} for piece in _pieces(block[kind])]
        yield {"type": "content_block_start", "index": index, "content_block": block | empty}
        yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "ping"}
    ending = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    yield {"type": "message_delta", "delta": ending, "usage": {"output_tokens": usage["output_tokens"]}}
    yield {"type": "message_stop"}


def openai_events(completion, request):
    [choice] = completion["choices"]
    deltas = [{"role": "assistant"}, {"content": ""}]
    deltas += [{"content": piece} for piece in _pieces(choice["message"]["content"] or "")]
    for index, call in enumerate(choice["message"].get("tool_calls", [])):
        deltas.append(
            {"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]}
        )
        for piece in _pieces(call["function"]["arguments"]):
            deltas.append({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})
    chunk = completion | {"object": "chat.completion.chunk", "usage": None}
    yield from (
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas
    )
    yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
    if request.get("stream_options", {}).get("include_usage"):
        yield chunk | {"choices": [], "usage": completion["usage"]}
    yield "[DONE]"
