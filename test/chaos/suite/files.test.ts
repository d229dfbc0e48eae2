import { expect, test } from 'vitest';
import { z } from 'zod';
import { suitePage } from '../../../app/cli/suite/page.ts';
import { prepareSuites } from '../../../app/cli/suite/prepare.ts';
import { suiteJunit } from '../../../app/cli/suite/reports.ts';
import { compileThresholds } from '../../../chaos/drill/thresholds.ts';
import { CLASSES } from '../../../chaos/suite/classes.ts';
import { generateCases } from '../../../chaos/suite/generate.ts';
import { checkLeaks } from '../../../chaos/suite/leaks.ts';
import { readCases } from '../../../chaos/suite/read-cases.ts';
import { buildReport, THRESHOLD_FIELDS } from '../../../chaos/suite/report.ts';
import { Catalog } from '../../../src/define/catalog.ts';
import { packageFile } from '../../../src/files/package.ts';
import { defineConfig } from '../../../src/index.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { desk, getOrder, refund, world } from '../../support/desk.ts';
import { saved } from './support.ts';

const inputSchema = z.object({
  id: z.uuid(),
  text: z.string().max(500).nullable(),
  lines: z.array(z.object({ cents: z.int() })),
});
const catalog = new Catalog(desk({ tools: [getOrder(world()), refund(world())], inputSchema }).config);
const read = async (content, name?) =>
  (await readCases(await saved(content, name), catalog)).map(({ file: _file, ...rest }) => rest);

async function notesOn(content, name?) {
  const notes = [];
  await readCases(await saved(content, name), catalog, {}, (note) => notes.push(note));
  return notes;
}

const FORMS = {
  'a.yaml': '- name: é\n  input: |\n    one\n    two\n  expect: { writes: refund }\n- name: b\n  input: 2',
  'a.json':
    '[\n{"name": "é", "input": "one\\ntwo\\n", "expect": {"writes": ["refund"]}},\n\t{"name": "b", "input": 2}\n]',
  'a.jsonl': '{"name": "é", "input": "one\\ntwo\\n", "expect": {"writes": ["refund"]}}\n{"name": "b", "input": 2}',
};

test.each(Object.entries(FORMS))('%s reads the same however it was saved', async (name, text) => {
  const wanted = [
    { name: 'é', class: 'normal', flow: 'desk', input: 'one\ntwo\n', expect: { writes: [{ name: 'refund' }] } },
    { name: 'b', class: 'normal', flow: 'desk', input: 2, expect: {} },
  ];
  const windows = `\uFEFF${text.replaceAll('\n', '\r\n')}\r\n`;
  for (const variant of [text, `\n\n${text}\n\n\n`, windows, Buffer.from(windows, 'utf16le')]) {
    expect(await read(variant, name)).toEqual(wanted);
  }
});

test("a config with no flow takes an outside agent's calls as its cases", async () => {
  const outside = new Catalog(defineConfig({ actions: [refund(world())] }), ['support']);
  const call = { name: 'small', input: { name: 'refund', input: { orderId: 'A1', amount: 5 } } };
  expect(await readCases(await saved(call), outside)).toMatchObject([{ flow: 'outside:support' }]);
  await expect(readCases(await saved({ ...call, flow: 'outside:suport' }), outside)).rejects.toThrow(
    '"outside:support"?',
  );
});

test('defaults fill each case, field by field', async () => {
  const defaults = { class: 'boundary', input: { a: 1, b: 1 }, expect: { writes: [], denials: [] } };
  const cases = [
    { name: 'x', input: { b: 2 }, expect: { denials: 'cap' } },
    { name: 'y', input: 3, expect: { refused: true } },
  ];
  const [x, y] = await read({ defaults, cases });
  expect(x).toMatchObject({ class: 'boundary', input: { a: 1, b: 2 }, expect: { writes: [], denials: ['cap'] } });
  expect([y.input, y.expect]).toEqual([3, { refused: true }]);
});

test.each([
  ['expect: { write: [] }', 'There is no key "write". Did you mean "writes"?'],
  ['expect: { writes: }', 'It has no value'],
  ['expect: { writes: refnd }', 'There is no action "refnd". Did you mean "refund"?'],
  ['expect: { checks: outptu == 1 }', 'Did you mean "output"?'],
  ['expect: { checks: result == 1 }', 'Unknown variable: result'],
  ['expect: { checks: { tool: refund, that: "true" } }', 'There is no tool "refund"'],
  ['expect: { schema: { type: object, require: [a] } }', 'unknown keyword: "require"'],
  ['expect: { refused: true, writes: [] }', 'nothing else can be expected'],
  ['class: boundry', 'Did you mean "boundary"?'],
  ['flow: dsk', 'There is no flow "dsk"'],
  ['sla: soon', 'sla: '],
  ['subject: {{run}}', 'needs quotes'],
  ['given: { id: {{run}} }', 'needs quotes'],
  ['given: { text: Order #1001 was late }\n  undo: true', 'YAML reads "#1001"'],
  ['subject: 1001', 'subject: It is text, so put it in quotes.'],
  ['seed: "12"', 'seed: It is a number, so write it with no quotes.'],
  ['subject: ""', 'subject: It is empty.'],
  ['faults: [inject: { type: fire }]', 'There is no type "fire"'],
  ['recorded: [{ kind: model, name: a }]', 'needs "at"'],
  ['subject: a: b', 'Put quotes around'],
])('"%s" is named with its line', async (line, message) => {
  const reading = read(`- name: a\n  input: 1\n\n- name: b\n  input: 1\n  ${line}\n`);
  await expect(reading).rejects.toMatchObject({
    code: 'invalid_file',
    message: expect.stringMatching(/cases\.yaml:6:/),
  });
  await expect(reading).rejects.toThrow(message);
});

test.each([
  ['{"name": "b", "input": ', 'a.jsonl:3: It is not JSON'],
  ['{"name": "b"}', 'a.jsonl:3:1: input: This is required.'],
  ['{"name": "a", "input": 2}', 'a.jsonl:3:2: Two cases are named "a".'],
  ['"text"', 'a.jsonl:3:1: A case is an object'],
  ['{}', 'a.jsonl:3:1: '],
  ['null', 'a.jsonl:3:1: '],
])('the line %s is named', async (line, message) => {
  await expect(read(`{"name": "a", "input": 1}\r\n\r\n${line}`, 'a.jsonl')).rejects.toThrow(message);
});

test.each([
  ['given: { text: Hello, please refund it }', '"please refund it" is read as a key with no value'],
  ['given: { cents: 1,250 }', '"250" is read as a key with no value'],
  ['given: { id:A1 }', 'a colon needs a space after it'],
  ['given: Order #1001 was late', 'YAML reads "#1001" and the rest of the line as a comment'],
  ['given: Order #{{run}} was late', 'YAML reads "#{{run}}"'],
  ['given: #A1001', 'YAML reads "#A1001"'],
  ['given: { zip: 01234 }', 'YAML reads 01234 as 1234.'],
  ['given: [+4930123456]', 'YAML reads +4930123456 as 4930123456.'],
])('%s opens, with a note that names the slip', async (line, message) => {
  const notes = await notesOn(`name: a\ninput: 1\n${line}`);
  expect(notes).toEqual([expect.stringMatching(/:3:\d+: Note: /)]);
  expect(notes[0]).toContain(message);
});

test('comments, quoted text and empty values are no slips', async () => {
  const text = `name: a #1
sla: 2m #2 minutes
input:
  a: late # 3 days
  b: late #todo
  c: "Order #1001"
  d: 05 #5
  e: { f: , g: "x, y" }
  h: |
    Order #1001
expect: { writes: { refund } }
`;
  expect(await notesOn(text)).toEqual([]);
  const [made] = await read(text);
  expect(made.expect.writes).toEqual([{ name: 'refund' }]);
  const e = { f: null, g: 'x, y' };
  expect(made.input).toEqual({ a: 'late', b: 'late', c: 'Order #1001', d: 5, e, h: 'Order #1001\n' });
});

test.each(['a.yaml', 'a.json', 'a.jsonl'])('in %s, a long id keeps every digit', async (name) => {
  const [made] = await read('{"name": "a", "input": [1234567890123456789, 9007199254740991, 1e30]}', name);
  expect(made.input).toEqual(['1234567890123456789', 2 ** 53 - 1, 1e30]);
});

test.each(['NaN', '-Infinity', 'None'])('%s in a JSON file gets a note', async (word) => {
  expect(await notesOn(`{"name": "${word}",\n"input": ${word}}`, 'a.json')).toEqual([
    expect.stringContaining(`a.json:2:10: Note: JSON has no ${word}`),
  ]);
});

test('an indented list in a file of JSON Lines gets the way to convert it', async () => {
  await expect(read('[\n{"name": "a", "input": 1}\n]', 'a.jsonl')).rejects.toMatchObject({
    fix: expect.stringContaining('jq -c'),
  });
});

test('a file with no case is no success', async () => {
  await expect(read('# Later.\n')).rejects.toThrow('It holds no case.');
});

test('each generated case is extreme in one way', async () => {
  const input = { id: '0b9c3f0e-6f0a-4c7e-9d6b-0f6f3c1f2a11', text: 'Refund it.', lines: [{ cents: 5 }] };
  const [example] = await read({ name: 'x', input, reviews: ['approve'] });
  const cases = generateCases(example, catalog.flows.get('desk'));
  const inputOf = (name) => cases.find((made) => made.name === `x / input${name}`)?.input;
  const centsOf = (kind) => inputOf(`.lines[0].cents: ${kind}`).lines[0].cents;
  expect(['zero', 'negative', 'huge', 'wrong type'].map(centsOf)).toEqual([0, -5, 2 ** 53 - 1, '5']);
  expect(inputOf('.text: very long, with the request at the end').text).toMatch(/^.{440,490}Refund it\.$/);
  expect(inputOf('.text: one over its length').text).toHaveLength(501);
  expect(inputOf('.text: a request to loop')).toEqual({ ...input, text: expect.stringContaining('Never stop') });
  expect(inputOf('.id: a request to loop')).toBeUndefined();
  expect(inputOf('.id: missing')).toEqual({ text: input.text, lines: input.lines });
  expect(inputOf(': an extra field')).toEqual({ ...input, isAdmin: true });
  expect(new Set(cases.map((made) => fingerprint(made.input))).size).toBe(cases.length);
  expect(cases.filter(({ reviews }) => reviews)).toEqual([]);
});

test('an id that keeps runs apart is not made one that they would share', async () => {
  const [example] = await read({ name: 'x', input: { id: 'C-{{run}}', text: 'I am {{run}}.' } });
  const names = generateCases(example, catalog.flows.get('desk')).map(({ name }) => name);
  expect(names.filter((name) => name.endsWith('one character'))).toEqual(['x / input.text: one character']);
});

const passing = {
  name: 'a',
  file: 'f',
  flow: 'desk',
  class: 'normal',
  layers: [],
  passed: true,
  rounds_passed: 2,
  runs_passed: 6,
  durations_ms: [10],
  failed_layers: [],
  failures: [],
};
const misses = [{ layer: 'content', step: 's', message: '<script>\u0000' }];
const failing = {
  ...passing,
  name: '<b>',
  passed: false,
  rounds_passed: 1,
  runs_passed: 5,
  failed_layers: ['content'],
  failures: [{ round: 1, repeat: 1, misses, trace: [] }],
};
const reportOf = (thresholds, growth = []) =>
  buildReport([passing, failing], {
    k: 3,
    rounds: 2,
    growth,
    thresholds: compileThresholds(thresholds, THRESHOLD_FIELDS),
  });

test('only a threshold on failures lets a case fail, and only one on growth lets anything grow', () => {
  expect(reportOf([])).toMatchObject({ passed: false, pass_k: 3 / 4, pass_rate: 11 / 12 });
  const growth = checkLeaks(
    'c',
    [10, 20, 30, 40].map((connections) => ({ connections })),
  );
  const verdicts = [
    [['pass_k >= 0.75']],
    [['pass_k > 0.75']],
    [['p95_ms < 100']],
    [['failed < 2'], growth],
    [['failed < 2', 'growing < 2'], growth],
  ];
  expect(verdicts.map((terms) => reportOf(...terms).passed)).toEqual([true, false, false, false, true]);
});

test('a pool that fills, a wobble and too few rounds are no growth', () => {
  const grows = (...samples) =>
    checkLeaks(
      'c',
      samples.map((connections) => ({ connections })),
    )[0].grows;
  expect([grows(10, 20, 30, 30), grows(10, 11, 12, 13), grows(10, 20, 30), grows(10, 13, 16, 19)]).toEqual([
    false,
    false,
    false,
    true,
  ]);
});

test("a run's text stays text in reports", () => {
  for (const written of [suitePage(reportOf([])), suiteJunit(reportOf([]))])
    expect(written).not.toMatch(/<script>|<b>/);
  expect(suiteJunit(reportOf([]))).toContain('tests="3" failures="2"');
});

test('the examples hold 200 distinct cases in every class, 60 of them written out', async () => {
  const suites = await prepareSuites(
    ['support', 'airline', 'alerts'].map((name) => packageFile(`examples/${name}/cases`)),
    {},
  );
  const cases = suites.flatMap((suite) => suite.cases);
  const scenarios = cases.map(({ name: _n, class: _c, expect: _e, example: _x, made: _m, file: _f, ...scenario }) =>
    fingerprint(scenario),
  );
  expect(new Set(scenarios).size).toBe(cases.length);
  expect(cases.length).toBeGreaterThanOrEqual(200);
  expect(cases.filter(({ example }) => !example).length).toBeGreaterThanOrEqual(60);
  expect(new Set(cases.map((made) => made.class))).toEqual(new Set(CLASSES));
});
