// Agents that work together: live sessions, delegations, rooms and topics.
import { badge, card, empty, table, whenReady } from "../lib/controls.js";
import { component, el } from "../lib/dom.js";
import { baseName, capital, plural, when } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { useLive } from "../lib/server.js";
import { place } from "../lib/shared.js";
import { prose } from "../talk/items.js";
import { Delegation } from "./delegation.js";
import { statusBadge, Talk } from "./talk.js";

function conversations(found, heading, withWhom, how) {
  const row = (each) => [
    el(".clamped", el("a", { href: `#/teams/talk/${each.id}` }, each.title || "Nothing said yet")),
    withWhom(each),
    plural(each.messages, "message"),
    el(".row", when(each.used_at), each.is_open && badge("Open", "accent")),
  ];
  return found.length
    ? table(["First message", heading, "Length", "Last used"], found.map(row))
    : empty("chat", "No conversations yet", how);
}

const Topic = component(["id"], ({ id }) => {
  const live = useLive(`topic:${id}`);
  const draw = ({ summary }) =>
    el(
      ".stack.airy",
      summary && card("Summary", prose(summary.blocks), el("p.faint", summary.provenance)),
      card(
        "Conversations",
        conversations(live.conversations, "With", (each) => `${each.name}, in ${baseName(each.dir)}`),
      ),
    );
  return () => el(".page", el("header", el("h1", id), badge("Topic")), whenReady(live, draw));
});

const Room = component(["id"], ({ id }) => {
  const live = useLive(`room:${id}`);
  const member = ([name, role]) => [el("a", { href: `#/agents/${name}` }, name), role];
  const draw = ({ room }) =>
    el(
      ".stack.airy",
      card(
        "Members",
        table(
          ["Agent", "Role"],
          [...(room.manager ? [[room.manager, "Manager"]] : []), ...Object.entries(room.members)].map(member),
        ),
      ),
      card(
        "Conversations",
        conversations(
          live.conversations,
          "Topic",
          (each) => each.topic,
          `Start one with \`pal ${room.kind} chat ${id}\`.`,
        ),
      ),
    );
  return () =>
    el(".page", el("header", el("h1", id), live.room && badge(capital(live.room.kind))), whenReady(live, draw));
});

const VIEWS = { topic: Topic, room: Room, talk: Talk, delegation: Delegation };

export const Teams = component([], () => {
  const all = useLive("teams");
  function link(kind, id, title, words, status) {
    const isCurrent = place.value[1] === kind && place.value[2] === id;
    return el(
      "a.entry",
      { key: `${kind} ${id}`, href: `#/teams/${kind}/${id}`, "aria-current": isCurrent ? "page" : null },
      el(".row.unbroken", el("b.grow.clipped", title), status && statusBadge(status)),
      words && el("small.clipped", words),
    );
  }
  const section = (title, links) => [el("h3", title), links.length ? links : el("p.faint", "None.")];
  const list = ({ waiting, sessions, delegations, unmet, rooms, topics }) =>
    el(
      "nav",
      { "aria-label": "Teams" },
      waiting.length &&
        section(
          "Waiting for you",
          waiting.map((each) => link("talk", each.room || each.id, each.name, `In the topic ${each.topic}`, "paused")),
        ),
      section(
        "Live sessions",
        sessions.map((each) =>
          link("talk", each.id, each.agent, `${each.id.slice(0, 8)} in ${baseName(each.dir)}`, each.status),
        ),
      ),
      section(
        "Rooms",
        rooms.map(({ name, kind, manager, members }) =>
          link(
            "room",
            name,
            name,
            `${capital(kind)}: ${[manager, ...Object.keys(members)].filter(Boolean).join(", ")}`,
          ),
        ),
      ),
      section(
        "Topics",
        topics.map((name) => link("topic", name, name)),
      ),
      section(
        "Delegations",
        delegations.map((each) =>
          link("delegation", each.id, each.to, each.outcome, unmet.includes(each.id) ? "not met" : each.status),
        ),
      ),
    );
  function detail([, kind, id]) {
    const how = "`pal agent chat`, `pal team chat`, `pal delegation start` and `pal live start` begin what shows here.";
    return id && Object.hasOwn(VIEWS, kind)
      ? VIEWS[kind]({ key: `${kind} ${id}`, id })
      : empty("teams", "Agents that work together", how);
  }
  return () =>
    el(
      ".split",
      { class: { "shows-list": !place.value[1] } },
      el("aside.list", el("header.bar", el("h2", "Teams")), whenReady(all, list)),
      el(".detail", el("a.back.narrow-only", { href: "#/teams" }, icon("right"), "Teams"), detail(place.value)),
    );
});
