"""Any other provider, through LiteLLM's SDK. Its proxy server is never used."""

import asyncio
import contextlib
import importlib
import os
from functools import cache
from typing import Any

import msgspec

from pal.base.errors import PalError
from pal.base.messages import Reply, Request, Usage
from pal.base.signals import Notify
from pal.models.chat_stream import Assembly, Chunk
from pal.models.http import Http
from pal.models.openai_chat import body
from pal.models.wire import Traits

_CACHE_POINTS = [{"location": "message", "role": "system"}, {"location": "message", "index": -1}]


async def list_models(http: Http) -> list[str]:
    return []


async def describe(http: Http, model: str) -> Traits:
    return Traits()


async def complete(http: Http, model: str, request: Request, notify: Notify) -> tuple[Reply, Usage | None]:
    litellm, reply, stream = await asyncio.to_thread(_library), Assembly(notify), None
    arguments = msgspec.to_builtins(body("litellm", model, request))
    if "claude" in model:
        arguments["cache_control_injection_points"] = _CACHE_POINTS
    try:
        stream = await litellm.acompletion(**arguments, timeout=http.timeout, max_retries=0, drop_params=True)
        async for chunk in stream:
            reply.add(http.parse(chunk.model_dump_json(warnings=False).encode(), Chunk))
    except PalError:
        raise
    except Exception as error:
        raise _failure(http, model, error) from None  # Its traceback may quote a key.
    finally:
        with contextlib.suppress(Exception):
            if stream is not None:
                await stream.aclose()
    return reply.result(), reply.usage


@cache
def _library() -> Any:
    # Left alone it loads the project's .env into the environment, and downloads its tables anew.
    os.environ |= {"LITELLM_MODE": "PRODUCTION", "LITELLM_LOG": "CRITICAL"}
    os.environ |= {f"LITELLM_LOCAL_{table}": "True" for table in ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS")}
    litellm: Any = importlib.import_module("litellm")
    litellm.telemetry, litellm.suppress_debug_info = False, True
    return litellm


def _failure(http: Http, model: str, error: Exception) -> PalError:
    from pal.base.masking import Mask

    headers = getattr(error, "litellm_response_headers", None) or {}
    said = Mask().hide(str(getattr(error, "message", error))).encode(errors="replace")
    return http.failures.refusal(getattr(error, "status_code", 400), said, headers.get("retry-after"), model)
