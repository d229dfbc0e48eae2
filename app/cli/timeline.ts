import { describeEntry, tokensOf } from '../../chaos/reports/describe-entry.ts';
import type { TraceEntry } from '../../src/api/resources.ts';
import { branchLabels } from '../../src/record/branches.ts';
import type { Entry, ModelReply } from '../../src/record/entries.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { brief } from './terminal.ts';

/** A run's journal as lines to read from top to bottom. Values are cut short unless `full`. */
export function timeline(trace: TraceEntry[], { full }: { full: boolean }): string[] {
  const show = (value: unknown): string => brief(value, full ? Infinity : undefined);
  const startedAt = Date.parse(trace[0]?.at ?? '');
  const lines = trace.flatMap((traced) => {
    const [first, ...rest] = describeEntry(traced as unknown as Entry, show);
    if (first === undefined) return [];
    const time = `+${formatDuration(Math.max(0, Date.parse(traced.at) - startedAt))}`.padStart(8);
    const branch = traced.strand === 'main' ? '' : `[${branchLabels(traced.strand).join(' > ')}] `;
    const indent = ['message', 'end', 'retry'].includes(traced.kind) ? '' : '  ';
    return [`${time}  ${branch}${indent}${first}`, ...rest.map((line) => `${' '.repeat(14)}${line}`)];
  });
  const replies = trace
    .filter(({ kind, data }) => kind.startsWith('model-') && data.tokens)
    .map(({ data }) => data as unknown as ModelReply);
  // Belay sees nothing of an outside agent's model.
  const [opening] = trace as unknown as Entry[];
  if (opening?.kind === 'message' && opening.data.message.kind === 'call') return lines;
  return [...lines, '', `${replies.length} model replies, ${tokensOf(replies)}`];
}
