// The delegation tree: who did what for whom, at what cost.
"use strict";

function stepLine({ kind, data }) {
  const usage = objectIn(data.usage);
  const calls = Array.isArray(data.calls) ? data.calls.map(text).join(", ") : "";
  const lines = {
    thought: () => [
      "thinks",
      `${brief(data.text ?? "", 300)} ${calls && `→ ${calls}`} (${text(data.brain)}, ${figure(usage.tokens)} tokens)`,
    ],
    tool_called: () => ["calls", `${text(data.tool)} ${brief(data.arguments, 300)}`],
    tool_returned: () => [data.error ? "error" : "reads", brief(data.text, 600)],
    approval: () => ["asks", `${text(data.approval?.tool || data.approval?.kind)}: ${text(data.approval?.status)}`],
    mental_state: () => ["mind", text(data.change)],
  };
  const [verb, words] = Object.hasOwn(lines, kind)
    ? lines[kind]()
    : [kind.replaceAll("_", " "), brief({ ...data, frame_id: undefined }, 300)];
  return h("li", chip(verb, verb === "error" ? "bad" : "plain"), h("span", words));
}

const facts = (pairs) =>
  h(
    "dl.facts",
    pairs.filter(Boolean).map(([name, value]) => h("div", h("dt", name), h("dd", text(value)))),
  );

function budgetLeft(task, spent) {
  const names = { steps: "steps", tool_calls: "tool calls", tokens: "tokens", microdollars: "µ$" };
  const limits = Object.entries(objectIn(task.started.budget)).filter(([name]) => Object.hasOwn(names, name));
  return (
    limits.map(([name, limit]) => `${figure(Math.max(number(limit) - spent[name], 0))} ${names[name]}`).join(", ") ||
    "no limit"
  );
}

// `opened` holds the keys of the tasks whose steps are shown, and outlives each drawing.
function taskNode(task, opened, depth = 0) {
  const status = text(task.ended?.status ?? "running");
  const returned = task.returned === undefined ? null : text(objectIn(task.returned).answer ?? task.returned);
  const read = task.read || task.children.reduce((sum, child) => sum + text(child.returned ?? "").length, 0);
  const longest = Math.max(read, returned?.length ?? 0);
  const inside = h(".inside");
  const show = () =>
    fill(
      inside,
      task.input != null && h("p", h("b", "Task: "), brief(task.input, 1000)),
      h("ol.steps", task.steps.slice(-500).map(stepLine)),
      returned !== null && h("p.returned", h("b", "Returned: "), brief(returned, 4000)),
    );
  const ontoggle = ({ target }) => (target.open ? (opened.add(task.key), show()) : opened.delete(task.key));
  const summary = h(
    "summary",
    { "data-focus": `task-${task.key}` },
    h(".who", h("b", text(task.agent)), h("span.muted", text(task.started.skill ?? "")), chip(status, toneOf(status))),
    facts([
      ["Steps", figure(task.own.steps)],
      ["Tool calls", figure(task.own.tool_calls)],
      ["Tokens", figure(task.own.tokens)],
      ["Cost", costOf(task.own)],
      ["Budget left", budgetLeft(task, spentBy(task))],
      ["Stop reason", task.ended?.code ?? task.stopReason ?? "–"],
    ]),
    h(
      ".funnel.small",
      { title: "Characters that its tools or subagents gave it, and that it handed back" },
      h("div", bar(read / longest, "call"), `read ${figure(read)}`),
      h("div", bar((returned?.length ?? 0) / longest, "good"), `returned ${figure(returned?.length)}`),
    ),
  );
  if (opened.has(task.key)) show();
  const children = depth < 60 ? task.children.slice(0, 200).map((child) => taskNode(child, opened, depth + 1)) : [];
  const rest = task.children.length > 200 && h("li.muted", `and ${figure(task.children.length - 200)} more`);
  return h(
    "li",
    h("details.card.task", { open: opened.has(task.key), ontoggle }, summary, inside),
    children.length > 0 && h("ul.tree", children, rest),
  );
}

function runNode(run, opened) {
  const status = text(run.ended?.status ?? "running");
  const ending = run.ended?.answer || run.ended?.detail;
  return h(
    "article.run",
    h(
      "header.row",
      h("h2", run.started ? brief(run.started.input || run.started.skill, 100) : (run.id.startsWith("hub-") ? "Tasks outside any run" : "Tasks for another agent's run")),
      run.started && chip(status, toneOf(status)),
      h("span.muted.small", text(run.id)),
    ),
    h(
      "ul.tree.root",
      run.children.slice(-200).map((task) => taskNode(task, opened)),
    ),
    ending && h("p.answer", brief(ending, 3000)),
  );
}

function treeView() {
  const element = h("section.scroll");
  const opened = new Set();
  let most = 10;

  function update(app) {
    const [more, runs] = latest([...app.model.runs.values()], most, () => ((most += 20), update(app)));
    redraw(
      element,
      more,
      runs.length ? runs.map((run) => runNode(run, opened)) : empty("No work has been handed out yet."),
    );
  }

  return { name: "Tree", element, update };
}
