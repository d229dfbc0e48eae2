import { expect, test } from 'vitest';
import { inUnits, rowOf } from '../../scripts/docs/limits.ts';
import { sectionOf } from '../../scripts/docs/options.ts';
import { sourceOf } from '../../scripts/docs/source.ts';

const section = (members: string) => {
  const text = `interface BellOptions { ${members} }\n/** Rings. */\nexport function bell(options: BellOptions) {}`;
  return sectionOf(sourceOf('bell.ts', text), 'bell', 'bell', new Map());
};

test('an option is listed with its type and comment, and so are those inside it', () => {
  const rows = section(
    `/** What | it plays. */ tune: 'a' | 'b'; /** Again. */ repeat?: { /** Pause. */ after: Duration }`,
  );
  expect(rows.split('\n').slice(-3)).toEqual([
    "| `tune` (required) | `'a'` or `'b'` | What \\| it plays. |",
    '| `repeat` | object | Again. |',
    '| `repeat.after` (required) | duration | Pause. |',
  ]);
});

test('an option with no comment stops the generator', () => {
  expect(() => section('/** Its tune. */ tune: string; volume?: number')).toThrow('"volume" needs a doc comment');
});

test('a limit is given in the largest unit that keeps it whole', () => {
  const shown = [inUnits('waitMs', 90_000), inUnits('keptMs', 7_200_000), inUnits('fileBytesPerRun', 262_144)];
  expect([...shown, inUnits('items', 2000)]).toEqual(['90 s', '2 h', '256 KiB', '2,000']);
});

test('a limit that does not say what happens past it stops the generator', () => {
  expect(() => rowOf({ name: 'pageItems', heading: 'Requests', comment: 'Items in a page.' })).toThrow('pageItems');
});
