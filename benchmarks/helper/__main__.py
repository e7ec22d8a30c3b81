"""Measure each of the helper's jobs with a real Ollama model.

    python benchmarks/helper PORT MODEL

Run it with the Python of Pal's test environment. The helper is given all the time it needs, and its times are shown.
"""

import asyncio
import os
import re
import statistics
import sys
import tempfile
from pathlib import Path

from cases import ANSWERS, EASY, HARD, WORDY

from pal.base.config import layered
from pal.base.text import estimate_tokens
from pal.engine.helper import Helper
from pal.engine.project import Project
from pal.store.events import HelperRan


async def routing(helper: Helper) -> str:
    answers = {message: await helper.answer(message) for message in (*EASY, *HARD)}
    given = {message: answers[message].lower() for message in EASY if answers[message]}
    right = sum(any(re.search(rf"\b{word}", answer) for word in EASY[message]) for message, answer in given.items())
    hard = sum(answers[message] is not None for message in HARD)
    return f"of {len(EASY)} easy, {right} right and {len(given) - right} wrong; of {len(HARD)} hard, {hard} answered"


async def trimming(helper: Helper) -> str:
    trimmed = {message: text for message in WORDY if (text := await helper.trim(message))}
    saved = sum(estimate_tokens(message) - estimate_tokens(text) for message, text in trimmed.items())
    spoiled = sum(
        not set(WORDY[message].split()) <= set(re.findall(r"\w+", text.lower())) for message, text in trimmed.items()
    )
    return f"{len(trimmed)} of {len(WORDY)} trimmed, {saved} tokens saved in all, {spoiled} lost a needed word"


async def checking(helper: Helper) -> str:
    alarms, caught = 0, 0
    for question, good, bad in ANSWERS:
        alarms += await helper.doubts(question, good)
        caught += await helper.doubts(question, bad)
    return f"doubted {caught} of {len(ANSWERS)} bad answers, and {alarms} of {len(ANSWERS)} good ones"


async def main(port: str, model: str, folder: Path) -> None:
    given = {"endpoints.ollama": f"http://127.0.0.1:{port}", "helper.model": model, "helper.seconds": 300}
    calls: list[HelperRan] = []
    with Project(folder, layered((key, value, "") for key, value in given.items()).settings, print) as project:
        helper = Helper(project, calls.append)
        await helper.answer("Hello")  # Loads the model.
        for job in (routing, trimming, checking):
            calls.clear()
            result = await job(helper)
            tokens = sum(call.usage.input_tokens + call.usage.output_tokens for call in calls)
            seconds = statistics.median(call.seconds for call in calls)
            print(
                f"{job.__name__}: {result}. {len(calls)} calls, median {seconds:.1f} s, {tokens:,} tokens", flush=True
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PAL_HOME"] = f"{scratch}/home"
        asyncio.run(main(sys.argv[1], sys.argv[2], Path(scratch)))
