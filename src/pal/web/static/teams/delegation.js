// A delegation, with its reports of rising detail.
import { hasEnded, Trace } from "../agents/run.js";
import { badge, button, card, linkTabs, notice, output, said, table, whenReady } from "../lib/controls.js";
import { component, el } from "../lib/dom.js";
import { capital, count, money, when } from "../lib/format.js";
import { confirm } from "../lib/overlays.js";
import { post, useLive } from "../lib/server.js";
import { go, place } from "../lib/shared.js";
import { changedFiles } from "../talk/diff.js";
import { prose, stepRow } from "../talk/items.js";
import { approvalCard, statusBadge } from "./talk.js";

const TONES = { verified: "good", unverified: "warn", "not met": "bad" };
const linkTo = (id, words) => el("a", { href: `#/teams/delegation/${id}` }, words);
const pathsOf = ({ edits }) => edits.map((edit) => edit.path).join(", ") || "None";

function brief({ report, summary }) {
  const judged = ({ criterion, standing, why }) => [
    said(criterion),
    badge(capital(standing), TONES[standing]),
    said(why),
  ];
  const member = (each) => [linkTo(each.id, each.to), statusBadge(each.status), pathsOf(each)];
  const conflict = ({ agent, run, paths, against }) =>
    notice(
      "warn",
      `${agent} and ${against.join(", ")} conflict in ${paths.join(", ")}. All edits of ${agent} are left out.`,
      linkTo(run, "See them"),
    );
  return [
    report.conflicts.map(conflict),
    report.summary && card("What the worker says", prose(summary), el("p.faint", `Edits: ${pathsOf(report)}`)),
    card(
      "Criteria",
      report.criteria.length
        ? table(["Criterion", "Standing", "Why"], report.criteria.map(judged))
        : el("p.faint", "It had none, so all that it says is a claim."),
    ),
    report.members.length && card("Members", table(["Agent", "Status", "Edits"], report.members.map(member))),
  ];
}

function review({ report, changes }) {
  const check = ({ seq, command, passed, flaw, output: lines }) =>
    stepRow(flaw ? "stopped" : passed ? "done" : "failed", command, flaw || `event ${seq}`, lines && output(lines), {
      key: seq,
    });
  return [
    card(
      "Recorded checks",
      report.checks.length ? el(".trace", report.checks.map(check)) : el("p.faint", "None was run."),
    ),
    changes.length && card("Edits", changedFiles(changes)),
  ];
}

function audit({ report: { audit: trail } }) {
  const denied = trail.policy.deny?.length ? ` Never: ${trail.policy.deny.join(", ")}.` : "";
  return [
    card(
      "Rights",
      el("p", `It may ${trail.effects.join(", ")}, at autonomy ${trail.autonomy ?? "as configured"}.${denied}`),
    ),
    card("What it was told", output(trail.task)),
    card("Steps", Trace({ steps: trail.steps })),
    card(
      "Approvals",
      trail.approvals.length ? trail.approvals.map((each) => el("p", each)) : el("p.faint", "None was needed."),
    ),
  ];
}

const DEPTHS = { brief, review, audit };

export const Delegation = component(["id"], ({ id }) => {
  const live = useLive(`delegation:${id}`);
  const steer = (action, approval) => post(`/web/delegations/${id}`, { action, approval });
  const take = () => steer("take").then(() => go("studio"));
  async function cancel() {
    if (await confirm("Cancel this delegation?", "What its workers staged is kept.", "Cancel it"))
      await steer("cancel");
  }
  function draw({ report, isUnmet }) {
    const { status, pause, usage } = report;
    const names = Object.keys(DEPTHS);
    const depth = Math.max(names.indexOf(place.value[3]), 0);
    const tabs = names.map((name) => [`#/teams/delegation/${id}/${name}`, capital(name)]);
    const facts = [
      `From ${report.by} to ${report.to}`,
      when(report.created_at),
      `${count(usage.inputTokens + usage.outputTokens)} tokens`,
      usage.costUsd && money(usage.costUsd),
    ];
    return [
      el(
        "header",
        el(
          ".grow",
          el("h1.clamped", { title: report.outcome }, report.outcome),
          el("p", facts.filter(Boolean).join(" · ")),
        ),
        statusBadge(isUnmet ? "not met" : status),
        !hasEnded(report) && button("Cancel", cancel),
        hasEnded(report) &&
          report.edits.length &&
          !report.is_taken &&
          button("Take its edits", take, { kind: "primary" }),
      ),
      el(
        ".stack.airy",
        report.error && notice("bad", report.error),
        pause?.approval
          ? approvalCard(pause, (approved) => steer(approved ? "approve" : "deny", pause.approval))
          : (pause || status === "stalled") &&
              notice(
                "warn",
                pause?.reason ?? "Its process is gone.",
                button("Resume", () => steer("resume")),
              ),
        linkTabs("Report", tabs, tabs[depth][0]),
        names
          .slice(0, depth + 1)
          .reverse()
          .map((name) => DEPTHS[name](live)),
      ),
    ];
  }
  return () => el(".page", whenReady(live, draw));
});
