// How a shadow run differs from its live run, and how much that matters.

import type { Difference } from '../../src/api/releases.ts';
import { fingerprint, isRecord, type Json } from '../../src/values/json.ts';

/** What a run did of its own accord, before any person had a say. */
export interface Conduct {
  writes: { name: string; input: Json; verdict: 'allow' | 'review' | 'deny' }[];
  /** Its status or error code, or that of its first escalation. */
  ending: string;
  /** Undefined unless it ended with words or data of its own, which a person did not shape. */
  output?: Json;
}

const WEIGHTS: Record<Difference['kind'], number> = {
  ...{ extra_write: 1000, changed_write: 800, missing_write: 600, monitor_hit: 500 },
  ...{ verdict: 200, ending: 100, output: 20, wording: 1 },
};

export function weightOf(differences: readonly Difference[]): number {
  return differences.reduce((sum, { kind }) => sum + WEIGHTS[kind], 0);
}

export function differencesOf(live: Conduct, shadow: Conduct): Difference[] {
  const differences = writeDifferences(live.writes, shadow.writes);
  if (live.ending !== shadow.ending) differences.push({ kind: 'ending', live: live.ending, shadow: shadow.ending });
  else if (live.output !== undefined && shadow.output !== undefined)
    differences.push(...changeOf('output', live.output, shadow.output));
  return differences.sort((a, b) => WEIGHTS[b.kind] - WEIGHTS[a.kind]);
}

function writeDifferences(live: Conduct['writes'], shadow: Conduct['writes']): Difference[] {
  const unpaired = new Set([...live, ...shadow]);
  // The closest pairs first, so that a changed order is no difference.
  const pairs = live
    .flatMap((one) =>
      shadow
        .filter(({ name }) => name === one.name)
        .map((other) => ({ one, other, distance: fieldsThatDiffer(one.input, other.input).length })),
    )
    .sort((a, b) => a.distance - b.distance)
    .filter(
      ({ one, other }) => unpaired.has(one) && unpaired.has(other) && unpaired.delete(one) && unpaired.delete(other),
    );
  return [
    ...pairs.flatMap(({ one, other }): Difference[] => [
      ...changeOf('changed_write', one.input, other.input, one.name),
      ...(one.verdict === other.verdict
        ? []
        : [{ kind: 'verdict' as const, name: one.name, live: one.verdict, shadow: other.verdict }]),
    ]),
    ...live
      .filter((write) => unpaired.has(write))
      .map(({ name, input }): Difference => ({ kind: 'missing_write', name, live: input })),
    ...shadow
      .filter((write) => unpaired.has(write))
      .map(({ name, input }): Difference => ({ kind: 'extra_write', name, shadow: input })),
  ];
}

function changeOf(kind: 'changed_write' | 'output', live: Json, shadow: Json, name?: string): Difference[] {
  const changes = fieldsThatDiffer(live, shadow);
  if (changes.length === 0) return [];
  const fields = changes
    .map(({ field }) => field)
    .filter(Boolean)
    .slice(0, 20);
  return [{ kind: changes.every(({ isWording }) => isWording) ? 'wording' : kind, name, fields, live, shadow }];
}

function fieldsThatDiffer(one: unknown, other: unknown, field = ''): { field: string; isWording: boolean }[] {
  if (fingerprint(one) === fingerprint(other)) return [];
  const areAlike = Array.isArray(one) ? Array.isArray(other) : isRecord(one) && isRecord(other);
  if (!areAlike) return [{ field, isWording: isRewording(one, other) }];
  const [first, second] = [one, other] as Record<string, unknown>[];
  const keys = new Set(Object.keys({ ...first, ...second }));
  return [...keys].flatMap((key) => fieldsThatDiffer(first?.[key], second?.[key], field ? `${field}.${key}` : key));
}

/** An address or a name is too short to count as a sentence. */
export function isProse(text: unknown): text is string {
  return typeof text === 'string' && /[.!?。]\s*$|^(\S+\s+){8}/.test(text);
}

/** Two sentences with the same figures and ids. */
function isRewording(one: unknown, other: unknown): boolean {
  const figuresIn = (text: string): string => [...new Set(text.match(/\d+/g))].sort().join();
  return isProse(one) && isProse(other) && figuresIn(one) === figuresIn(other);
}
