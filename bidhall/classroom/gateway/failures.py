"""What a student is told when the provider says no. Providers quote keys in their errors, whole or masked."""

import logging
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache

from pydantic_core import from_json

from bidhall.agents.brains.models.failures import message_in, retry_after
from bidhall.classroom.gateway.refusals import NotServed, Refusal
from bidhall.protocols.text import cut, printable

log = logging.getLogger("bidhall")

_NO_CREDIT = re.compile(r"insufficient_quota|credit balance|API usage limit", re.I)
_ABOUT_THE_KEY = re.compile(r"api.?key|your key|authoriz|authentic|bearer|credential", re.I)
_WORD = re.compile(r"[\w*•…+/=.-]+")
_KEY_LIKE = re.compile(r"\bsk-|[*•…]|\.\.|xxx|[A-Za-z]\d|\d[A-Za-z]|[a-z][A-Z]|[^\W_]{16}")


def refusal_for(sdk: str, path: str, status: int, headers: Mapping[str, str], body: str) -> Refusal:
    """Only a fault in the student's own request is quoted. All else concerns the instructor's account."""
    said, code = body[:2000], None
    with suppress(ValueError):
        said = message_in(from_json(body))[:2000]
    if "context_length_exceeded" in body:
        said, code = f"context_length_exceeded: {said}", "context_length_exceeded"
    if status == 402 or (status in (400, 403, 429) and _NO_CREDIT.search(body)):
        return _instructors_fault(f"the {sdk} account has no credit left")
    if status in (401, 403):
        return _instructors_fault(f"the provider refuses the hub's {sdk.upper()}_API_KEY")
    if status in (400, 413, 422):
        return NotServed(status, f"The provider refused the request: {_discreetly(said)}", code=code)
    if status == 404 and path.endswith("/count_tokens"):
        return NotServed(404, "This provider does not count tokens.")
    if status in (504, 524):  # A proxy gave up waiting, and the model may have gone on working.
        return Refusal(504, "The provider did not answer in time; try again.", retry_after=1)
    if status in (408, 409, 429) or status >= 500:
        wait = max(1, round(min(retry_after(headers) or 1, 60)))
        reason = f"The provider is busy or failing (status {status}); try again."
        return NotServed(429 if status == 429 else 503, reason, retry_after=wait)
    return _instructors_fault(f"the provider answers {status}, so --model or {sdk.upper()}_BASE_URL is wrong")


def _discreetly(said: str) -> str:
    """Words are hidden for their looks alone.

    If they were compared with pieces of the key, a student could have guesses echoed, and learn the key from
    which of them vanish.
    """
    if _ABOUT_THE_KEY.search(said):
        return "its reason speaks of a key, so it is not shown. Tell your instructor."
    hidden = _WORD.sub(lambda word: "[hidden]" if _KEY_LIKE.search(word[0]) else word[0], said)
    return printable(cut(" ".join(hidden.split()), 500))


def _instructors_fault(problem: str) -> Refusal:
    warn_once(problem)
    return NotServed(
        502, f"Tell your instructor that {problem}. Your token is fine, and nothing was charged."
    )


@cache
def warn_once(problem: str) -> None:
    """A whole class meets the same problem at once."""
    log.warning("The model gateway is failing: %s.", problem)
