import { expect, test } from 'vitest';
import { planRuns } from '../../chaos/drill/plan.ts';
import { BUILT_IN_FAULTS } from '../../chaos/faults/built-in.ts';
import { compileRules } from '../../chaos/rules/compile.ts';
import { PACK_NAMES, packRules } from '../../chaos/rules/packs.ts';
import { INJECTION_POINTS } from '../../runtime/runtime.ts';
import { TARGETS } from '../../src/define/fault.ts';

const packed = compileRules(packRules(PACK_NAMES));
const has = (name: string, rest: object) =>
  expect(packed.filter(({ fault }) => fault.name === name)).toEqual(
    expect.arrayContaining([expect.objectContaining(rest)]),
  );
const given = (params: object) => expect.objectContaining(params);

test('the model pack holds the 65 of the published set', () => {
  const timings = [{ times: 1 }, { times: 3 }, { times: Infinity, probability: 1 }, { probability: 0.3 }];
  const published = [
    ...['error_text', 'timeout_text', 'empty', 'truncated', 'wrong_encoding', 'wrong_shape'].flatMap((name) =>
      ['text', 'arguments'].flatMap((on) => timings.map((timing) => [name, { params: { on }, ...timing }])),
    ),
    ...['error_text', 'timeout_text', 'wrong_shape'].flatMap((name) =>
      [1, 2, 3].map((from) => [name, { params: {}, from, times: 1 }]),
    ),
    ['server_error', { params: { status: 503, latency_ms: 1000 } }],
    ['truncated', { params: { finish_reason: 'length' } }],
    ...['content_filter', 'html_page', 'previous_reply', 'stale_argument', 'wrong_id', 'api_latency_spike'].map(
      (name) => [name, {}],
    ),
  ];
  expect(published).toHaveLength(65);
  for (const [name, rest] of published) has(name, { ...rest, id: expect.stringMatching(/^model\//) });
});

test('every fault, every target and a kill at every point are in some pack', () => {
  const namesOf = (faults) => new Set(faults.map(({ type, name }) => `${type}/${name}`));
  expect(namesOf(packed.map(({ fault }) => fault))).toEqual(namesOf(BUILT_IN_FAULTS));
  expect(new Set(packed.map(({ target }) => target))).toEqual(new Set(Object.keys(TARGETS)));
  for (const point of INJECTION_POINTS) has('sigkill', { params: given({ point }) });
});

/** In the first input's baseline no rule matches. In the second, those that pass the test match four calls. */
function plan(options = {}, matches = (_id: string) => true) {
  const seen = packed.filter(({ id }) => matches(id) && !/doubt-stored|looked-up|look_up/.test(id));
  const survey = Object.fromEntries(seen.map(({ id }) => [id, { matched: 4, fired: 0, missing_variable: 0 }]));
  return planRuns({ seed: 1, own: [], packed, surveys: [{}, survey], ...options });
}

test('each rule gets one run, on an input and at a call that it matched, or is listed as skipped', () => {
  const { planned, skipped } = plan({}, (id) => !id.startsWith('memory/'));
  expect(skipped).toEqual(packRules(['memory']).map(({ id }) => id));
  const used = new Set(planned.flatMap(({ rules }) => rules.map(({ id }) => id)));
  expect([used.size + skipped.length, planned.length]).toEqual([packed.length, used.size - 2]);
  expect(new Set(planned.map(({ input }) => input))).toEqual(new Set([1]));
  const starts = planned.flatMap(({ rules: [{ schedule }] }) => schedule?.nth ?? []);
  expect(new Set(starts)).toEqual(new Set([1, 2, 3, 4]));
});

test('a crash while a write is in doubt comes after a lost reply', () => {
  const { rules } = plan().planned.find(({ packRule }) => packRule.id === 'crashes/sigkill.doubt-stored.once');
  expect(rules.map(({ inject }) => inject.fault)).toEqual(['reply_lost', 'sigkill']);
});

test('a short drill samples every pack evenly, and its seed decides the sample', () => {
  const sample = (seed: number) =>
    plan({ seed, runs: 2 * PACK_NAMES.length }).planned.map(({ packRule }) => packRule.id);
  for (const seed of [1, 2, 3]) {
    const packs = sample(seed).map((id) => id.split('/')[0]);
    expect(packs.sort()).toEqual([...PACK_NAMES, ...PACK_NAMES].sort());
  }
  expect(sample(1)).toEqual(sample(1));
  expect(sample(2)).not.toEqual(sample(1));
});
