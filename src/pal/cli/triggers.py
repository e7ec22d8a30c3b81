"""Commands on what starts runs by itself: schedules and webhooks."""

import json
import time
from typing import TYPE_CHECKING, Any

import click

from pal.cli.options import json_output
from pal.cli.output import echo, echo_json, echo_rows, tell
from pal.cli.runs import go_on, waiting_options
from pal.cli.unattended import input_option, stored, terms_for, terms_options, value_of

if TYPE_CHECKING:
    from pal.runtime.listings import ListedSchedule
    from pal.store.store import Store

_name = click.argument("name")


@click.group()
def schedule() -> None:
    """Start runs at set times. A worker must be running."""


@schedule.command("add")
@_name
@click.option("--cron", required=True, metavar="EXPR", help="Minute, hour, day, month and weekday.")
@click.option("--timezone", default="UTC", show_default=True, metavar="ZONE", help="Such as Europe/Berlin.")
@terms_options
@input_option
@click.option("--save", is_flag=True, help="Keep each result in PAL_HOME/reports/NAME.")
@click.option("--send-to", metavar="APP:CHAT", help="Send each result to a chat app.")
@json_output
def add_schedule(
    name: str,
    cron: str,
    timezone: str,
    agent: str,
    given: str,
    save: bool,
    send_to: str | None,
    as_json: bool,
    **terms: Any,
) -> None:
    """Add a schedule, or replace the one of that name."""
    from pal.runtime import channels, schedules
    from pal.runtime.agents import Agents
    from pal.runtime.listings import ListedSchedule
    from pal.runtime.triggers import schedules_in

    with stored() as store:
        old = (found := schedules_in(store).get(name)) and ListedSchedule.of(store, found)
        placed, value = terms_for(Agents(store).get(agent), **terms), value_of(given, "The input")
        when, outlet = (cron, timezone), channels.outlet_for(name * save, send_to)
        added = ListedSchedule.of(store, schedules.add(store, name, agent, when, value, placed, time.time(), outlet))
        echo_json(added) if as_json else echo(f"{name} is next due at {added.next_run_at}.")
        if old and _described(old) != _described(added):
            tell(f"It takes the place of the earlier {name}: {_described(old)}")
        warn_of_no_worker(store)


def _described(each: "ListedSchedule") -> str:
    place, given = f" in {each.dir}" * bool(each.dir), json.dumps(each.input, ensure_ascii=False)
    return f"{each.agent_name}{place}, at `{each.cron}` {each.timezone}, with the input {given}"


def warn_of_no_worker(store: "Store") -> None:
    from pal.runtime.following import heartbeats_in

    if not any(each.is_alive for each in heartbeats_in(store).all().values()):
        tell("No worker is running. It fires only while `pal serve` or `pal worker` does.")


@schedule.command("list")
@json_output
def list_schedules(as_json: bool) -> None:
    """List the schedules."""
    from pal.runtime.listings import ListedSchedule
    from pal.runtime.triggers import schedules_in

    with stored() as store:
        found = [ListedSchedule.of(store, each) for each in schedules_in(store).all().values()]
    rows = [
        (e.name, e.agent_name, e.cron, e.timezone, f"next {e.next_run_at}", e.dir or "", e.last_error or "")
        for e in found
    ]
    echo_json({"schedules": found}) if as_json else echo_rows(rows, "No schedules.")


@schedule.command("remove")
@_name
def remove_schedule(name: str) -> None:
    """Remove a schedule."""
    from pal.runtime import schedules

    with stored() as store:
        schedules.remove(store, name)
    tell(f"Removed {name}.")


@schedule.command("run")
@_name
@waiting_options
def run_schedule(name: str, **how: Any) -> int:
    """Start a schedule's run now. Its due time stays."""
    from pal.runtime import relaying, schedules

    with stored() as store:
        code = go_on(store, schedules.run_now(store, name), **how)
        relaying.send_due(store, tell)  # There may be no worker to do it.
        return code


@click.group()
def webhooks() -> None:
    """Start runs from signed requests to `pal serve`."""


@webhooks.command("add")
@terms_options
@click.option("--secret", metavar="TEXT", help="The sender's, if it makes its own.")
@click.option(
    "--per-minute",
    type=click.IntRange(1, 100_000),
    default=60,
    show_default=True,
    help="The most deliveries in a minute.",
)
@json_output
def add_webhook(agent: str, secret: str | None, per_minute: int, as_json: bool, **terms: Any) -> None:
    """Add a webhook. Its secret is shown once."""
    from pal.runtime import webhooks as hooks
    from pal.runtime.agents import Agents
    from pal.runtime.listings import ListedWebhook

    with stored() as store:
        hook = hooks.add(store, agent, terms_for(Agents(store).get(agent), **terms), secret, per_minute)
    added = ListedWebhook.of(hook, is_new=True)
    echo_json(added) if as_json else echo_rows([("Id", added.id), ("POST to", added.path), ("Secret", hook.secret)])


@webhooks.command("list")
@json_output
def list_webhooks(as_json: bool) -> None:
    """List the webhooks."""
    from pal.runtime.listings import ListedWebhook
    from pal.runtime.triggers import webhooks_in

    with stored() as store:
        found = list(map(ListedWebhook.of, webhooks_in(store).all().values()))
    rows = [(each.id, each.agent_name, each.path, f"{each.per_minute} a minute", each.dir or "") for each in found]
    echo_json({"webhooks": found}) if as_json else echo_rows(rows, "No webhooks.")


@webhooks.command("remove")
@click.argument("name", metavar="ID")
def remove_webhook(name: str) -> None:
    """Remove a webhook."""
    from pal.runtime import webhooks as hooks

    with stored() as store:
        hooks.remove(store, name)
    tell(f"Removed {name}.")


COMMANDS = (schedule, webhooks)
