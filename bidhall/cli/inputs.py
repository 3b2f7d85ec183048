"""From what was typed to a goal and a budget."""

from argparse import Namespace
from contextlib import suppress
from typing import Any

from bidhall.protocols.budget import Budget
from bidhall.protocols.errors import InputError
from bidhall.protocols.text import as_text


def checked_goal(text: str) -> str:
    if not text.strip():
        raise InputError("the goal is empty; say what you want done")
    return as_text(text)


def budget_from(arguments: Namespace, **defaults: Any) -> Budget:
    """The flags' limits, and for those not given, the defaults."""
    limits = limits_from(arguments)
    return Budget(**defaults | limits | {"prices": defaults.get("prices", {}) | limits.get("prices", {})})


def limits_from(arguments: Namespace) -> dict[str, Any]:
    flags = {
        "steps": arguments.max_brain_calls,
        "tool_calls": arguments.max_tool_calls,
        "tokens": arguments.max_tokens,
        "dollars": arguments.max_dollars,
        "seconds": arguments.max_seconds,
        "depth": arguments.max_depth,
        "prices": dict(map(price_of, arguments.price)) or None,
    }
    return {name: limit for name, limit in flags.items() if limit is not None}


def price_of(text: str) -> tuple[str, tuple[float, float]]:
    brain, _, figures = text.rpartition("=")
    with suppress(ValueError):
        for_input, for_output = map(float, figures.split(","))
        if brain:
            return brain, (for_input, for_output)
    raise InputError(
        f"--price {text}: write it as openai:MODEL=1.5,6 (dollars for a million tokens in, and out)"
    )
