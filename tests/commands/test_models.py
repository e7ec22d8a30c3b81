"""Which model does what, where keys come from, fallbacks, modes and `pal models`."""

import re
from pathlib import Path

import pytest

from pal.models.extras import LITELLM_VERSION
from support.driver import FIX, posix_only
from support.model_server import call, events, refusal
from support.streams import delta

KEY = "dummy-" + "key-4711"


def asked(server):
    return [request.body["model"] for request in server.requests]


class TestRoles:
    @pytest.fixture(autouse=True)
    def main(self, pal, hosted):
        pal("models", "use", "groq:main")

    def test_each_agent_remembers_its_model_also_within_a_conversation(self, pal, hosted):
        pal("models", "use", "openai:builder", "--for", "build")

        for flags in (["-m", "groq:named"], ["-c", "--plan"], ["-c", "--build"], ["-c"]):
            pal("ask", *flags, "hi")

        assert asked(hosted) == ["named", "named", "builder", "main"]
        assert pal("models", "current", "--json").json["agents"]["build"] == "openai:builder"
        pal("models", "use", "default", "--for", "build")
        assert pal("models", "current", "--json").json["agents"]["build"] == "groq:main"

    def test_a_new_choice_takes_over_in_mid_conversation(self, pal, hosted):
        pal("ask", "first words")
        pal("models", "use", "anthropic:second")

        for flags in ([], ["-m", "groq:third"], ["-m", "default"]):
            pal("ask", "--continue", *flags, "more")

        assert asked(hosted) == ["main", "second", "third", "second"]
        assert all(b"first words" in request.raw for request in hosted.requests)

    def test_a_capability_is_its_bound_model_or_else_the_main_one(self, pal, hosted):
        pal("models", "use", "groq:quick", "--for", "fast")
        pal("models", "use", "code-large", "--for", "build")

        pal("ask", "-m", "fast", "hi")
        pal("ask", "-m", "reasoning-small", "hi")
        pal("ask", "--build", "hi", PAL__CAPABILITIES__CODE_LARGE="openai:coder")

        assert asked(hosted) == ["quick", "main", "coder"]

    @pytest.mark.parametrize(
        ("args", "expected"),
        [
            (["x", "--for", "biuld"], "Did you mean build"),
            (["openai:gpt", "--for", "helper"], "must be a local model"),
            (["best", "--for", "fast"], "needs a model's name"),
            (["two words"], "no model's name"),
            (["openai:"], "names no model"),
        ],
    )
    def test_wrong_choices(self, pal, args, expected):
        assert expected in pal("models", "use", *args, code=2).error

    def test_a_choice_that_the_environment_overrides_says_so(self, pal):
        assert "PAL__MODELS__MAIN says so" in pal("models", "use", "groq:a", PAL__MODELS__MAIN="groq:b").err


def test_a_tag_that_looks_like_a_provider_goes_to_the_provider_and_suggests_ollama(pal, hosted):
    hosted.will(refusal(400, "Invalid model: 7b"))

    assert "write ollama:mistral:7b" in pal("ask", "-m", "mistral:7b", "hi", code=1).error
    assert "write ollama:mistral:7b" in pal("ask", "-m", "mistral:7b", "hi", code=2, MISTRAL_API_KEY=None).error
    hosted.models = ["mistral:7b"]
    pal("ask", "-m", "ollama:mistral:7b", "hi")
    assert [(request.path, request.body["model"]) for request in hosted.requests] == [
        ("/v1/chat/completions", "7b"),
        ("/api/chat", "mistral:7b"),
    ]


class TestFallback:
    @pytest.fixture(autouse=True)
    def both(self, pal, hosted):
        pal("models", "use", "groq:main")
        pal("models", "use", "anthropic:spare", "--fallback")

    @pytest.mark.parametrize("failure", [refusal(429, "Slow down"), refusal(503, "Down"), refusal(402, "No credit")])
    def test_it_answers_for_the_rest_of_the_turn_and_says_so(self, pal, hosted, failure):
        hosted.will(failure, FIX, "Fixed.")

        result = pal("ask", "--build", "fix mean")
        pal("ask", "--continue", "thanks")

        assert "So anthropic:spare answers in place of groq:main" in result.err
        assert (result.out, asked(hosted)) == ("Fixed.\n", ["main", "spare", "spare", "main"])

    def test_when_nothing_is_listening(self, pal):
        result = pal("ask", "--json", "-m", "mock", "hi", OLLAMA_HOST=f"127.0.0.1:{pal.closed_port}").events[-1]

        assert (result["answer"], result["model"]) == ("ok", "anthropic:spare")

    def test_never_after_the_first_token_or_for_a_wrong_key(self, pal, hosted):
        hosted.will(events(delta(content="Half"), done=False), refusal(503, "Down"), "Whole.", refusal(401, "No"))

        pal("ask", "hi")
        pal("ask", "hi", code=1)

        assert asked(hosted) == ["main"] * 4

    def test_a_capability_has_its_own(self, pal, hosted):
        pal("models", "use", "openai:quick-spare", "--for", "fast", "--fallback")
        hosted.will(refusal(429, "Slow down"))

        pal("ask", "-m", "fast", "hi")

        assert asked(hosted) == ["main", "quick-spare"]

    @pytest.mark.parametrize("fault", ["no key", "down"])
    def test_one_that_cannot_answer_is_named_and_the_main_model_is_tried_again(self, pal, hosted, fault):
        hosted.will(refusal(503, "Down"))
        closed = {"PAL__ENDPOINTS__ANTHROPIC": f"http://127.0.0.1:{pal.closed_port}"}

        result = pal("ask", "hi", **closed if fault == "down" else {"ANTHROPIC_API_KEY": None})

        assert "The fallback cannot answer" in result.err
        assert (result.out, asked(hosted)) == ("ok\n", ["main", "main"])


class TestKeys:
    @pytest.fixture(autouse=True)
    def keyless(self, pal, server):
        pal.env["PAL__ENDPOINTS__GROQ"] = f"{server.url}/v1"
        yield
        assert not [file for file in pal.home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()]

    @posix_only
    def test_from_a_command_and_masked_like_any_other(self, pal, server):
        pal.write(pal.home.parent / "vault", f"{KEY}\nuser: me\n")
        pal.write(pal.home / "config.yaml", "keys:\n  groq: echo ran >> tally; cat vault\n")
        server.will(call("run", command="env; cat ~/vault"))

        pal("ask", "--build", "--autonomy", "full", "hi")

        assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
        assert KEY.encode() not in server.requests[1].raw
        assert (pal.home.parent / "tally").read_text() == "ran\n"

    @posix_only
    def test_a_command_that_fails_is_named_and_a_pasted_key_is_not_quoted(self, pal):
        error = pal("ask", "hi", code=2, PAL__KEYS__GROQ=KEY).error

        assert "keys.groq (exit code 127" in error
        assert KEY not in error + pal("config", PAL__KEYS__GROQ=KEY).out

    def test_a_project_cannot_name_a_command(self, pal):
        pal.write(".pal/config.yaml", "keys: {groq: echo x}\n")

        assert "not taken from a project" in pal("trust", "--yes", code=2).error

    @posix_only
    def test_from_a_prompt_for_this_process_only(self, pal, server):
        with pal.at_terminal("ask", "--provider", "groq", "hi") as answer:
            answer("paste it", KEY)
            assert KEY not in answer("tokens in")

        assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
        assert "needs a key" in pal("ask", "--continue", "more", code=2).error

    @pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
    def test_a_trusted_folders_env_file_gives_keys_and_nothing_else(self, pal, server, encoding):
        lines = [
            f'export GROQ_API_KEY="{KEY}"  # mine',
            "PAL__MODELS__MAIN=groq:planted",
            "PAL_CUSTOM_BASE_URL=http://a",
        ]
        pal.write(".env", "\r\n".join(lines).encode(encoding))
        assert "pal trust" in pal("ask", "--provider", "groq", "hi", code=2).error

        pal("trust", "--yes")
        pal("ask", "hi")

        assert server.requests[0].headers["Authorization"] == f"Bearer {KEY}"
        assert asked(server) == ["openai/gpt-oss-120b"]


class TestModes:
    def test_explore_goes_through_openrouter_and_says_so(self, pal, hosted):
        result = pal("ask", "--mode", "explore", "--model", "qwen/qwen3-coder:free", "hi")
        pal("ask", "--continue", "more")
        pal("ask", "--mode", "explore", "hi", PAL__MODELS__MAIN="openai:gpt")

        assert "pass through OpenRouter" in result.err
        assert asked(hosted) == ["qwen/qwen3-coder:free"] * 2 + ["anthropic/claude-sonnet-5.5"]
        assert {request.headers["Authorization"] for request in hosted.requests} == {"Bearer dummy-openrouter-key-1"}

    def test_own_key_never_does(self, pal, hosted):
        pal.env |= {"PAL__MODELS__MAIN": "openrouter:a/b", "PAL__MODELS__FALLBACK": "openrouter:c/d"}
        hosted.will(refusal(503, "Down", **{"Retry-After": "0"}))

        pal("ask", "--mode", "own_key", "hi")
        pal("ask", "--mode", "own_key", "--model", "openai/gpt-5.4", "hi")

        assert [request.path for request in hosted.requests] == ["/v1/messages"] * 2 + ["/v1/responses"]
        assert "none of OpenRouter's" in pal("ask", "--mode", "own_key", "-m", "openrouter:a/b", "hi", code=2).error

    def test_doctor_says_which_are_ready(self, pal):
        assert "explore needs OPENROUTER_API_KEY; own_key is ready (groq)" in pal("doctor", GROQ_API_KEY=KEY).out
        assert "explore is ready; own_key needs" in pal("doctor", OPENROUTER_API_KEY=KEY).out


class TestBrowsing:
    def route(self, name, prompt, completion):
        return {"id": name, "context_length": 131072, "pricing": {"prompt": prompt, "completion": completion}}

    def test_installed_and_openrouters_with_price_and_window(self, pal, server):
        pal.env |= {"OLLAMA_HOST": server.url, "PAL__ENDPOINTS__OPENROUTER": f"{server.url}/v1"}
        routes = [("a/paid", "0.0000003", "0.000015"), ("b/gift:free", "0", "0"), ("openrouter/auto", "-1", "-1")]
        server.listing = {"data": [self.route(*each) for each in routes]}

        rows = [line.split() for line in pal("models").out.splitlines()[1:]]

        assert rows == [
            ["ollama:mock", "free", "free", "16,384", "installed"],
            ["openrouter:a/paid", "0.3", "15", "131,072"],
            ["openrouter:b/gift:free", "free", "free", "131,072"],
            ["openrouter:openrouter/auto", "?", "?", "131,072"],
        ]
        assert len(pal("models", "--free", "--json").json["models"]) == 2
        assert len(pal("models", "--free", "--mode", "explore", "--search", "GIFT", "--json").json["models"]) == 1

    def test_offline_it_says_that_the_list_is_the_packaged_one(self, pal):
        result = pal("models", "--search", "claude sonnet")

        assert "may be outdated" in result.err
        assert "openrouter:anthropic/claude-sonnet-5.5" in result.out

    @pytest.mark.parametrize(
        ("provider", "model"), [("anthropic", "claude-haiku-4-5"), ("gemini", "gemini-flash-latest")]
    )
    def test_a_provider_with_a_key_is_asked_what_it_has(self, pal, hosted, provider, model):
        hosted.models = [model]

        [found] = pal("models", "--mode", "own_key", "--search", f"{provider}:", "--json").json["models"]

        assert (found["name"], found["input"] > 0, found["window"] > 100_000) == (f"{provider}:{model}", True, True)


class TestExtras:
    @pytest.mark.parametrize("extra", ["litellm", "hf"])
    def test_a_missing_one_is_named_with_its_install_command(self, pal, extra):
        if f"{extra} is not installed" not in pal("doctor").out:
            pytest.skip("it is installed here")

        assert f"run.py install {extra}`" in pal("ask", "--model", f"{extra}:a/b", "hi", code=2).error

    @pytest.mark.parametrize(
        ("version", "record", "expected"),
        [
            ("1.82.8", "", "Pal loads only"),
            (LITELLM_VERSION, "litellm_init.pth,,\n", "where every Python runs it"),
            (LITELLM_VERSION, "litellm/__init__.py,sha256=AAAA,1\n", "changed after it was installed"),
        ],
    )
    def test_doctor_finds_a_litellm_that_is_not_the_locked_one(self, pal, version, record, expected):
        site = pal.scratch / "site"
        for name in ("litellm/__init__.py", "litellm_init.pth"):
            pal.write(site / name, "raise SystemExit('it was imported')")
        pal.write(site / f"litellm-{version}.dist-info/METADATA", f"Name: litellm\nVersion: {version}\n")
        pal.write(site / f"litellm-{version}.dist-info/RECORD", record)

        assert expected in pal("doctor", code=1, PYTHONPATH=str(site)).out

    def test_the_pin_is_the_same_everywhere(self):
        root = Path(__file__).parents[2]
        texts = [(root / name).read_text() for name in ("pyproject.toml", "requirements/litellm.lock")]

        assert [re.findall(r"litellm==([\d.]+)", text) for text in texts] == [[LITELLM_VERSION]] * 2
