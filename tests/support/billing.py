"""A scripted model that bills as providers do: by the start that a request shares with a recent one."""

import hashlib
import json
import time
from dataclasses import dataclass, replace

from support.model_server import ModelServer, Raw, refusal

# Dollars for a million tokens.
PRICES = {"input": 2.0, "output": 10.0, "cache_read": 0.2, "cache_write": 2.5}


def by_bytes(text):
    return (len(text.encode()) + 3) // 4


def parts_of(body):
    """A chat completions request, as the pieces that a cache can keep: tools and system text, then each message."""

    def text_of(message):
        calls = [each["function"]["name"] + each["function"]["arguments"] for each in message.get("tool_calls", [])]
        return " ".join([message["role"], message["content"] or "", *calls])

    system, *rest = map(text_of, body["messages"])
    return [json.dumps(body.get("tools", [])) + system, *rest]


@dataclass
class Charge:
    tokens: int
    read: int
    written: int


class Bill:
    """`lifetime` is in seconds, and renewed by use. With None there is no cache."""

    def __init__(self, lifetime=300, count=by_bytes, prices=PRICES, smallest=1024):
        self.lifetime, self.prices, self.smallest, self.charges = lifetime, prices, smallest, []
        self._count, self._sizes, self._kept = count, {}, {}

    def size(self, parts):
        for part in parts:
            if part not in self._sizes:
                self._sizes[part] = self._count(part) + 3
        return sum(map(self._sizes.get, parts))

    def charge(self, parts, now):
        tokens, read, running = 0, 0, hashlib.sha256()
        for part in parts:
            tokens += self.size([part])
            running.update(hashlib.sha256(part.encode()).digest())
            if self.lifetime is not None and tokens >= self.smallest:
                read = tokens if self._kept.get(running.digest(), -1) >= now else read
                self._kept[running.digest()] = now + self.lifetime
        is_cached = self.lifetime is not None and tokens >= self.smallest
        self.charges.append(Charge(tokens, read, (tokens - read) * is_cached))
        return self.charges[-1]

    def forget(self):
        self._kept.clear()

    @property
    def tokens(self):
        return sum(each.tokens for each in self.charges)

    @property
    def costs(self):
        """Of the input of each request."""
        plain, read, write = (self.prices[name] for name in ("input", "cache_read", "cache_write"))
        return [
            ((c.tokens - c.read - c.written) * plain + c.read * read + c.written * write) / 1e6 for c in self.charges
        ]


class BillingServer(ModelServer):
    """Over chat completions. With a `window`, it refuses what is longer, as OpenAI does."""

    def __init__(self, bill=None, window=None):
        super().__init__()
        self.bill, self.window, self.refused = bill or Bill(), window, 0

    def next_step(self, request):
        parts = parts_of(request.body)
        if self.window and (size := self.bill.size(parts)) > self.window:
            self.refused += 1
            limit = f"This model's maximum context length is {self.window} tokens."
            return refusal(400, f"{limit} However, your messages resulted in {size} tokens.")
        if isinstance(step := super().next_step(request), Raw):
            return step
        charge = self.bill.charge(parts, time.time())
        output = self.bill.size([step.text + "".join(arguments for _, arguments in step.calls)])
        usage = {"prompt_tokens": charge.tokens, "completion_tokens": output}
        cached = {"cached_tokens": charge.read, "cache_write_tokens": charge.written}
        return replace(step, usage=usage | {"prompt_tokens_details": cached})


def resending(bill, prefix, turns, last=None):
    """Bill a plain chat, or one that keeps only its `last` earlier turns. A turn is its time, message and answer."""
    for number, (at, message, _) in enumerate(turns):
        if at is None:  # The cache was lost with no time passing.
            bill.forget()
        earlier = turns[0 if last is None else max(number - last, 0) : number]
        history = [part for _, said, answer in earlier for part in (f"user {said}", f"assistant {answer}")]
        now = next(each for each, _, _ in turns[number::-1] if each is not None)
        bill.charge([prefix, *history, f"user {message}"], now)
    return bill
