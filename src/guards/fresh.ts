import type { Evidence } from '../define/context.ts';
import { type Duration, formatDuration } from '../time/duration.ts';
import { leavesOf } from '../values/field-path.ts';
import { clip } from '../values/text.ts';
import { naming } from './names.ts';
import {
  type Consequence,
  checksOf,
  type JudgedCall,
  PARTLY_KNOWN,
  type ReadyMadeGuard,
  resultOf,
} from './ready-made.ts';

export interface FreshOptions extends Consequence {
  /** The greatest age of a result when it is used. */
  within?: Duration;
  /** Requires results to have been read since the user last wrote, which keeps out those of an earlier topic. */
  sinceLastMessage?: boolean;
  /** The names of the tools whose results it checks. Default: all. */
  tools?: readonly string[];
}

/**
 * A guard that requires recent results. On an agent it checks the cited results, and also fails on one that `dated`
 * marked as stale. On an action it checks the latest result of each tool, and the latest for each value of the input,
 * such as an order's id. By default it denies, so that the model reads again.
 */
export function fresh(options: FreshOptions = {}): ReadyMadeGuard {
  const checks = checksOf('fresh', options, ['within', 'sinceLastMessage', 'tools']);
  const { within, sinceLastMessage, tools, otherwise = 'deny' } = options;
  checks.lists({ tools });
  const withinMs = within === undefined ? Infinity : checks.duration('within', within);
  const covers = (name = ''): boolean => tools?.includes(name) ?? true;

  function problemWith(call: JudgedCall): string | undefined {
    const { input, evidence, basis, proposedAt } = call;
    const old = basis?.find(({ source, outdated }) => outdated && covers(source));
    if (old) return `"${clip(old.quote, 100)}" is from an outdated record of "${old.source}". ${old.outdated}`;
    const known = evidence.filter(({ at }) => at <= proposedAt);
    const reads = known.filter(({ kind, name }) => kind === 'tool' && covers(name));
    const isUsed = (read: Evidence): boolean =>
      basis ? basis.some(({ entry }) => entry === read.entry) : isLatest(read, reads, input);
    const lastMessage = known.findLast(({ kind }) => kind === 'user');
    if ((call as { [PARTLY_KNOWN]?: boolean })[PARTLY_KNOWN]) {
      if (reads.length === 0)
        return `Nothing has been read in this conversation. Call ${tools?.join(' or ') ?? 'a tool'} first.`;
      if (sinceLastMessage && !lastMessage)
        return "The call came without the user's messages, so no result is known to be later.";
    }
    for (const { name, at } of reads.filter(isUsed)) {
      if (at.getTime() === 0) return `The result of "${name}" was not read through Belay, so its age is not known.`;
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
