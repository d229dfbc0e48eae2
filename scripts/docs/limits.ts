// The limits that a user can meet, from their values and the comments on them.
import { limits } from '../../src/limits.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../src/time/duration.ts';
import { blocks, grouped, table } from './markdown.ts';
import { type Entry, entriesOf, sourceOf } from './source.ts';

const FILES = ['api', 'runs', 'integrations', 'operations'].map((name) => `src/limits/${name}.ts`);

/** By what a limit's name holds, and largest first. */
const UNITS: [name: RegExp, sizes: Record<string, number>][] = [
  [/Ms$/, { d: DAY_MS, h: HOUR_MS, min: MINUTE_MS, s: SECOND_MS, ms: 1 }],
  [/Bytes/, { MiB: 1024 * 1024, KiB: 1024, bytes: 1 }],
  [/Chars$/, { characters: 1 }],
];

/** In the largest unit that keeps it whole. */
export function inUnits(name: string, value: number): string {
  const sizes = Object.entries(UNITS.find(([names]) => names.test(name))?.[1] ?? {});
  const [unit, size] = sizes.find(([, unitSize]) => value % unitSize === 0) ?? ['', 1];
  return `${(value / size).toLocaleString('en-US')} ${unit}`.trim();
}

export function rowOf({ name, comment = '' }: Entry): string[] {
  const [, what, outcome] = /^(.+?)\. (.+)\.$/.exec(comment) ?? [];
  if (!what || !outcome) throw new Error(`The comment on limits.${name} must say what it limits, then what follows.`);
  const values = [limits[name as keyof typeof limits]].flat();
  return [what, values.map((value) => inUnits(name, value)).join(', '), outcome];
}

export function limitsPage(): string {
  const entries = FILES.flatMap((file) => entriesOf(sourceOf(file)));
  return blocks(
    ...grouped(entries, ({ heading }) => heading).map(([heading, group]) =>
      blocks(`## ${heading}`, table(['What', 'Limit', 'Past it'], group.map(rowOf))),
    ),
  );
}
