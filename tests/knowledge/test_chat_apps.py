"""Chat apps and the knowledge routes, on a running server."""

import time

import pytest

from pal.base.errors import PalError
from pal.connectors import credentials
from pal.connectors.connector import Incoming
from pal.knowledge import records
from pal.runtime import channels, connecting, relaying, schedules
from pal.runtime.orders import Outlet, Terms
from pal.runtime.triggers import Channel, channels_in
from pal.server.keys import SCOPES, Keys
from pal.store.relays import relays_in
from support.driver import wait_until
from support.knowledge import play, to
from support.model_server import call
from support.world import answer

APPS = ("slack", "telegram", "whatsapp", "clickclack")


def test_each_app_is_verified_allow_listed_deduplicated_and_can_approve(pal, model, world, runtime, api):
    world.connect(*APPS)
    runtime.define("helper", tools=["sql"])
    for app in APPS:
        channels.bind(runtime.store, Channel(app, "helper", Terms(), ["11"], []))
        records.run(runtime.store, f"{app} 11", f"CREATE TABLE pal_{app} (a TEXT)")
    client = api()

    def deliver(app, number, text, sender="11", forged=False):
        body, headers = world.delivery(app, number, sender, text)
        headers = {name: value + "0" * (forged and "Timestamp" not in name) for name, value in headers.items()}
        return client.post(
            f"/v1/chat/{app}", content=body, headers=headers | {"Authorization": "", "Host": "tunnel.example"}
        )

    def heard(count):
        wait_until(lambda: len(world.sent) >= count)
        return world.sent[count - 1][2]

    def until_known_to_be_shown(app):
        """No person answers before the app has told Pal that it took the request."""
        wait_until(lambda: any(each.asked for each in relays_in(runtime.store).all().values() if each.app == app))

    for app in APPS:
        world.sent.clear()
        model.will("Hello.", call("sql", statement=f"DROP TABLE pal_{app}"), "Dropped.")
        assert deliver(app, 1, "Forged", forged=True).status_code == 401
        assert [deliver(app, *each).status_code for each in ((2, "Stranger", "99"), (3, "First"), (3, "First"))] == [
            200
        ] * 3
        assert heard(1) == "Hello."
        deliver(app, 4, "Drop it")
        asked = heard(2).rpartition("Answer: ")[2].partition(",")[0]
        until_known_to_be_shown(app)
        deliver(app, 5, asked, sender="99")
        assert records.tables(runtime.store, f"{app} 11")
        deliver(app, 6, "Yes!" if app == "telegram" else asked)
        assert (heard(3), len(world.sent), records.tables(runtime.store, f"{app} 11")) == ("Dropped.", 3, [])
        said = [each["content"].rpartition("\n")[2] for each in model.requests[-1].messages if each["role"] == "user"]
        assert said == ["First", "Drop it"]
        assert channels_in(runtime.store).get(app).turned_away == ["99"]
    assert len(runtime.store.runs.page("helper", None, None, 99)) == len(APPS)
    checking = {"hub.mode": "subscribe", "hub.challenge": "123", "hub.verify_token": "dummy-whatsapp-verify-1"}
    assert client.get("/v1/chat/whatsapp", params=checking).text == "123"
    assert client.get("/v1/chat/whatsapp", params=checking | {"hub.verify_token": "x"}).status_code == 401


def test_a_reply_that_cannot_be_sent_is_kept_and_guests_answer_only_for_themselves(
    pal, model, world, local, monkeypatch
):
    world.connect("slack")
    local.define("helper", tools=["sql"], policy={"ask": ["sql"]})
    store, numbers = local.store, iter(range(999))
    channels.bind(store, channel := Channel("slack", "helper", Terms(), ["U1", "U2"], ["U0"]))

    def say(sender, text, **how):
        return channels.receive(
            store, channel, Incoming(str(next(numbers)), time.time(), sender, "C1/1.0", text, **how)
        )

    model.will(call("sql", statement="SELECT 1"))
    assert (say("U1", "To someone else", is_addressed=False), store.runs.page(None, None, None, 9)) == ("", [])
    say("U1", "Count")
    local.advance(run := channels.run_of(store, "slack", "C1/1.0", "U1"))
    world.is_revoked = True
    relaying.send_due(store, print)
    assert "pal connect slack" in channels_in(store).get("slack").last_error
    assert "Nothing of yours" in say("U1", "approve")

    world.is_revoked, later = False, time.time() + 10
    monkeypatch.setattr(relaying, "time", type("Later", (), {"time": lambda: later}))
    relaying.send_due(store, print)
    assert "Nothing of yours" in say("U2", "approve")
    assert say("U0", "Deny: not now") == ""
    local.advance(run)
    for _ in range(2):
        relaying.send_due(store, print)
    assert ([text[:3] for *_, text in world.sent], relays_in(store).all()) == (["sql", "ok"], {})
    assert "not now" in model.requests[-1].last
    assert say("U1", "/new") == "This is a new conversation."
    assert local.advance(run).status == "cancelled"
    with pytest.raises(PalError, match="a minute"):
        [say("U2", "/help") for _ in range(2 * channels.PER_SENDER + 2)]


def test_over_rest_each_key_has_its_own_records_and_runs(pal, model, root, local, api):
    client, other = api(), {"Authorization": f"Bearer {Keys(local.store).create(SCOPES, '')[0]}"}
    play(
        model,
        leader=[to("navigator")],
        navigator=[call("sql", statement="CREATE TABLE pal_notes AS SELECT 'mine' AS body")],
    )

    run = client.post("/v1/knowledge/runs", json={"message": "Note this"}).json()["id"]

    assert "Done" in local.until(run, "succeeded", "failed").output
    assert [client.get(f"/v1/runs/{run}", headers=each).status_code for each in ({}, other)] == [200, 404]
    assert [len(client.get("/v1/runs", headers=each).json()["items"]) for each in ({}, other)] == [2, 0]
    assert [client.post("/v1/knowledge/reload", headers=each).json()["entries"]["Schema"] for each in ({}, other)] == [
        1,
        0,
    ]
    pal("knowledge", "schedule", "daily-briefing")
    routine = client.post("/v1/schedules/knowledge-daily-briefing/run").json()["id"]
    assert [client.get(f"/v1/runs/{routine}", headers=each).status_code for each in ({}, other)] == [200, 404]
    local.until(routine, "succeeded", "failed")
    assert not (pal.home / "reports").exists()
    assert records.tables(local.store, "") == []
    assert "has no remote" in client.post("/v1/knowledge/sync").json()["error"]
    pal.git("init", "--bare", "--quiet", remote := pal.scratch / "remote.git")
    pal("knowledge", "sync", "--remote", remote, "--no-push")
    assert client.post("/v1/knowledge/sync").json()["pushed"] is True


def test_what_a_schedule_sent_to_a_chat_goes_once_with_the_next_message_there(model, world, local):
    world.connect("slack")
    local.define("helper")
    store, numbers = local.store, iter(range(9))
    channels.bind(store, channel := Channel("slack", "helper", Terms(), [], ["U0"]))
    schedules.add(
        store, "news", "helper", ("@daily", "UTC"), "Brief me", Terms(), time.time(), Outlet("", "slack", "C1")
    )
    model.will("The roofer comes at nine.")
    local.advance(schedules.run_now(store, "news"))

    def sent_with(chat):
        channels.receive(store, channel, Incoming(str(next(numbers)), time.time(), "U0", chat, "Who was that?"))
        local.advance(channels.run_of(store, "slack", chat, "U0"))
        return model.requests[-1].last

    assert ["roofer" in sent_with(chat) for chat in ("C2/1.0", "C1/1.0", "C1/1.0")] == [False, True, False]


@pytest.mark.parametrize(
    ("webhook", "methods"),
    [
        ("https://pal.example/v1/chat/telegram", ["getWebhookInfo", "deleteWebhook"]),
        ("https://other.example/hook", ["getWebhookInfo"]),
        (None, ["getWebhookInfo"]),
    ],
    ids=["Pal's", "another's", "a revoked token"],
)
def test_removing_telegram_deletes_only_pals_own_webhook(world, local, monkeypatch, webhook, methods):
    def telegram(asked, path, *_):
        called.append(method := path.rpartition("/")[2])
        info = {"url": webhook, "has_custom_certificate": False, "pending_update_count": 0}
        result = {"ok": True, "result": info if method == "getWebhookInfo" else True}
        return answer(result) if webhook else answer({"ok": False, "description": "Unauthorized"}, 401)

    called, told = [], []
    monkeypatch.setattr(world, "_telegram", telegram)
    world.connect("telegram")
    channels.bind(local.store, Channel("telegram", "ask", Terms(), [], ["5"], url="https://pal.example"))

    assert connecting.disconnect(local.store, "telegram", told.append)

    assert (called, len(told), credentials.saved("telegram")) == (methods, webhook is None, {})
