"""A conversation's budget, and what is left of it."""

from msgspec import Struct
from msgspec.structs import replace

from pal.base.messages import Request, Usage
from pal.base.settings import Budget, Rates
from pal.base.text import dollars

LEAST_REPLY_TOKENS = 50
_LONGEST_REPLY = 128_000
LIMIT_THAT_MOST_TAKE = 16_384  # Servers refuse a limit above the model's own.


class Allowance(Struct, frozen=True):
    budget: Budget
    spent: Usage
    input_tokens: int  # Of the next request.
    input_cost: float
    rates: Rates | None

    @property
    def for_reply(self) -> int | None:
        """Output tokens."""
        left = [self.budget.tokens - _total(self.spent) - self.input_tokens] if self.budget.tokens else []
        if self.budget.cost and self.rates and self.rates.output:
            left.append(int((self.budget.cost - (self.spent.cost or 0) - self.input_cost) / self.rates.output * 1e6))
        return min(left, default=None)

    def limiting(self, request: Request, configured: int | None) -> Request:
        """So that no reply can pass the budget."""
        if (left := self.for_reply) is None or left >= _LONGEST_REPLY:
            return request
        return replace(request, max_output=min(left, request.max_output or configured or LIMIT_THAT_MOST_TAKE))

    @property
    def objection(self) -> str:
        tokens, cost, spent = self.budget.tokens, self.budget.cost, self.spent.cost or 0
        if tokens and _total(self.spent) + self.input_tokens + LEAST_REPLY_TOKENS > tokens:
            used = (
                f"{_total(self.spent):,} of its {tokens:,} tokens, and the next request has about {self.input_tokens:,}"
            )
            return (
                f"This conversation has used {used}. `pal ask --continue --max-tokens N` raises the budget; 0 lifts it."
            )
        if not cost:
            return ""
        if self.rates is None:
            return "The model's price is unknown, so no budget in dollars can be kept. Set prices.MODEL, or cap tokens."
        if spent + self.input_cost + LEAST_REPLY_TOKENS * self.rates.output / 1e6 > cost:
            used = (
                f"{dollars(spent)} of its {dollars(cost)}, and the next request costs about {dollars(self.input_cost)}"
            )
            return (
                f"This conversation has used {used}. `pal ask --continue --max-cost N` raises the budget; 0 lifts it."
            )
        return ""


def _total(usage: Usage) -> int:
    return usage.input_tokens + usage.output_tokens
