// One conversation: with an agent, in a room, or of a live session.
import { badge, button, notice, said, spinner, toneOf, whenReady } from "../lib/controls.js";
import { component, el } from "../lib/dom.js";
import { capital, count } from "../lib/format.js";
import { confirm } from "../lib/overlays.js";
import { post, useLive } from "../lib/server.js";
import { Box } from "../talk/box.js";
import { changedFiles } from "../talk/diff.js";
import { bubble, Item } from "../talk/items.js";
import { Scroller } from "../talk/scroller.js";
import { ref } from "../vendor/vue.js";

const ITEMS_AT_ONCE = 120;
const TONES = { busy: "accent", joined: "accent", dead: "bad", stalled: "bad", "not met": "bad" };
export const statusBadge = (status) => badge(capital(status), TONES[status] ?? toneOf(status));

/** `answer(approved)` is bound to the request that was shown. */
export function approvalCard({ reason, action }, answer) {
  return el(
    "section.ask",
    { "aria-label": "Approval" },
    el("h3", said(reason)),
    el("pre.action", action),
    el(
      ".row.answers",
      button("Approve", () => answer(true), { kind: "primary" }),
      button("Deny", () => answer(false)),
    ),
  );
}

export const Talk = component(["id"], ({ id }) => {
  const [shown, jumps, hasDecided] = [ref(ITEMS_AT_ONCE), ref(0), ref(false)];
  const [live, deciding] = [useLive(`talk:${id}`, () => ({ shown: shown.value })), useLive("deciding")];
  const showMore = () => {
    shown.value += ITEMS_AT_ONCE;
  };
  async function send(text, key) {
    jumps.value++;
    await post(`/web/sessions/${id}/messages`, { text, id: key });
  }
  async function stop() {
    if (await confirm("Stop this session?", "Its conversation is kept.", "Stop"))
      await post(`/web/sessions/${id}/stop`);
  }
  function needs({ thread, agent, request, changes, digest }) {
    async function decide(body) {
      await post(`/web/talks/${thread}/decision`, body);
      hasDecided.value = true;
    }
    if (live.isWorking) return null;
    if (request) return approvalCard(request, (approved) => decide({ approval: request.id, approved }));
    const apply = button("Apply", () => decide({ digest }), { kind: "primary" });
    return (
      changes.length &&
      el(
        "section.ask",
        { "aria-label": "Staged edits" },
        el("h3", `${agent} has staged edits`),
        changedFiles(changes),
        el(".row.answers", apply),
      )
    );
  }
  const thread = () => [
    live.earlier && button(`Show earlier (${count(live.earlier)})`, showMore, { kind: "quiet" }),
    live.items.map((item) => Item({ key: item.id, item })),
    !live.items.length && !live.queued.length && el("p.faint", "Nothing has been said yet."),
    live.needs.map(needs),
    hasDecided.value && deciding.state === "failed" && notice("bad", deciding.said),
    live.isWorking && el("p.activity", { role: "status" }, spinner(), "Working"),
    live.queued.map((text) => el(".draft", bubble(text))),
  ];
  function foot({ session, conversation }) {
    const isRunning = session && !["dead", "stopped"].includes(session.status);
    if (isRunning && session.kind !== "room") {
      const tools = () =>
        session.is_hosted && el("span.faint", said(`\`pal live attach ${id.slice(0, 8)}\` takes it over`));
      return [
        session.problem && notice("bad", session.problem),
        Box({ name: `talk:${id}`, placeholder: `Message ${session.agent}`, send, tools }),
      ];
    }
    if (session?.is_hosted)
      return notice("warn", `It is ${session.status}. \`pal live start --resume ${id.slice(0, 8)}\` starts it again.`);
    const { kind, name } = conversation ?? {};
    return (
      conversation &&
      !isRunning &&
      el("p.faint", said(`\`pal ${kind} chat ${name} --conversation ${id.slice(0, 8)}\` goes on with it.`))
    );
  }
  const draw = ({ session, conversation }) => [
    el(
      "header.bar.spaced",
      el("h1", session?.agent ?? conversation.name),
      conversation?.topic && el("a", { href: `#/teams/topic/${conversation.topic}` }, conversation.topic),
      session && statusBadge(session.status),
      el("span.grow.faint.clipped", session?.dir ?? conversation.folder),
      (session?.status === "dead" || (session?.is_hosted && session.status !== "stopped")) &&
        button("Stop session", stop, { kind: "small" }),
    ),
    el(".conversation", Scroller({ draw: thread, jumps: jumps.value }), el(".foot", foot(live))),
  ];
  return () => whenReady(live, draw);
});
