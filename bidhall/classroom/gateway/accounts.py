"""What a call costs, and what a student has left. Money is counted in whole millionths of a dollar."""

from dataclasses import dataclass
from typing import Any

from bidhall.classroom.gateway.refusals import Refusal


@dataclass(frozen=True)
class Cost:
    input_tokens: int
    """Cached tokens included."""
    output_tokens: int
    microdollars: int | None
    """None if the price is unknown."""
    measured: bool = False
    """Whether the provider reported it. If not, it is the most that the call could have cost."""

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


@dataclass(frozen=True)
class Account:
    """The totals only ever grow. A reset forgives what has been spent, so that it leaves the quota."""

    calls: int
    unmeasured_calls: int
    unpriced_calls: int
    input_tokens: int
    output_tokens: int
    microdollars: int
    forgiven_tokens: int
    forgiven_microdollars: int
    quota_tokens: int
    quota_microdollars: int
    held_tokens: int
    held_microdollars: int

    @property
    def tokens_left(self) -> int:
        return max(0, self.quota_tokens + self.forgiven_tokens - self.input_tokens - self.output_tokens)

    @property
    def microdollars_left(self) -> int:
        return max(0, self.quota_microdollars + self.forgiven_microdollars - self.microdollars)

    def first_affordable(self, choices: list[Cost]) -> Cost:
        """Raises a refusal that says whether waiting will help."""
        for most in choices:
            tokens_over = self.tokens_left - most.tokens
            money_over = self.microdollars_left - (most.microdollars or 0)
            if tokens_over < 0 or money_over < 0:
                continue
            if tokens_over < self.held_tokens or (most.microdollars and money_over < self.held_microdollars):
                reason = "The rest of your quota is reserved for your other calls; wait for them to end."
                raise Refusal(429, reason, retry_after=2)
            return most
        if most.tokens > self.tokens_left:
            needed, left = f"{most.tokens:,} tokens", f"{self.tokens_left:,}"
        else:
            needed, left = f"${(most.microdollars or 0) / 1e6:.4f}", f"${self.microdollars_left / 1e6:.4f}"
        raise Refusal(
            429,
            f"Your quota does not cover this call: it could cost {needed}, and you have {left} left. "
            "Shorten the prompt, lower max_tokens, or ask your instructor for more.",
            code="insufficient_quota",
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "calls": self.calls,
            "input_tokens": self.input_tokens,
            "output_tokens": self.output_tokens,
            "dollars": None if self.unpriced_calls else self.microdollars / 1e6,
            "unmeasured_calls": self.unmeasured_calls,
            "tokens_left": max(0, self.tokens_left - self.held_tokens),
            "dollars_left": max(0, self.microdollars_left - self.held_microdollars) / 1e6,
        }
