// The component that shows a table.

import { type ReactNode, useId } from "react";

import { type Table, formatCell } from "../table.ts";

interface Props {
  table: Table;
  /** The locale in which cells are formatted. The default is the browser's locale. */
  locale?: Intl.LocalesArgument;
  /** The notes to show if the table is empty or truncated. The defaults are in English. */
  notes?: { empty?: string; truncated?: string };
}

/** Shows a table, in a container that the user can focus and scroll with the keyboard. */
export function DataTable({ table, locale, notes }: Props): ReactNode {
  const id = useId();
  return (
    <div className="enact-table" role="group" aria-labelledby={table.caption ? id : undefined} tabIndex={0}>
      <table>
        {table.caption && (
          <caption id={id}>
            <bdi>{table.caption}</bdi>
          </caption>
        )}
        <thead>
          <tr>
            {table.columns.map(({ key, label, type, description }) => (
              <th key={key} scope="col" data-type={type} title={description ?? undefined}>
                <bdi>{label}</bdi>
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {table.rows.map((row, place) => (
            <tr key={place}>
              {table.columns.map((column) => (
                <td key={column.key} data-type={column.type}>
                  <bdi>{formatCell(row[column.key], column, locale)}</bdi>
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
      {table.rows.length === 0 && <p className="enact-hint">{notes?.empty ?? "No rows."}</p>}
      {table.truncated && <p className="enact-hint">{notes?.truncated ?? "There are more rows than these."}</p>}
    </div>
  );
}
