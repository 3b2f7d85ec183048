"""For each provider: pydantic-ai's model for its API, and our settings in that provider's terms."""

from dataclasses import dataclass
from typing import Any, cast

from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from bidhall.agents.brains.models.client import Client
from bidhall.agents.brains.models.endpoint import Endpoint
from bidhall.agents.brains.models.spec import THINKING_TOKENS, Effort, ModelSpec

_SHARED_PROFILE: Any = {"thinking_tags": ("\0<think>", "\0</think>")}
"""Tags that no model writes. pydantic-ai would cut the real ones out of the middle of a tool's arguments."""
_SMALLEST_THINKING_BUDGET = 1024


@dataclass
class Connection:
    """A model, ready for one call. A client belongs to one event loop, so each call has its own."""

    model: Model
    client: Client
    api: str
    """`messages`, `responses`, `gemini` or `chat`."""

    def supports(self, feature: str) -> bool:
        """Whether pydantic-ai's profile of the model has this flag."""
        return bool(self.model.profile.get(feature))

    def takes(self, schema: dict[str, Any] | None) -> bool:
        """Whether the server can be asked to hold a reply to this schema."""
        return schema is not None and self.supports("supports_json_schema_output")

    @property
    def needs_object(self) -> bool:
        """Whether a reply's schema must be one object. The large providers refuse a choice at the top."""
        return self.api != "chat" or not self.client.is_local


def connect(spec: ModelSpec, endpoint: Endpoint, seconds: float, new_limit_name: bool) -> Connection:
    """This imports an SDK, which takes seconds, so the caller runs it in a thread. It sends nothing.

    The SDKs' own retries are off, because the loop retries, within the budget.
    """
    client = Client(endpoint, seconds)
    if spec.provider == "anthropic":
        return _anthropic(spec, endpoint, client)
    if spec.provider == "google":
        return _google(spec, endpoint, client)
    return _openai_compatible(spec, endpoint, client, new_limit_name)


def _anthropic(spec: ModelSpec, endpoint: Endpoint, client: Client) -> Connection:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    sdk = AsyncAnthropic(
        api_key=endpoint.key, base_url=endpoint.url, max_retries=0, timeout=client.timeout, http_client=client
    )
    _ = sdk.beta.messages  # An SDK imports most of itself only when a resource is first touched.
    return Connection(
        AnthropicModel(spec.model, provider=AnthropicProvider(anthropic_client=sdk)), client, "messages"
    )


def _google(spec: ModelSpec, endpoint: Endpoint, client: Client) -> Connection:
    from google.genai.types import HttpRetryOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider

    provider = GoogleProvider(
        api_key=endpoint.key,
        base_url=endpoint.url,
        http_client=client,
        retry_options=HttpRetryOptions(attempts=1),
    )
    return Connection(GoogleModel(spec.model, provider=provider), client, "gemini")


def _openai_compatible(
    spec: ModelSpec, endpoint: Endpoint, client: Client, new_limit_name: bool
) -> Connection:
    from openai import AsyncOpenAI
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers.ollama import OllamaProvider
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai.providers.openrouter import OpenRouterProvider

    class ChatModel(OpenAIChatModel):
        def _map_model_response(self, message: ModelResponse) -> Any:
            """Reasoning goes back exactly as it came, in whichever fields the server used for it."""
            mapped = super()._map_model_response(message)
            return mapped and {**mapped, **(message.metadata or {})}

    sdk = AsyncOpenAI(
        api_key=endpoint.key or "unused", base_url=endpoint.url, max_retries=0, http_client=client
    )
    kind = {"ollama": OllamaProvider, "openrouter": OpenRouterProvider}.get(spec.provider, OpenAIProvider)
    provider = kind(openai_client=sdk)
    # OpenAI's newer models take tools only on the Responses API, even behind a gateway.
    needs_responses = (provider.model_profile(spec.model) or {}).get(
        "openai_chat_function_tools_require_reasoning_off"
    )
    if spec.provider == "openai-responses" or (
        spec.provider == "openai" and (endpoint.hosted or needs_responses)
    ):
        _ = sdk.responses
        return Connection(OpenAIResponsesModel(spec.model, provider=provider), client, "responses")
    _ = sdk.chat.completions
    profile = _SHARED_PROFILE | {
        # No one name works everywhere: OpenAI's newer models reject the old, and Ollama ignores the new.
        "openai_chat_supports_max_completion_tokens": endpoint.hosted or new_limit_name,
        "openai_chat_send_back_thinking_parts": False,
        "supports_json_schema_output": True,
    }
    return Connection(ChatModel(spec.model, provider=provider, profile=profile), client, "chat")


def settings_for(spec: ModelSpec, connection: Connection, max_tokens: int, *, cache: bool) -> ModelSettings:
    given = spec.settings
    settings: dict[str, Any] = {"max_tokens": max_tokens}
    settings |= given.model_dump(include={"temperature", "top_p", "seed"}, exclude_none=True)
    if connection.api == "messages":
        settings["timeout"] = connection.client.timeout
        if cache:  # Writing to the cache costs extra, and pays only if there is a next step to read it.
            settings["anthropic_cache"] = True
    if connection.api == "responses":
        settings["openai_store"] = False
    if given.effort:
        settings |= _effort(given.effort, spec.provider, connection, max_tokens)
    return cast(ModelSettings, settings)


def _effort(effort: Effort, provider: str, connection: Connection, max_tokens: int) -> dict[str, Any]:
    if provider == "openrouter":
        return {"extra_body": {"reasoning": {"effort": effort}}}
    if connection.api == "chat" and not connection.supports("supports_thinking"):
        # pydantic-ai does not know the model, and would leave the setting out.
        return {"openai_reasoning_effort": effort}
    if effort == "none":
        return {"thinking": False}
    if connection.api != "messages" or connection.supports("anthropic_supports_adaptive_thinking"):
        return {"thinking": effort}
    # A thinking budget must stay under the reply's limit, which a run's budget may have lowered.
    budget = min(THINKING_TOKENS[effort], max_tokens * 7 // 8)
    enabled = {"anthropic_thinking": {"type": "enabled", "budget_tokens": budget}}
    return enabled if budget >= _SMALLEST_THINKING_BUDGET else {}
