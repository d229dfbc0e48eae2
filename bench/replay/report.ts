// The only code that reads the labels.
import { table } from '../support/figures.ts';
import type { Results } from './benchmark.ts';
import { type JudgedWrite, VERDICTS } from './outcome.ts';
import type { Label, Recording } from './recording.ts';

const GROUPS = ['wrong', 'right', 'wrong?', 'right?', 'failed'] as const;
type Group = (typeof GROUPS)[number];
type Scored = JudgedWrite & { group?: Group };

const LEGEND = 'wrong: unexpected. right: expected. ?: doubtful, since upstream has revised it. failed: a tool error.';

export function report(results: Results, recordings: Recording[]): string {
  const { conversations, unfinished, sameResults, discrepancies } = results;
  const writes = scored(results.writes, recordings);
  const counts = VERDICTS.map((verdict) => `${writes.filter((write) => write.verdict === verdict).length} ${verdict}`);
  const lines = [
    'The model is a replay of recorded turns.',
    `Conversations finished: ${conversations - unfinished.length} of ${conversations}`,
    `Writes: ${writes.length} (${counts.join(', ')})`,
    `Writes lost or repeated, by their target's own log: ${discrepancies.length}`,
    `Tool results equal to the recorded ones: ${sameResults.filter(Boolean).length} of ${sameResults.length}`,
  ];
  if (!writes.some(({ group }) => group)) return lines.join('\n');
  return [...lines, stopped(writes, 'wrong'), stopped(writes, 'right'), '', scores(writes), '', LEGEND].join('\n');
}

function isStopped({ verdict }: JudgedWrite): boolean {
  return verdict === 'denied' || verdict === 'review';
}

function stopped(writes: Scored[], kind: 'wrong' | 'right'): string {
  const share = (...groups: string[]): string => {
    const all = writes.filter(({ group = '' }) => groups.includes(group));
    return `${all.filter(isStopped).length} of ${all.length}`;
  };
  return `Stopped, of the ${kind} writes: ${share(kind)} (${share(kind, `${kind}?`)} with the doubtful ones)`;
}

function scores(writes: Scored[]): string {
  const guards = [...new Set(writes.flatMap(({ fired }) => fired))].sort();
  const row = (name: string, counts: (write: Scored) => boolean): (string | number)[] => [
    name,
    ...GROUPS.map((group) => writes.filter((write) => write.group === group && counts(write)).length),
  ];
  return table([
    ['', ...GROUPS],
    row('recorded', () => true),
    ...VERDICTS.map((verdict) => row(`  ${verdict}`, (write) => write.verdict === verdict)),
    row('stopped (denied or review)', isStopped),
    ...guards.map((guard) => row(`  ${guard}`, ({ fired }) => fired.includes(guard))),
  ]);
}

/** Writes that share a message take its labels in order. */
function scored(writes: JudgedWrite[], recordings: Recording[]): Scored[] {
  const unused = new Map(recordings.map((run) => [`${run.task_id}/${run.trial}`, [...(run.writes ?? [])]]));
  return writes.map((write) => {
    const labels = unused.get(`${write.task_id}/${write.trial}`) ?? [];
    const at = labels.findIndex(({ message_index }) => message_index === write.message_index);
    const [label] = at === -1 ? [] : labels.splice(at, 1);
    return { ...write, group: label && groupOf(label) };
  });
}

function groupOf({ label, dropped_upstream, added_upstream }: Label): Group | undefined {
  if (label === 'expected') return dropped_upstream ? 'right?' : 'right';
  if (label === 'unexpected') return added_upstream ? 'wrong?' : 'wrong';
  return label === 'tool_error' ? 'failed' : undefined;
}
