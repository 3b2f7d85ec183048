"""The brain that asks a language model, at any provider. A call is one attempt: the loop does the retrying."""

import re
import socket
import threading
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import anyio
import anyio.to_thread

from bidhall.agents.brains import tokens
from bidhall.agents.brains.brain import BrainError, Prompt, Reply
from bidhall.agents.brains.model_spec import THINKING_TOKENS, Effort, ModelSpec
from bidhall.agents.brains.models import json_steps, native_calls
from bidhall.agents.brains.models.endpoint import CONNECT_SECONDS, Endpoint
from bidhall.agents.brains.models.failures import BadRequest, ContextFull, cannot_reach, no_client, no_reply
from bidhall.agents.brains.models.transcripts import Native, digests, sendable, with_marks
from bidhall.agents.brains.models.written import without_thinking
from bidhall.agents.brains.prices import listed_context
from bidhall.protocols.text import as_text

if TYPE_CHECKING:
    from bidhall.agents.brains.models.ollama import Ollama
    from bidhall.agents.brains.models.providers import Connection

ANSWER_SECONDS = 300.0
LOCAL_ANSWER_SECONDS = 1800.0
"""A laptop reads a long prompt slowly, and serves one agent at a time."""
SMALL_MODEL = 4_500_000_000
"""Up to this many parameters, a model on Ollama takes JSON steps by default. See docs/guides/agents/brains.md."""
_SHORTEST_REPLY = 32

_importing = threading.Lock()  # Two threads that import one package can each see it partly initialised.


@dataclass
class Abilities:
    """What is known of a model and its server. A server's answers may correct it."""

    context: int | None
    calls: str = "native"
    thinks: bool = False
    """Whether it thinks when no effort is given."""
    takes_schema: bool = True
    new_limit_name: bool = False
    ollama: "Ollama | None" = None
    """The server, if it is an Ollama that would cut a long prompt."""


class ModelBrain:
    """A brain made from a spec such as `ollama:granite3.3:2b`. It reads its address and key at once."""

    def __init__(self, spec: str) -> None:
        self.name = spec
        self.spec = ModelSpec.parse(spec)
        self.endpoint = Endpoint(self.spec.provider.partition("-")[0])
        self.endpoint.require_key(spec)
        local = self.endpoint.is_local or self.endpoint.is_ollama
        self._seconds = self.spec.settings.timeout or (LOCAL_ANSWER_SECONDS if local else ANSWER_SECONDS)
        self.free = (
            self.spec.provider == "ollama" and self.endpoint.is_local and "cloud" not in self.spec.model
        )
        self._abilities: Abilities | None = None
        self._hides_ollama = False

    def require_server(self) -> None:
        """Raise BrainError if no server takes a connection. Nothing is sent, and a proxy's server is not tried."""
        if self.endpoint.through_proxy:
            return
        try:
            socket.create_connection((self.endpoint.host, self.endpoint.port), CONNECT_SECONDS).close()
        except (OSError, UnicodeError) as error:  # The second is for a host name with an empty part.
            raise BrainError(cannot_reach(self.endpoint, str(error))) from None

    async def abilities(self) -> Abilities:
        """What the model can do. The first call imports an SDK, and has Ollama load the model."""
        if self._abilities is None:
            spec, connection = self.spec, await self._connect(new_limit_name=False)
            await connection.client.aclose()
            thinks = connection.supports("thinking_enabled_by_default") or connection.supports(
                "thinking_always_enabled"
            )
            found = Abilities(spec.settings.context or listed_context(self.name), thinks=thinks)
            if self.endpoint.is_ollama:
                await self._learn_from_ollama(found)
            found.calls = spec.settings.calls or found.calls
            self._abilities = self._abilities or found
        return self._abilities

    async def thinking_tokens(self) -> int:
        """The room to add to a reply's limit, because thinking counts against that limit."""
        abilities = await self.abilities()
        default: Effort = "medium" if abilities.thinks else "none"
        effort = self.spec.settings.effort or default
        # Some models cannot stop thinking, whatever they are asked.
        room = THINKING_TOKENS["low" if effort == "none" and default != "none" else effort]
        return room + (json_steps.THOUGHT_TOKENS if abilities.calls == "json" else 0)

    async def think(self, prompt: Prompt) -> Reply:
        abilities = await self.abilities()
        in_json = abilities.calls == "json" and bool(prompt.tools)
        shown = (json_steps.as_json_steps if in_json else native_calls.for_provider)(with_marks(prompt))
        sent = sendable(shown, self.name)
        try:
            reply = await self._ask(sent, abilities, _likely_tokens(prompt, sent))
        except ContextFull:
            return Reply(ending="context_full", input_tokens=0, output_tokens=0)
        answer = without_thinking(reply.text)
        thought = answer != reply.text or Native.model_validate(reply.native).has_thinking
        reply = reply.model_copy(update={"text": answer})
        if thought and not abilities.thinks:
            abilities.thinks = True
            if reply.ending == "cut":  # It had no room for thinking, and the next attempt will.
                return reply.model_copy(update={"ending": "discarded", "text": "", "calls": ()})
        return (json_steps.read_step if in_json else native_calls.read_calls)(reply, prompt)

    async def _ask(self, prompt: Prompt, abilities: Abilities, size: tuple[int, int]) -> Reply:
        """Send the prompt. A request that is refused costs nothing, so one that can be corrected is sent again."""
        while True:
            limit = await self._reply_limit(prompt, abilities, *size)
            before = replace(abilities)
            try:
                reply = await self._request(replace(prompt, max_tokens=limit), abilities)
            except BadRequest as refusal:
                _learn_from_refusal(abilities, refusal, prompt)
                if abilities == before:
                    raise
                continue
            if abilities.ollama and not before.ollama:  # Only the reply showed that the server is Ollama.
                try:
                    await self._reply_limit(prompt, abilities, *size)
                except ContextFull:  # It answered a prompt that it had cut.
                    return reply.model_copy(update={"ending": "context_full", "text": "", "calls": ()})
            out_of_context = reply.ending == "cut" and limit < prompt.max_tokens
            return reply.model_copy(update={"ending": "context_full"}) if out_of_context else reply

    async def _reply_limit(self, prompt: Prompt, abilities: Abilities, likely: int, most: int) -> int:
        """The longest reply that fits in the context after this prompt. Raises ContextFull if none does."""
        if abilities.context is None:
            return prompt.max_tokens
        used = likely  # Other servers refuse what does not fit, so an estimate will do.
        if abilities.ollama:
            # A count is one more request, so a reply that needs no room for thinking may do with less.
            enough = prompt.max_tokens if abilities.thinks else min(prompt.max_tokens, abilities.context // 4)
            surely_fits = most + enough <= abilities.context
            used = most if surely_fits else await abilities.ollama.count(self.spec.model, prompt) or most
        if abilities.context - used < min(prompt.max_tokens, _SHORTEST_REPLY):
            raise ContextFull("the prompt is too long", "")
        return min(prompt.max_tokens, abilities.context - used)

    async def _request(self, prompt: Prompt, abilities: Abilities) -> Reply:
        connection = await self._connect(abilities.new_limit_name)
        from bidhall.agents.brains.models import messages, providers

        client = connection.client
        try:
            providers.check_request(self.spec, self.endpoint, connection, prompt)
            if not (abilities.takes_schema and connection.takes(prompt.output)):
                prompt = replace(prompt, output=None)
            settings = providers.settings_for(
                self.spec, connection, prompt.max_tokens, cache=bool(prompt.tools)
            )
            reply = await messages.request(connection, self.name, prompt, settings)
        except BrainError as error:
            raise error from None
        except Exception as error:  # An SDK's errors may quote the key, so none is kept as a cause.
            if client.failure or client.text:
                raise client.failure or no_reply(self.endpoint, client.text, may_be_charged=True) from None
            reason = self.endpoint.quote(str(error))
            raise BadRequest(f"{self.name} cannot be asked this: {reason}", reason) from None
        finally:
            with anyio.move_on_after(CONNECT_SECONDS, shield=True):
                await client.aclose()
        if client.from_ollama and not (self.endpoint.is_ollama or self._hides_ollama):
            try:
                await self._learn_from_ollama(abilities)
                self.endpoint.is_ollama = True
            except BrainError as error:  # A gateway passes on Ollama's replies, but not Ollama's own API.
                self._hides_ollama = not error.transient
        return reply

    async def _connect(self, new_limit_name: bool) -> "Connection":
        def connect() -> "Connection":
            with _importing:
                from bidhall.agents.brains.models import messages, providers  # noqa: F401

                return providers.connect(self.spec, self.endpoint, self._seconds, new_limit_name)

        try:
            return await anyio.to_thread.run_sync(connect, abandon_on_cancel=True)
        except Exception as error:  # Each SDK has errors of its own for what it finds in the environment.
            raise no_client(self.endpoint, error) from None

    async def _learn_from_ollama(self, abilities: Abilities) -> None:
        from bidhall.agents.brains.models.ollama import Ollama

        ollama = Ollama(self.endpoint, self._seconds)
        facts = await ollama.facts(self.spec.model)
        abilities.thinks = "thinking" in facts.capabilities
        if facts.context:
            abilities.context = min(facts.context, self.spec.settings.context or facts.context)
            abilities.ollama = ollama
        is_small = facts.parameters is not None and facts.parameters <= SMALL_MODEL
        if self.spec.provider == "ollama" and (is_small or "tools" not in facts.capabilities):
            abilities.calls = "json"


def _likely_tokens(prompt: Prompt, sent: Prompt) -> tuple[int, int]:
    """A high estimate of the prompt's tokens, and a bound.

    The last reply's counts cover all that came before it, if it had the same instructions and tools.
    """
    counted = [turn for turn in prompt.transcript if isinstance(turn, Reply) and turn.input_tokens]
    native = counted[-1].native if counted else None
    if isinstance(native, dict) and native.get("opening") == next(digests(sent)):
        known = (counted[-1].input_tokens or 0) + (counted[-1].output_tokens or 0)
        likely, most = tokens.input_tokens(prompt)
        return likely + (likely - known) // 4, most
    likely, most = tokens.input_tokens(sent)
    thinking = [turn.native.fields for turn in sent.transcript if isinstance(turn, Reply) and turn.native]
    return likely + likely // 4, most + len(as_text(thinking).encode())


def _learn_from_refusal(abilities: Abilities, refusal: BadRequest, prompt: Prompt) -> None:
    if isinstance(refusal, ContextFull):
        if stated := re.search(r"maximum context length is (\d{1,9})", refusal.reason):
            abilities.context = min(int(stated[1]), abilities.context or int(stated[1]))
    elif "max_completion_tokens" in refusal.reason and not abilities.new_limit_name:
        abilities.new_limit_name = True  # This address leads to OpenAI.
    elif prompt.output is not None and re.search(
        "response_format|output_config|schema|grammar", refusal.reason, re.I
    ):
        abilities.takes_schema = False  # The instructions still describe the answer, and it is still checked.
