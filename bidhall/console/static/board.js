// The standings of a class's round, as the instructor's agent last published them.
"use strict";

const BOARD_HEADINGS = {
  rank: "Rank",
  student: "Student",
  score: "Score",
  bids: "Bids",
  awards: "Awards",
  correct: "Correct",
  violations: "Violations",
  trust: "Trust",
};

function studentsOn(board) {
  const listIn = (value) => (Array.isArray(value) ? value : []);
  const columns = listIn(board.columns).map(text);
  return listIn(board.rows).map((row) => Object.fromEntries(columns.map((name, place) => [name, row?.[place]])));
}

function boardRow(student, furthest, viewer) {
  const score = number(student.score);
  return h(
    student.student === viewer ? "tr.own" : "tr",
    h("td", figure(student.rank)),
    h("th", { scope: "row" }, text(student.student), student.student === viewer && [" ", chip("you", "call")]),
    h("td", bar(Math.abs(score) / furthest, score < 0 ? "bad" : "good"), h("b", figure(score))),
    ["bids", "awards", "correct"].map((name) => h("td", figure(student[name]))),
    h("td", student.violations ? chip(figure(student.violations), "bad") : "0"),
    h("td", `${figure(student.trust)}%`),
  );
}

function boardView() {
  const element = h("section.scroll");
  let drawn;

  function update(app) {
    const [board, viewer] = [app.model.board, app.viewer];
    if (board && drawn === board) return;
    drawn = board;
    if (!board) return fill(element, empty("There is no round yet. An instructor starts one with: bidhall round"));
    const students = studentsOn(board);
    const furthest = Math.max(...students.map(({ score }) => Math.abs(number(score))));
    const own = viewer && students.find(({ student }) => student === viewer);
    const heading = h(
      "header.row",
      h("h2", `Round of ${text(board.skill)}`),
      chip(text(board.status), toneOf(board.status)),
      h(
        "span",
        bar(number(board.finished) / number(board.tasks), "call"),
        `${figure(board.finished)} of ${counted(board.tasks, "task")} finished, ${figure(board.solved)} solved`,
      ),
      h("span.muted", `${figure(board.present)} of ${counted(board.students, "student")} · ${text(board.policy)}`),
    );
    const headings = Object.values(BOARD_HEADINGS).map((name) => h("th", { scope: "col" }, name));
    const rows = students.map((student) => boardRow(student, furthest, viewer));
    fill(
      element,
      heading,
      viewer &&
        h(
          "p.why",
          own
            ? `You are at rank ${figure(own.rank)}, with ${counted(own.score, "point")}.`
            : "You are not on this board.",
        ),
      h("article.card.board", h("table", h("tr", headings), rows)),
    );
  }

  return { name: "Board", element, update, suits: (events) => events.some(({ kind }) => kind === "board") };
}
