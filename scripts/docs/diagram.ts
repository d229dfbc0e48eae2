// Draws the write engine's table, for docs/architecture.md.
import { type Clause, TABLE } from '../../runtime/writes/table.ts';

/** One arrow for each pair of statuses, named by the events that lead along it. */
export function writeDiagram(): string {
  const arrows = new Map<string, Set<string>>();
  for (const [event, clauses] of Object.entries(TABLE)) {
    for (const { from, to } of clauses as Clause[]) {
      if (!to || from === 'any') continue;
      for (const arrow of from.filter((status) => status !== to).map((status) => `${status} --> ${to}`)) {
        arrows.set(arrow, (arrows.get(arrow) ?? new Set()).add(event));
      }
    }
  }
  const lines = Array.from(arrows, ([arrow, events]) => `  ${arrow}: ${[...events].join(', ')}`);
  return ['```mermaid', 'stateDiagram-v2', '  [*] --> proposed', ...lines, '```'].join('\n');
}
