"""What Ollama's own API tells about a model, which its OpenAI-compatible one does not.

Ollama cuts a prompt that is too long, and reports no error. So bidhall asks how large the context really is,
and has Ollama count any prompt that might not fit.
"""

from typing import Any

import httpx2
from pydantic import BaseModel

from bidhall.agents.brains.brain import BrainError, Prompt, Reply, ToolResult, Turn
from bidhall.agents.brains.models.endpoint import CONNECT_SECONDS, Endpoint
from bidhall.agents.brains.models.failures import error_for, no_answer, no_reply


class Facts(BaseModel):
    context: int | None
    """The context that the model is loaded with, which is often far less than it was trained for."""
    parameters: int | None
    capabilities: list[str]


class Ollama:
    def __init__(self, endpoint: Endpoint, seconds: float = CONNECT_SECONDS) -> None:
        self._endpoint = endpoint
        self._seconds = seconds

    async def models(self) -> list[str]:
        """The models that are installed."""
        return [str(model.get("name")) for model in (await self._ask("tags")).get("models") or []]

    async def facts(self, model: str) -> Facts:
        """This loads the model, because its context is settled only then."""
        shown = await self._ask("show", {"model": model})
        context = None  # A cloud model is not loaded here, and its server refuses what does not fit.
        if not (shown.get("remote_host") or self._endpoint.host == "ollama.com"):
            await self._ask("generate", {"model": model})
            loaded = (await self._ask("ps")).get("models") or []
            names = (model.lower(), f"{model.lower()}:latest")
            # Names that share their weights and settings share one entry, under whichever was loaded first.
            found = [each for each in loaded if each.get("name", "").lower() in names] or loaded
            context = min((each.get("context_length") or 0 for each in found), default=0) or 4096
        return Facts(
            context=context,
            parameters=(shown.get("model_info") or {}).get("general.parameter_count"),
            capabilities=shown.get("capabilities") or [],
        )

    async def count(self, model: str, prompt: Prompt) -> int:
        """The prompt's tokens. Raises ContextFull if they do not fit. Ollama caches the work for the real call."""
        request = {
            "model": model,
            "messages": [
                {"role": "system", "content": prompt.instructions},
                *map(_message, prompt.transcript),
            ],
            "tools": [{"type": "function", "function": tool.model_dump()} for tool in prompt.tools],
            "options": {"num_predict": 1},
            "truncate": False,
            "stream": False,
        }
        return int((await self._ask("chat", request)).get("prompt_eval_count") or 0)

    async def _ask(self, route: str, request: dict[str, Any] | None = None) -> dict[str, Any]:
        endpoint = self._endpoint
        url = f"{endpoint.url.rstrip('/').removesuffix('/v1')}/api/{route}"
        headers = {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}
        try:
            async with httpx2.AsyncClient(
                headers=headers, **endpoint.client_options(self._seconds)
            ) as client:
                response = await client.request("POST" if request else "GET", url, json=request)
            body = dict(response.json())
        except httpx2.HTTPError as error:
            raise no_answer(endpoint, error) from None
        except (ValueError, TypeError):
            if response.is_success:
                raise no_reply(endpoint, response.text, may_be_charged=False) from None
            raise error_for(endpoint, response.status_code, response.text, response.headers) from None
        if response.status_code == 404 and request:
            name = request["model"]
            raise BrainError(
                f"Ollama at {endpoint.address} has no model {name}; get it with: ollama pull {name}"
            )
        if not response.is_success:
            raise error_for(endpoint, response.status_code, body, response.headers)
        return body


def _message(turn: Turn) -> dict[str, Any]:
    if isinstance(turn, Reply):
        calls = [{"function": {"name": call.name, "arguments": call.arguments}} for call in turn.calls]
        return {"role": "assistant", "content": turn.text, "tool_calls": calls}
    return {"role": "tool" if isinstance(turn, ToolResult) else "user", "content": turn.text}
