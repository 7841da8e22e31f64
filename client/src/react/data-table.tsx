// The component that shows a table.

import { type ReactNode, useId } from "react";

import { type TableCell, canDrillDown } from "../drill-down.ts";
import { formatCell } from "../format-cell.ts";
import { type Column, type Table, type TableRow, isDimension } from "../table.ts";
import { SEPARATOR, describeCell } from "./describe-cell.ts";
import { type TableNotes, withDefaults } from "./table-notes.ts";
import { UnmatchedFilters } from "./unmatched-filters.tsx";

interface Props {
  table: Table;
  /** The locale in which cells are formatted. The default is the browser's locale. */
  locale?: Intl.LocalesArgument;
  /** Replacements for the component's English text. */
  notes?: Partial<TableNotes>;
  /** If this is set, each cell that `drillDown` can open is a button, which calls this function. */
  onDrillDown?: ((cell: TableCell) => void) | undefined;
}

/** Shows a table, in a container that the user can focus and scroll with the keyboard. */
export function DataTable({ table, locale, notes: givenNotes, onDrillDown }: Props): ReactNode {
  const id = useId();
  const notes = withDefaults(givenNotes);
  const { columns, rows, other = [], totals } = table;

  /** Shows one value. `place` is left out for a row that cannot be opened. */
  function showValue(row: TableRow, column: Column, place?: TableCell["row"]): ReactNode {
    const text = formatCell(row[column.key], column, locale);
    const cell = place === undefined ? undefined : { row: place, column: column.key };
    if (!onDrillDown || !cell || !canDrillDown(table, cell)) return <bdi>{text}</bdi>;

    // A button needs something to click on, even if its cell is null.
    const shown = text || "—";
    const name = notes.openCell(shown, describeCell(table, cell, notes, locale).join(SEPARATOR));
    return (
      <button type="button" className="enact-cell" aria-label={name} onClick={() => onDrillDown(cell)}>
        <bdi>{shown}</bdi>
      </button>
    );
  }

  /** Shows the cells of a row that covers several groups, with its label in the column `labelled`. */
  function showSummary(row: TableRow, label: ReactNode, labelled: Column | undefined, place?: "totals"): ReactNode {
    return columns.map((column) => {
      if (column === labelled) {
        return (
          <th key={column.key} scope="row" data-type={column.type}>
            {label}
          </th>
        );
      }

      // A null dimension here means "any value", so it must not look like the group that has no value.
      const isBlank = isDimension(column) && (row[column.key] ?? null) === null;
      return (
        <td key={column.key} data-type={column.type}>
          {!isBlank && showValue(row, column, place)}
        </td>
      );
    });
  }

  const columnOfOther = columns.find((column) => isDimension(column) && !column.grain);
  const columnOfTotals = columns.slice(0, 1).find(isDimension);

  return (
    <div className="enact-table" role="group" aria-labelledby={table.caption ? id : undefined} tabIndex={0}>
      <UnmatchedFilters table={table} />
      <table>
        {table.caption && (
          <caption id={id}>
            <bdi>{table.caption}</bdi>
          </caption>
        )}
        <thead>
          <tr>
            {columns.map(({ key, label, type, description }) => (
              <th key={key} scope="col" data-type={type} title={description ?? undefined}>
                <bdi>{label}</bdi>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, place) => (
            <tr key={place}>
              {columns.map((column) => (
                <td key={column.key} data-type={column.type}>
                  {showValue(row, column, place)}
                </td>
              ))}
            </tr>
          ))}
          {other.map((row, place) => (
            <tr key={place} data-row="other">
              {showSummary(row, <em>{notes.other}</em>, columnOfOther)}
            </tr>
          ))}
        </tbody>
        {totals && (
          <tfoot>
            <tr data-row="totals">{showSummary(totals, notes.totals, columnOfTotals, "totals")}</tr>
          </tfoot>
        )}
      </table>
      {rows.length === 0 && other.length === 0 && <p className="enact-hint">{notes.empty}</p>}
      {table.truncated && <p className="enact-hint">{notes.truncated}</p>}
    </div>
  );
}
