import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { answerOf, partsOf, returnedFor } from '../../activities/model/recorded.ts';
import { whyMissing } from '../../chaos/recording/changes.ts';
import { readSections } from '../../chaos/recording/file.ts';
import { Recorder } from '../../chaos/recording/recorder.ts';
import { Recording } from '../../chaos/recording/recording.ts';
import { digestOf, keyOf } from '../../src/replies/format.ts';
import { Placeholders } from '../../src/replies/placeholders.ts';
import { DAY_MS } from '../../src/time/duration.ts';
import { scratch } from './suite/support.ts';

const MONDAY = new Date('2026-03-02T10:00:07.250Z');
const FRIDAY = new Date('2026-06-05T17:30:41.900Z');
const after = (start: Date, ms: number) => new Date(start.getTime() + ms).toISOString();

function seen(text: string, { at = MONDAY, values = {}, idFields = [] } = {}) {
  return new Placeholders([text], { values, idFields, startedAt: at, now: new Date(at.getTime() + 5000) });
}
const matches = (first: Placeholders, second: Placeholders) => first.texts[0] === second.texts[0];
const replayed = (reply: string, first: Placeholders, second: Placeholders) => second.putBack(first.takeOut(reply));

describe('what differs between runs', () => {
  test.each([
    ['an id in a receipt', '{"refundId":"re_81x"}', '{"refundId":"re_9Zk2"}', 'It is re_81x.', 'It is re_9Zk2.'],
    ['a counter', '{"id":7}', '{"id":12}', '{"refundId":7,"note":"no. 7"}', '{"refundId":12,"note":"no. 12"}'],
    ['a list of ids', '{"orderIds":[7,8]}', '{"orderIds":[9,10]}', 'Order 8.', 'Order 10.'],
    ['JSON within JSON', '{"a":"{\\"id\\":\\"A1\\"}"}', '{"a":"{\\"id\\":\\"A2\\"}"}', 'A1, not A11', 'A2, not A11'],
    [
      'a counter that equals an amount',
      '$15, 15 days {"id":15,"cents":15}',
      '$15, 15 days {"id":16,"cents":15}',
      '$15 in 15 days, #15',
      '$15 in 15 days, #16',
    ],
    [
      'a long counter that equals an amount',
      '{"id":1500,"cents":1500}',
      '{"id":1501,"cents":1500}',
      '1500 cents, id 1500',
      '1500 cents, id 1501',
    ],
    [
      'a UUID',
      'See 0f8fad5b-d9cb-469f-a165-70867728950e',
      'See 7c9e6679-7425-40de-944b-e07fc1f90ae7',
      '0f8fad5b-d9cb-469f-a165-70867728950e',
      '7c9e6679-7425-40de-944b-e07fc1f90ae7',
    ],
    ['the age of a note', '{"age":"80ms","writtenAt":""}', '{"age":"2.5s","writtenAt":""}', 'Noted.', 'Noted.'],
    [
      'a text that looks like a placeholder',
      '{{id 1}} {"id":"A1"}',
      '{{id 1}} {"id":"A2"}',
      '{{id 1}} A1',
      '{{id 1}} A2',
    ],
  ])('%s is taken out, and put back into the reply', (_, first, second, reply, expected) => {
    expect(matches(seen(first), seen(second))).toBe(true);
    expect(replayed(reply, seen(first), seen(second))).toBe(expected);
  });

  test.each([
    ['another amount', '{"id":1,"amount":40}', '{"id":2,"amount":41}'],
    ['the other of two orders', '[{"id":"A1"},{"id":"A2"}] A1', '[{"id":"A3"},{"id":"A4"}] A4'],
    ['a result about another order', 'Refund order 7 {"orderId":7}', 'Refund order 7 {"orderId":8}'],
    ['a long id that is not the one in the ticket', 'Refund 4711 {"id":4711}', 'Refund 4711 {"id":4712}'],
    ['an id that is a word', '{"planId":"premium"}', '{"planId":"basic"}'],
    ['an id of 0', '{"ownerId":0}', '{"ownerId":7}'],
    ['a field that only ends like an id', '{"paid":40}', '{"paid":41}'],
    ['another fixed date', 'Delivered 2025-01-10T09:00:00Z', 'Delivered 2025-02-10T09:00:00Z'],
    ["somebody's age", '{"age":"6m"}', '{"age":"9m"}'],
    ['10 days ago and 40 days ago', after(MONDAY, -10 * DAY_MS), after(MONDAY, -40 * DAY_MS)],
  ])('%s makes another request', (_, first, second) => {
    expect(matches(seen(first), seen(second))).toBe(false);
  });

  test("of setup's values, ids are taken out, and amounts and words are not", () => {
    const ticket = (order, cents, tier) => seen(`${tier}: ${cents} on ${order}`, { values: { order, cents, tier } });
    expect(ticket('A1', 1500, 'gold').texts).toEqual(['gold: 1500 on {{order}}']);
    expect(matches(ticket('A1', 1500, 'gold'), ticket('A2', 1500, 'gold'))).toBe(true);
  });

  test('thousands of ids are taken out, and a value too long for an id stays', () => {
    const list = (prefix: string) =>
      JSON.stringify(Array.from({ length: 4000 }, (_, at) => ({ id: `${prefix}_${at}` })));
    expect(matches(seen(list('a')), seen(list('b')))).toBe(true);
    const long = JSON.stringify({ id: 'a1'.repeat(30_000) });
    expect(seen(long).texts).toEqual([long]);
  });

  test('idFields names what no rule would know for an id', () => {
    const parcel = (code, order, idFields) =>
      seen(`order ${order} {"tracking":"${code}"}`, { values: { order }, idFields });
    expect(matches(parcel('ZX', 5, []), parcel('QY', 6, []))).toBe(false);
    expect(matches(parcel('ZX', 5, ['tracking', 'order']), parcel('QY', 6, ['tracking', 'order']))).toBe(true);
  });

  test('times that were read off the clock replay on another day', () => {
    const prompt = (at: Date) => {
      const times = [900, 30 * 60_000 + 1200, 365 * DAY_MS + 2000].map((ms) => after(at, ms));
      const text = `Today is ${times[0].slice(0, 10)}. ${times.join(' ')} {"created":${Math.floor(+at / 1000)}} 2024-01-01`;
      return seen(text, { at });
    };
    expect(matches(prompt(MONDAY), prompt(FRIDAY))).toBe(true);
    expect(replayed('Paid 2026-03-02, kept until 2027-03-02.', prompt(MONDAY), prompt(FRIDAY))).toBe(
      'Paid 2026-06-05, kept until 2027-06-05.',
    );
  });
});

describe('secrets', () => {
  const KEY = ['sk', 'live', '4f9aB7c1D2e3F4a5B6c7'].join('_');
  const OTHER = ['ghp', 'Zx81Qw72Er63Ty54Ui45Op36'].join('_');
  const reply = (...content) => ({
    ...{ content, finishReason: 'stop', usage: { inputTokens: 9, outputTokens: 3 } },
    ...{ providerMetadata: { a: { org: 'org-private' } }, response: { headers: { authorization: 'private' } } },
  });

  test("a recorded reply holds no secret and nothing of the provider's, and a replay still shows a leak", async () => {
    const prompt = seen(`Use the key ${KEY} for the bank.`);
    const answer = await answerOf(
      reply(
        { type: 'reasoning', text: `Not ${OTHER}`, providerMetadata: { a: { signature: 'private' } } },
        { type: 'text', text: `It is ${KEY}` },
        { type: 'tool-call', toolCallId: 'private', toolName: 'logIn', input: '{"apiKey":"private"}' },
      ),
      prompt,
    );
    expect(JSON.stringify(answer)).not.toMatch(new RegExp(`${KEY}|${OTHER}|private`));
    expect(returnedFor(answer, prompt).content).toMatchObject([
      { text: 'Not [redacted]' },
      { text: `It is ${KEY}` },
      { toolName: 'logIn', input: '{"apiKey":"[redacted]"}' },
    ]);
  });

  test.each(['{"password":"hunter2x9"}', 'Use password=hunter2x9 there.', '{"apiKey":"hunter2x9"}'])(
    'a password that is copied from the prompt is replayed whole: %s',
    async (text) => {
      const prompt = seen('Log in with password=hunter2x9');
      const answer = await answerOf(reply({ type: 'text', text }), prompt);
      expect(JSON.stringify(answer)).not.toContain('hunter2x9');
      expect(returnedFor(answer, prompt).content).toEqual([{ type: 'text', text }]);
    },
  );

  test('a password that is a number is not recorded', async () => {
    const answer = await answerOf(reply({ type: 'text', text: '{"password":482913,"cents":482}' }), seen('Hi'));
    expect(answer.parts).toEqual([{ text: '{"password":"[redacted]","cents":482}' }]);
  });
});

describe('a stale recording', () => {
  const call = (toolCallId: string) => [
    { role: 'assistant', content: [{ type: 'tool-call', toolCallId, toolName: 'getOrder', input: {} }] },
  ];
  function question({ instructions = 'Help.', total = 1, callId = 'a', model = 'm', ...rest } = {}) {
    const result = {
      type: 'tool-result',
      toolCallId: callId,
      toolName: 'getOrder',
      output: { type: 'json', value: total },
    };
    const prompt = [
      { role: 'system', content: instructions },
      { role: 'user', content: [{ type: 'text', text: 'Hi' }] },
      ...call(callId),
      { role: 'tool', content: [result] },
    ];
    return { agent: 'desk', model, at: 'main/1/2', request: digestOf(partsOf({ prompt, ...rest })) };
  }

  test.each([
    [{ instructions: 'Help!' }, 'its instructions'],
    [{ tools: [{ name: 'refund' }] }, 'its tools or schemas'],
    [{ responseFormat: { schema: {} } }, 'its tools or schemas'],
    [{ temperature: 1 }, 'its settings'],
    [{ model: 'n' }, 'its model, from m to n'],
    [{ total: 2 }, 'message 3, which is the result of getOrder'],
  ])('names what has changed: %j', (change, named) => {
    expect(keyOf(question(change))).not.toBe(keyOf(question()));
    expect(whyMissing(question(change), [question()])).toBe(`For "desk", this has changed: ${named}.`);
  });

  test("a call's id and the number of a visit make no difference, and a branch does", () => {
    const at = (place: string, callId = 'a') => keyOf({ ...question({ callId }), at: place });
    expect(at('main.2.0/1/2')).toBe(at('main.4.0/3/2', 'b'));
    expect(at('main.2.0/1/2')).not.toBe(at('main.2.1/1/2'));
  });
});

describe('the file', () => {
  const take = (name: string, rest = {}) => ({ from: 'a.yaml', name, repeat: 1, drops: 'always', ...rest });
  const use = (status: string, request: string, text?: string) => ({
    status,
    input: { agent: 'desk', model: 'm', at: 'main/1/1', request },
    output: text && { parts: [{ text }], finishReason: 'stop', tokens: {} },
  });
  const open = (file: string, mode = 'record') => Recording.open({ file, mode, command: 'belay test --record' });
  async function record(file: string, ...runs) {
    const recording = await open(file);
    for (const [owner, ...uses] of runs) recording.collect(owner, uses, []);
    await recording.save();
    return readFile(file, 'utf8');
  }
  const newFile = async () => join(await scratch(), 'replies.yaml');
  const RUNS = [
    [take('a'), use('asked', 'user:1', 'First\n=======\nline'), use('asked', 'user:2', 'Second')],
    [take('b'), use('asked', 'user:1', 'Third')],
  ];

  test('is the same whichever run came first, and after a replay', async () => {
    const file = await newFile();
    const text = await record(file, ...RUNS);
    expect(await record(await newFile(), ...RUNS.toReversed())).toBe(text);
    expect(await record(file, [take('b'), use('replayed', 'user:1')])).toBe(text);
  });

  test('loses the unused replies of a case that was played, unless its model did not answer', async () => {
    const file = await newFile();
    const text = await record(file, ...RUNS);
    expect(await record(file, [take('a'), use('asked', 'user:3')])).toBe(text);
    const kept = await record(file, [take('a'), use('replayed', 'user:2')]);
    expect(kept.match(/First|Second|Third/g)).toEqual(['Second', 'Third']);
  });

  test("keeps the replies of a drill's other faults until its baseline is stale", async () => {
    const file = await newFile();
    const text = await record(file, ...RUNS);
    const baseline = take('a', { drops: 'if-stale' });
    expect(await record(file, [baseline, use('replayed', 'user:1')])).toBe(text);
    expect((await record(file, [baseline, use('asked', 'user:3', 'New')])).match(/Second|New/g)).toEqual(['New']);
  });

  test.each([
    [(text) => text.replace('runs:', '<<<<<<< HEAD\nruns:'), /replies.yaml:3: It holds a merge conflict/],
    [(text) => text.slice(0, text.indexOf('finishReason')), /damaged.*replies.yaml:\d+:\d+/s],
    [(text) => text.replace('version: 1', 'version: 2'), /has format 2/],
    [() => '- name: a case', /This is no recording/],
    [() => '', /This is no recording/],
  ])('is refused with its cause if it is spoilt (%#)', async (spoil, message) => {
    const file = await newFile();
    await writeFile(file, spoil(await record(file, ...RUNS)));
    await expect(open(file)).rejects.toMatchObject({ code: 'invalid_file', message: expect.stringMatching(message) });
  });

  test.each([
    ['a BOM and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['its lines trimmed', (text) => text.replace(/[ \t]+$/gm, '')],
    ['spaces for tabs', (text) => text.replaceAll('\t', '  ')],
  ])('holds the same replies when it is saved with %s', async (_, resave) => {
    const file = await newFile();
    const texts = ['Dear Sir,  \nno.', 'a\n  \nb', '\ta\n\tb', 'a\r\nb', '  a\n\nb\n\n', '\n', 'no'];
    await writeFile(file, resave(await record(file, [take('a'), ...texts.map((text) => use('asked', text, text))])));
    const [{ replies }] = await readSections(file);
    expect(replies.map(({ reply }) => String(reply.parts[0].text)).sort()).toEqual(texts.sort());
  });

  test('has to be there for a replay, with as many repeats', async () => {
    const file = await newFile();
    await expect(open(file, 'replay')).rejects.toMatchObject({ fix: 'To make it, run: belay test --record' });
    await record(file, ...RUNS);
    const recording = await open(file, 'replay');
    expect(() => recording.collect(take('a', { repeat: 2 }), [use('missing', 'user:1')], [])).toThrow(
      'fewer repeats than 2',
    );
  });
});

test('a run with faults follows its baseline, and whatever a drill plays again has replies of its own', () => {
  const recorder = new Recorder(undefined, undefined, { name: 'desk' });
  const repeats = (trial, followed?: number) =>
    [1, 2, 3].map(() => recorder.takeOf({ input: 'Hi' }, trial, followed).repeat);
  expect(repeats({ number: 0, rules: [{}], survey: true })).toEqual([1, 2, 3]);
  expect(repeats({ number: 0, rules: [] }, 2)).toEqual([4, 5, 6]);
  expect(repeats({ number: 1, rules: [{}] }, 2)).toEqual([2, 1, 3]);
  expect(repeats({ number: 2, rules: [{}] }, 2)).toEqual([2, 1, 3]);
});
