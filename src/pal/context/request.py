"""The one function that derives a request from a conversation's events. The same events give the same bytes."""

from collections.abc import Callable, Sequence
from functools import cache

import msgspec

from pal.base.masking import Mask
from pal.base.messages import Message, Prompt, Reply, Request, ToolOutput
from pal.store.events import Event, ModelReplied, Prefix, Reminded, ToolFinished, UserMessage, latest


def build_request(events: Sequence[Event]) -> Request:
    prefix, asked = latest(events, Prefix), latest(events, UserMessage)
    assert prefix is not None, "a run records its prefix first"
    return Request(
        prefix.system,
        prefix.tools,
        _messages(events, prefix.model),
        prefix.dialect,
        prefix.window,
        rewrite_target=asked.rewrite_target if asked else None,
    )


def _messages(events: Sequence[Event], model: str) -> list[Message]:
    """Results are stored as they finish, and sent in the order of their calls."""
    reply = Reply()
    results: dict[str, ToolFinished] = {}
    messages: list[Message] = []
    for event in events:
        match event:
            case UserMessage():
                messages.append(Prompt(event.content))
            case ModelReplied():
                reply, results = event.reply if event.model == model else _without_private_parts(event.reply), {}
                if reply.text or reply.calls:  # Providers reject an empty message.
                    messages.append(reply)
            case ToolFinished():
                results[event.call_id] = event
                if len(results) == len(reply.calls):
                    messages += [ToolOutput(call, results[call.id].output) for call in reply.calls]
            case Reminded(text) if reply.calls:  # Some providers take no user message straight after a result.
                messages[-1] = msgspec.structs.replace(messages[-1], text=f"{messages[-1].text}\n{text}")
            case Reminded(text):
                messages.append(Prompt(text))
    return messages


def _without_private_parts(reply: Reply) -> Reply:
    """Thinking and signatures mean something only to the model that made them."""
    calls = [msgspec.structs.replace(call, extra={}) for call in reply.calls]
    return msgspec.structs.replace(reply, calls=calls, thinking="", extra={})


def holding(events: Sequence[Event], mask: Mask) -> Callable[[str], bool]:
    """A test of whether the request made from these events holds a text."""

    @cache
    def everything() -> str:
        request = build_request(events)
        calls = [call.arguments for m in request.messages if isinstance(m, Reply) for call in m.calls]
        return "\n".join([request.system, *(message.text for message in request.messages), *calls])

    return lambda text: text.rstrip("\n") in everything() or mask.hide(text).rstrip("\n") in everything()


def rules_given(events: Sequence[Event]) -> dict[str, str]:
    given: dict[str, str] = {}
    for event in events:
        if isinstance(event, Prefix | UserMessage | ToolFinished):
            given |= event.rules
    return given


def attached_documents(events: Sequence[Event]) -> dict[str, str]:
    """The blob of each large document in a conversation, by name."""
    return {name: stored for e in events if isinstance(e, UserMessage) for name, stored in e.documents.items()}
