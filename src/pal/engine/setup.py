"""Actions for setting a machine up: what it can run, starting Ollama, and downloading."""

import contextlib
from collections.abc import AsyncIterator
from typing import Literal

from msgspec import Struct

from pal.base.errors import PalError, UsageError
from pal.base.home import home_folder, pal_home
from pal.engine.project import Project
from pal.models.http import Http
from pal.models.local import ollama_server
from pal.models.local.catalogue import CATALOGUE, Entry, fitting, picks_for
from pal.models.local.hardware import Hardware, described, detect
from pal.models.providers import HOSTED, PROVIDERS, split_model

OllamaState = Literal["running", "stopped", "not installed", "elsewhere"]  # The last: on a machine that is silent.
_OFFERED = "setup-offered"


class NotReadyError(PalError):
    """A front end with a user at hand can put this right, and then call the action again."""

    def __init__(self, models: list[str]) -> None:
        super().__init__("Pal is not set up. Run `pal setup`.")
        self.models = models  # Ollama's, that cannot answer yet. With none, no model is chosen at all.


class Offer(Struct, frozen=True):
    name: str
    kind: str
    download_gb: float | None
    needs_gb: int | None
    fits: bool
    installed: bool


class Api(Struct, frozen=True):
    model: str
    key_variable: str
    has_key: bool


class Survey(Struct, frozen=True):
    hardware: Hardware
    main: str | None  # The picks for it.
    helper: str | None
    ollama: OllamaState
    offers: list[Offer]  # What fits, the best first; then whatever else is installed.
    catalogue: list[Offer]  # By the memory that each needs.
    apis: list[Api]


async def survey(project: Project, other_machine: str | None = None) -> Survey:
    hardware = detect() if other_machine is None else described(other_machine)
    state, installed = await ollama_state(project)
    fits, (main, helper) = fitting(hardware), picks_for(hardware)

    def offer(entry: Entry) -> Offer:
        is_here = ollama_server.is_among(entry.name, installed)
        return Offer(entry.name, entry.kind, entry.download_gb, entry.needs_gb, entry in fits, is_here)

    known = {entry.name: offer(entry) for entry in CATALOGUE}
    others = [known.get(name, Offer(name, "", None, None, True, True)) for name in installed if "embed" not in name]
    return Survey(
        hardware,
        main,
        helper,
        state,
        list(dict.fromkeys([*map(offer, fits), *others])),
        sorted(known.values(), key=lambda each: (each.needs_gb, each.download_gb)),
        [
            Api(f"{name}:{provider.default_model}", provider.key_variables[0], bool(project.access.key_source(name)))
            for name, provider in ((name, PROVIDERS[name]) for name in HOSTED)
        ],
    )


def best_model(found: Survey) -> str:
    """The pick for this machine, or else an API model whose key is there."""
    if model := found.main or next((api.model for api in found.apis if api.has_key), None):
        return model
    raise UsageError("There is no GPU and no provider's key. Set a key, such as OPENAI_API_KEY, or pass --model NAME.")


async def ollama_state(project: Project) -> tuple[OllamaState, list[str]]:
    """And the models that it has."""
    async with _ollama(project) as http:
        if (installed := await ollama_server.installed_models(http)) is not None:
            return "running", installed
        return "elsewhere" if not http.is_loopback else "stopped" if ollama_server.program() else "not installed", []


async def lacking(project: Project, models: list[str]) -> list[str]:
    """Those of Ollama's among them that it cannot serve now."""
    names = [name for provider, name in map(split_model, models) if provider == "ollama"]
    _, installed = await ollama_state(project) if names else ("", [])
    return [name for name in dict.fromkeys(names) if not ollama_server.is_among(name, installed)]


async def check_ready(project: Project, model: str | None, *, was_chosen: bool) -> None:
    """It costs one request to Ollama at most, so every start with a user at hand does it."""
    helper = project.settings.helper
    is_a_guess = model is None or (not was_chosen and model.startswith("ollama:"))  # It may not suit the machine.
    if is_a_guess and not (pal_home() / _OFFERED).exists():
        raise NotReadyError([])
    at_work = [helper.model] if helper.model and (helper.routing or helper.trimming or helper.checking) else []
    if model and (names := await lacking(project, [model, *at_work])):
        raise NotReadyError(names)


def note_offered() -> None:
    """Whoever turns the first run's setup down is not asked again."""
    (home_folder() / _OFFERED).touch()


async def start_ollama(project: Project) -> None:
    async with _ollama(project) as http:
        await ollama_server.start(http)


async def download(project: Project, name: str) -> None:
    async with _ollama(project) as http:
        await ollama_server.download(http, name, project.emit)


@contextlib.asynccontextmanager
async def _ollama(project: Project) -> AsyncIterator[Http]:
    async with contextlib.aclosing(Http(project.access.endpoint("ollama"), project.settings.models.timeout)) as http:
        yield http
