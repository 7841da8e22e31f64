// Tests how `DataTable` shows the parts of a dataset's table.

// oxlint-disable-next-line no-unassigned-import
import "./dom.ts";

import assert from "node:assert/strict";
import { afterEach, test } from "node:test";

import { cleanup, fireEvent, render, screen } from "@testing-library/react";
import type { TableCell } from "enact-client";
import { DataTable } from "enact-client/react";
import { type ComponentProps, createElement as h } from "react";

import { BY_PROJECT } from "./tables.ts";

afterEach(cleanup);

function show(props: ComponentProps<typeof DataTable>): void {
  render(h(DataTable, { locale: "en", ...props }));
}

function cellsOf(selector: string): (string | null)[][] {
  return [...document.querySelectorAll(selector)].map((row) => [...row.children].map((cell) => cell.textContent));
}

test("the other row differs from a group of that name, and the totals are the footer", () => {
  show({ table: BY_PROJECT });

  assert.deepEqual(cellsOf("tbody tr"), [
    ["Other", "40", "50%"],
    ["", "7", ""],
    ["Other", "18", "10%"],
  ]);
  assert.deepEqual(cellsOf("tr[data-row=other]:has(th em)"), [["Other", "18", "10%"]]);
  assert.deepEqual(cellsOf("tfoot tr"), [["Total", "65", "25%"]]);
  assert.equal(screen.queryAllByRole("button").length, 0);
});

test("the other rows keep their time, and are labelled in the first dimension that has no grain", () => {
  const columns = [
    { key: "created", label: "Created", type: "date", grain: "month" },
    { key: "points", label: "Points", type: "integer", dimension: true },
    { key: "status", label: "Status", type: "text" },
    { key: "tasks", label: "Tasks", type: "integer" },
  ];
  const other = [{ created: "2026-02-01", points: null, status: null, tasks: 3 }];
  show({ table: { ...BY_PROJECT, columns, rows: [], other, totals: { created: null, tasks: 3 } } });

  assert.deepEqual(cellsOf(":is(tbody, tfoot) tr"), [
    ["Feb 2026", "Other", "", "3"],
    ["Total", "", "", "3"],
  ]);
  assert.equal(screen.queryByText("No rows."), null);
});

test("the label of the totals never hides a figure", () => {
  show({ table: { ...BY_PROJECT, columns: BY_PROJECT.columns.slice(1) } });
  assert.deepEqual(cellsOf("tfoot tr"), [["65", "25%"]]);
});

test("the message about an unmatched filter is text", () => {
  const message = "No row has “<img src=x>” as its Project.";
  show({ table: { ...BY_PROJECT, unmatched: [{ dimension: "project", value: "<img src=x>", similar: [], message }] } });
  assert.deepEqual([screen.getByRole("note").textContent, document.querySelector("img")], [message, null]);
});

test("only the cells that can be opened are buttons, and each says what it opens", () => {
  const opened: TableCell[] = [];
  show({ table: BY_PROJECT, onDrillDown: (cell) => opened.push(cell) });

  const buttons = screen.getAllByRole("button");
  assert.deepEqual(
    buttons.map((button) => button.getAttribute("aria-label")),
    [
      "40. Show the rows behind Tasks · Project: Other",
      "7. Show the rows behind Tasks · Project: None",
      "65. Show the rows behind Tasks · Total",
    ],
  );

  for (const button of buttons) fireEvent.click(button);
  assert.deepEqual(
    opened,
    [0, 1, "totals"].map((row) => ({ row, column: "tasks" })),
  );
});

test("a note can be replaced, and one that is undefined stays in English", () => {
  show({ table: BY_PROJECT, notes: { other: "Übrige", totals: undefined } });
  assert.deepEqual(
    screen.getAllByRole("rowheader").map((cell) => cell.textContent),
    ["Übrige", "Total"],
  );
});
