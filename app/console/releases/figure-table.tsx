import type { VNode } from 'preact';

/** The first cell of a row names it. */
export function FigureTable({ columns, rows }: { columns: string[]; rows: [string, ...(string | number)[]][] }): VNode {
  return (
    <table class="figure-table">
      <ColumnHeads columns={columns} />
      <tbody>
        {rows.map(([name, ...figures]) => (
          <tr key={name}>
            <th scope="row">{name}</th>
            {figures.map((figure, column) => (
              <td key={column}>{figure.toLocaleString('en')}</td>
            ))}
          </tr>
        ))}
      </tbody>
    </table>
  );
}

export function ColumnHeads({ columns }: { columns: string[] }): VNode {
  return (
    <thead>
      <tr>
        {columns.map((column) => (
          <th key={column} scope="col">
            {column}
          </th>
        ))}
      </tr>
    </thead>
  );
}
