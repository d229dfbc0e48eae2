import type { Evidence } from '../define/context.ts';
import { type Duration, formatDuration } from '../time/duration.ts';
import { leavesOf } from '../values/field-path.ts';
import { clip } from '../values/text.ts';
import { naming } from './names.ts';
import { type Consequence, checksOf, type JudgedCall, type ReadyMadeGuard, resultOf } from './ready-made.ts';

export interface FreshOptions extends Consequence {
  /** How long before it is used a result may have been read. */
  within?: Duration;
  /** It must have been read since the user last wrote, which keeps an earlier topic's results out. */
  sinceLastMessage?: boolean;
  /** Default: all. */
  tools?: readonly string[];
}

/**
 * On an agent it judges the results that are cited, none of which may be marked by its tool's `dated`. On an action it
 * judges the latest result of each tool, and the latest for each value of the input, such as its order id. Default: deny, which has the model read again.
 */
export function fresh(options: FreshOptions = {}): ReadyMadeGuard {
  const checks = checksOf('fresh', options, ['within', 'sinceLastMessage', 'tools']);
  const { within, sinceLastMessage, tools, otherwise = 'deny' } = options;
  checks.lists({ tools });
  const withinMs = within === undefined ? Infinity : checks.duration('within', within);
  const covers = (name = ''): boolean => tools?.includes(name) ?? true;

  function problemWith({ input, evidence, basis, proposedAt }: JudgedCall): string | undefined {
    const old = basis?.find(({ source, outdated }) => outdated && covers(source));
    if (old) return `"${clip(old.quote, 100)}" is from an outdated record of "${old.source}". ${old.outdated}`;
    const known = evidence.filter(({ at }) => at <= proposedAt);
    const reads = known.filter(({ kind, name }) => kind === 'tool' && covers(name));
    const isUsed = (read: Evidence): boolean =>
      basis ? basis.some(({ entry }) => entry === read.entry) : isLatest(read, reads, input);
    const lastMessage = known.findLast(({ kind }) => kind === 'user');
    for (const { name, at } of reads.filter(isUsed)) {
      const ageMs = proposedAt.getTime() - at.getTime();
      if (ageMs > withinMs) return `The result of "${name}" is ${formatDuration(ageMs)} old. Read it again.`;
      if (sinceLastMessage && lastMessage && at < lastMessage.at) {
        return `The result of "${name}" is from before the user's last message. Read it again.`;
      }
    }
    return undefined;
  }
  return naming<ReadyMadeGuard>({ tools }, async (call) => resultOf(problemWith(call), otherwise));
}

/** A new read of order B says nothing of order A, so the latest read that was asked about a written value counts too. */
function isLatest(read: Evidence, reads: Evidence[], written: unknown): boolean {
  const valuesIn = (value: unknown): unknown[] => Array.from(leavesOf(value), ([leaf]) => leaf);
  const later = reads.slice(reads.indexOf(read) + 1).filter(({ name }) => name === read.name);
  const about = valuesIn(read.input).filter((value) => typeof value !== 'boolean' && valuesIn(written).includes(value));
  return later.length === 0 || about.some((value) => !later.some(({ input }) => valuesIn(input).includes(value)));
}
