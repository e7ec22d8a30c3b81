"""Count the tokens of Pal's first request for a question, and say whether it holds a definition whole.

    python benchmarks/first_request.py PROJECT QUESTION PATH:DEFINITION

Run it with the Python of Pal's test environment, after `pip install tiktoken`. tiktoken downloads its vocabulary;
where it cannot, point TIKTOKEN_CACHE_DIR at a copy.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

import tiktoken

from pal.base.text import split_lines
from pal.index.symbols import definitions

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from support.driver import Driver
from support.model_server import ModelServer, Received


def first_request(project: Path, question: str) -> Received:
    with tempfile.TemporaryDirectory() as scratch, ModelServer() as server:
        pal = Driver(Path(scratch))
        pal.allow(server.port)
        pal("ask", "--model", "custom:mock", question, cwd=project, PAL_CUSTOM_BASE_URL=f"{server.url}/v1")
        return server.requests[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("project", type=Path)
    parser.add_argument("question")
    parser.add_argument("definition", help="such as django/db/models/query.py:QuerySet.bulk_create")
    args = parser.parse_args()

    path, _, name = args.definition.partition(":")
    text = (args.project / path).read_text(encoding="utf-8")
    wanted = next(found for found in definitions(path, text) if found.name == name)
    request = first_request(args.project, args.question)
    encoding = tiktoken.get_encoding("o200k_base")

    def count(text: str) -> int:
        return len(encoding.encode(text, disallowed_special=()))

    prefix = count(json.dumps(request.body["tools"])) + count(request.system)
    figures = {
        "holds_definition": "".join(split_lines(text)[wanted.start - 1 : wanted.end]) in request.last,
        "tools_and_system": prefix,
        "with_message": prefix + count(request.last),
        "http_body": count(request.raw.decode()),
    }
    print(json.dumps(figures))


if __name__ == "__main__":
    main()
