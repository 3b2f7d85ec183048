// The operator's side: give a goal, decide what waits, and cancel. A student has only the seat.
"use strict";

function operateView() {
  const skill = h("select");
  const goal = h("input", { required: true });
  const tokens = h("input.short", { type: "number", min: 0, placeholder: "no limit" });
  const notice = h("p.reason", { role: "alert", hidden: true });
  const questions = h("div", { "aria-live": "polite", tabIndex: -1 });
  const going = h("div");
  const seat = new Seat();
  const cards = new Map();

  async function attempt(path, body = {}) {
    notice.hidden = true;
    await hub.call(path, body).catch((error) => (fill(notice, error.message).hidden = false));
  }

  function questionCard(question) {
    const kinds = {
      destructive_call: "wants to call",
      unknown_outcome: "may already have called",
      hand_over: "has stopped, and asks how to go on",
    };
    const note = h("input");
    const decide = (verdict) => () =>
      attempt(`decide/${question.id}/${verdict}`, { note: note.value }).then(() => questions.focus());
    return h(
      "article.card.question",
      h("h3", `${question.agent} ${kinds[question.kind]} ${question.tool}`),
      h("p.muted.small", [...question.chain, question.agent].join(" → "), ` · run ${question.run}`),
      question.tool && h("pre", JSON.stringify(question.arguments, null, 2)),
      question.reason && h("p", question.reason),
      h(
        ".row",
        field("Note for the agent", note),
        h("button.primary", { onclick: decide("approve") }, "Approve"),
        h("button", { onclick: decide("deny") }, "Deny"),
      ),
    );
  }

  function showQuestions(waiting) {
    for (const [id, card] of cards)
      if (!waiting.some((question) => question.id === id) && cards.delete(id)) card.remove();
    if (!cards.size) fill(questions, !waiting.length && empty("Nothing waits for you."));
    for (const question of waiting.slice(0, 100).filter(({ id }) => !cards.has(id))) {
      cards.set(question.id, questions.appendChild(questionCard(question)));
    }
  }

  function runLine(run, agents) {
    const isOpen = ["unfinished", "waiting"].includes(run.status);
    const isAsking = agents.some(({ card }) => card.name === run.asker);
    const status = run.status === "unfinished" && isAsking ? "running" : run.status;
    const show = () => {
      app.open((app.chooser.value = run.run));
      app.show(app.views.find((view) => view.name === "Tree")).tab.focus();
    };
    const onclick = () => attempt(`cancel?${new URLSearchParams({ run: run.run })}`).then(() => (app.listed = 0));
    return h(
      "li.row",
      chip(status, toneOf(status)),
      h("span.grow", `${text(run.skill)}: ${brief(run.input ?? "", 70)}`),
      !isOpen &&
        run.status !== "done" &&
        run.stop_reason !== run.status &&
        h("span.muted.small", text(run.stop_reason ?? "")),
      isOpen
        ? h("button", { onclick, "data-focus": run.run }, "Cancel")
        : h("button", { onclick: show, "data-focus": run.run }, "Answer"),
    );
  }

  function update(app) {
    const agents = app.state?.agents ?? [];
    seat.update(agents);
    controls.hidden = !app.state || Boolean(app.state.viewer);
    if (controls.hidden) return;
    const skills = new Set(agents.flatMap(({ card }) => card.skills.map(({ id }) => id)));
    offerChoices(
      skill,
      [...skills].sort().map((id) => [id, id]),
    );
    showQuestions(app.state?.approvals ?? []);
    const runs = app.runs.filter(
      (run, place) => run.status !== "traffic" && (place < 5 || ["unfinished", "waiting"].includes(run.status)),
    );
    redraw(
      going,
      runs.length
        ? h(
            "ul.runs",
            runs.slice(0, 30).map((run) => runLine(run, agents)),
          )
        : empty("There are no runs yet."),
    );
  }

  const onsubmit = (event) => {
    event.preventDefault();
    attempt("goal", { skill: skill.value, text: goal.value, tokens: tokens.value ? Number(tokens.value) : null });
  };
  const controls = h(
    "div",
    h("h2", "Waiting for you"),
    questions,
    h("h2", "Give a goal"),
    h(
      "form.row",
      { onsubmit },
      field("Skill", skill),
      field("Goal", goal),
      field("Most tokens", tokens),
      h("button.primary", "Start"),
    ),
    h("h2", "Latest runs"),
    going,
  );
  const element = h(
    "section.scroll",
    notice,
    h(".pair", controls, h("div", h("h2", "Join as an agent"), seat.element)),
  );
  return { name: "Take part", element, update, needsHub: true };
}
