"""A scripted model on loopback. It speaks OpenAI's chat completions and Ollama's API, and keeps what it was sent."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def call(name, /, **arguments):
    return (name, json.dumps(arguments))


@dataclass
class Turn:
    """A reply. With `hold`, the stream waits on that event after its first piece of text."""

    text: str = ""
    calls: tuple = ()
    hold: threading.Event | None = None


@dataclass
class Raw:
    """A response given byte for byte."""

    body: str | bytes
    status: int = 200
    headers: dict = field(default_factory=dict)


def events(*chunks, done=True):
    lines = [json.dumps(chunk, ensure_ascii=False) for chunk in chunks] + ["[DONE]"] * done
    return Raw("".join(f"data: {line}\n\n" for line in lines), headers={"Content-Type": "text/event-stream"})


def delta(finish=None, **fields):
    return {"choices": [{"index": 0, "delta": fields, "finish_reason": finish}]}


@dataclass
class Received:
    path: str
    headers: dict
    raw: bytes

    @property
    def body(self):
        return json.loads(self.raw)

    @property
    def messages(self):
        return self.body["messages"]

    @property
    def system(self):
        return self.messages[0]["content"]

    @property
    def last(self):
        return self.messages[-1]["content"]

    @property
    def text(self):
        return "\n".join(message["content"] or "" for message in self.messages)

    @property
    def tool_results(self):
        return [message["content"] for message in self.messages if message["role"] == "tool"]


def pieces(text, size=7):
    return [text[at : at + size] for at in range(0, len(text), size)]


class ModelServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        self.url = f"http://127.0.0.1:{self.port}"
        self.script = []
        self.requests = []
        self.models = ["mock"]
        self.shown = {
            "capabilities": ["completion", "tools"],
            "details": {"parameter_size": "7.6B"},
            "model_info": {"general.architecture": "qwen2", "qwen2.context_length": 32768},
        }
        self._holds = []

    def will(self, *steps):
        """Each step is a text, a call, a list of calls, a Turn, a Raw, or a function from the request to one of them.

        After them it says "ok".
        """
        self.script += steps

    def next_step(self, request):
        step = self.script.pop(0) if self.script else "ok"
        step = step(request) if callable(step) else step
        if isinstance(step, tuple | list):
            return Turn(calls=(step,) if isinstance(step, tuple) else tuple(step))
        return Turn(step) if isinstance(step, str) else step

    def will_stall(self, text="Half of an answer"):
        self._holds.append(hold := threading.Event())
        self.script.append(Turn(text, hold=hold))
        return hold

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        for hold in self._holds:
            hold.set()
        self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        if self.path == "/v1/models":
            self.send(Raw(json.dumps({"object": "list", "data": [{"id": name} for name in self.server.models]})))
        elif self.path == "/api/tags":
            self.send(Raw(json.dumps({"models": [{"name": name, "size": 1} for name in self.server.models]})))
        else:
            self.send(Raw("404 page not found", 404))

    def do_POST(self):
        server = self.server
        request = Received(self.path, dict(self.headers), self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/api/show":
            name = request.body["model"]
            missing = Raw(json.dumps({"error": f"model '{name}' not found"}), 404)
            self.send(Raw(json.dumps(server.shown)) if name in server.models else missing)
            return
        if self.path not in ("/v1/chat/completions", "/api/chat"):
            self.send(Raw("404 page not found", 404))
            return
        server.requests.append(request)
        step = server.next_step(request)
        with contextlib.suppress(ConnectionError):
            if isinstance(step, Raw):
                self.send(step)
            elif self.path == "/api/chat":
                self.stream("application/x-ndjson", ollama_chunks(step), step)
            else:
                self.stream("text/event-stream", openai_chunks(step, len(server.requests)), step)

    def send(self, raw):
        self.send_response(raw.status)
        for name, value in raw.headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(raw.body.encode() if isinstance(raw.body, str) else raw.body)

    def stream(self, content_type, chunks, turn):
        self.send(Raw("", headers={"Content-Type": content_type}))
        for chunk in chunks:
            self.wfile.write(chunk.encode())
            if turn.hold:
                turn.hold.wait()


def openai_chunks(turn, number):
    deltas = [delta(role="assistant", content=piece) for piece in pieces(turn.text)]
    for index, (name, arguments) in enumerate(turn.calls):
        opening = {"id": f"call_{number}_{index}", "type": "function", "function": {"name": name, "arguments": ""}}
        rest = [{"function": {"arguments": piece}} for piece in pieces(arguments, 23)]
        deltas += [delta(tool_calls=[{"index": index, **part}]) for part in (opening, *rest)]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    deltas += [
        delta("tool_calls" if turn.calls else "stop"),
        {"choices": [], "usage": {**usage, "prompt_tokens_details": {"cached_tokens": 64}}},
    ]
    envelope = {"id": f"chatcmpl-{number}", "object": "chat.completion.chunk", "created": 1, "model": "mock"}
    return [f"data: {json.dumps(envelope | chunk)}\n\n" for chunk in deltas] + ["data: [DONE]\n\n"]


def ollama_chunks(turn):
    messages = [{"content": piece} for piece in pieces(turn.text)]
    if turn.calls:
        calls = [{"function": {"name": name, "arguments": json.loads(arguments)}} for name, arguments in turn.calls]
        messages.append({"content": "", "tool_calls": calls})
    chunks = [{"message": {"role": "assistant", **message}, "done": False} for message in messages]
    counts = {"done_reason": "stop", "prompt_eval_count": 100, "eval_count": 10}
    chunks.append({"message": {"role": "assistant", "content": ""}, "done": True, **counts})
    return [json.dumps({"model": "mock", **chunk}) + "\n" for chunk in chunks]
