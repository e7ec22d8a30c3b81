"""A run's events as they happen: over server-sent events, and in a chat over a WebSocket."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable
from typing import Any, Literal

import msgspec
from msgspec import Struct
from starlette.concurrency import run_in_threadpool
from starlette.responses import StreamingResponse
from starlette.websockets import WebSocket, WebSocketDisconnect

from pal.base.errors import ConflictError, PalError, UsageError
from pal.base.json_text import parse_json
from pal.runtime import steering
from pal.runtime.agents import Agents
from pal.runtime.following import POLL_SECONDS, Follower
from pal.runtime.listings import event_fields
from pal.runtime.nodes import converted
from pal.runtime.orders import Order, start
from pal.server.answers import refusal
from pal.server.guard import KEY_PROTOCOL
from pal.server.routing import Call, Placed, Service, require
from pal.store.runs import StoredRun
from pal.store.store import Store

_PAUSED_POLL_SECONDS, _RECHECK_SECONDS = 0.25, 5


class EventStream(StreamingResponse):
    media_type = "text/event-stream"

    def __init__(self, call: Call, run: StoredRun, after: int) -> None:
        is_over = run.has_ended and after >= call.store.threads.last_seq(run.id)
        lines = _as_lines(_events(call.service, Follower(run.id, after), call.request.scope["key_now"]))
        # 204 is how a browser is told not to connect again.
        super().__init__(iter(()) if is_over else lines, 204 if is_over else 200, {"x-accel-buffering": "no"})


class _Said(Struct, frozen=True, forbid_unknown_fields=True):
    type: Literal["message", "approve", "deny", "cancel", "end"] = "message"
    text: str = ""
    approval: str | None = None


class Chat:
    """One run that a person holds from the start. With a workflow, each message is the input of a run of its own."""

    def __init__(self, service: Service, socket: WebSocket) -> None:
        self._service, self._socket, self._name = service, socket, socket.path_params["name"]
        self._run: StoredRun | None = None
        self._following: asyncio.Task[None] | None = None

    async def serve(self) -> None:
        socket = self._socket
        try:
            require(socket.scope["key"], ("runs:execute", "runs:read"))
            after = await self._with_store(self._open)
        except PalError as error:
            return await socket.send_denial_response(refusal(error))
        await socket.accept(
            next((each for each in socket.scope["subprotocols"] if each.startswith(KEY_PROTOCOL)), None)
        )
        try:
            await self._follow(after)
            while (message := await socket.receive())["type"] == "websocket.receive":
                await self._hear(message.get("text") or (message.get("bytes") or b"").decode(errors="replace"))
        except WebSocketDisconnect:
            pass
        finally:
            if self._following:
                self._following.cancel()
        return None

    async def _hear(self, text: str) -> None:
        before = self._run
        try:
            await run_in_threadpool(self._socket.scope["key_now"])
            said = converted(parse_json(text, "The message"), _Said) if text.lstrip()[:1] == "{" else _Said(text=text)
            await self._with_store(lambda store: self._act(store, said))
            self._service.poke()
        except PalError as error:
            await self._socket.send_json({"type": "error", "error": str(error)})
        if self._run is not before:
            await self._follow(0)

    def _open(self, store: Store) -> int:
        """Where to follow from, in a chat that is taken up again."""
        Agents(store).get(self._name)
        query = self._socket.query_params
        if "run" in query:
            self._run = steering.find(store, query["run"])
            if self._run.agent != self._name:
                raise UsageError(f"That run is one of {self._run.agent}.")
        return int(after) if (after := query.get("after", "")).isdecimal() and len(after) < 16 else 0

    def _act(self, store: Store, said: _Said) -> None:
        run = self._run and store.runs.get(self._run.id)
        if said.type == "message":
            return self._say(store, run if run and not run.has_ended else None, said.text)
        if run is None:
            raise ConflictError("Nothing has been said yet.")
        if said.type in ("approve", "deny"):
            return steering.answer(store, run, approved=said.type == "approve", note=said.text, approval=said.approval)
        return steering.cancel(store, run) if said.type == "cancel" else steering.hand_back(store, run)

    def _say(self, store: Store, run: StoredRun | None, text: str) -> None:
        if not text.strip():
            raise UsageError("The message is empty.")
        if run is None:
            agent, origin = Agents(store).shared(self._name), f"key {self._socket.scope['key'].id}"
            asked = {
                name: value for name, value in self._socket.query_params.items() if name in ("dir", "autonomy", "model")
            }
            terms = self._service.terms(converted(asked | {"agentName": self._name}, Placed))
            run = self._run = start(
                store, Order(agent, {"message": text}, terms, is_chat=agent.workflow is None), origin
            )[0]
            if agent.workflow is not None:
                return
        steering.say(store, run, text)

    async def _follow(self, after: int) -> None:
        async def passing_on(run: str) -> None:
            with contextlib.suppress(WebSocketDisconnect, RuntimeError):  # It has closed.
                try:
                    async for fields in _events(self._service, Follower(run, after), self._socket.scope["key_now"]):
                        if fields:
                            await self._socket.send_text(msgspec.json.encode(fields).decode())
                except PalError as error:
                    await self._socket.close(1008, str(error)[:100])

        if self._run:
            if self._following:
                await asyncio.wait([self._following], timeout=1)  # For the last events of the run before.
                self._following.cancel()
            await self._socket.send_json({"type": "run", "id": self._run.id})
            self._following = asyncio.create_task(passing_on(self._run.id))

    async def _with_store(self, action: Callable[[Store], Any]) -> Any:
        return await run_in_threadpool(_using, self._service, action)


def _using(service: Service, action: Callable[[Store], Any]) -> Any:
    with service.stores.one() as store:
        return action(store)


async def _events(service: Service, follower: Follower, key_now: Callable[[], object]) -> AsyncIterator[dict[str, Any]]:
    """Now and then an empty one, to keep the connection open."""
    checked_at = time.monotonic()
    while True:
        for happened in await run_in_threadpool(_using, service, follower.news):
            yield event_fields(happened)
        if follower.is_gone or (follower.standing and follower.standing.has_ended):
            return
        if time.monotonic() > checked_at + _RECHECK_SECONDS:
            await run_in_threadpool(key_now)
            checked_at = time.monotonic()
            yield {}
        await asyncio.sleep(_PAUSED_POLL_SECONDS if follower.standing and follower.standing.pause else POLL_SECONDS)


async def _as_lines(events: AsyncIterator[dict[str, Any]]) -> AsyncIterator[bytes]:
    with contextlib.suppress(PalError):  # The client comes back with its last id, and is told why then.
        async for fields in events:
            place = f"id: {fields['seq']}\n" if "seq" in fields else ""
            yield (
                f"{place}event: {fields['type']}\ndata: ".encode() + msgspec.json.encode(fields) + b"\n\n"
                if fields
                else b":\n\n"
            )
