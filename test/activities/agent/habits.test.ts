// What models do that is not quite what was asked. The models here are scripted stand-ins.
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { asMeant } from '../../../activities/agent/usable-reply.ts';
import {
  isCutOffJson,
  readReply,
  readsAsServerError,
  safeToShow,
  splitThoughts,
  writtenOut,
} from '../../../activities/model/read-reply.ts';
import { timeline } from '../../../app/cli/timeline.ts';
import { scriptedModel } from '../../../app/testing/index.ts';
import { fromJsonSchema } from '../../../src/values/json-schema.ts';
import { jsonSchemaOf } from '../../../src/values/schema.ts';
import { amounts, desk, email, getOrder, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();

async function runDesk(options: Parameters<typeof desk>[0]) {
  const { config, model } = desk(options);
  await stage.deploy(config);
  return { model, run: await stage.run() };
}

describe('a call with exactly one reading', () => {
  const node = z.object({
    size: z.number(),
    get children() {
      return z.array(node).optional();
    },
  });
  const schemas = {
    refund: z.object({
      id: z.string(),
      amount: z.number(),
      tags: z.array(z.string()),
      lines: z.array(z.object({ count: z.int() })),
      gift: z.boolean(),
      limit: z.number().nullable(),
      either: z.union([z.string(), z.number()]),
      extra: z.unknown(),
      pair: z.tuple([z.string(), z.number()]),
      prices: z.record(z.string(), z.number()),
      to: z.discriminatedUnion('by', [
        z.object({ by: z.literal('card'), ref: z.string() }),
        z.object({ by: z.literal('cash'), ref: z.number(), till: z.number() }),
      ]),
      tree: node,
    }),
    ping: z.object({}),
    search: z.object({ words: z.string().optional() }),
    look: z.object({}),
    Look: z.object({}),
  };
  const tools = new Map(Object.entries(schemas).map(([name, schema]) => [name, jsonSchemaOf(schema)]));
  const read = (name: string, written: string) => asMeant({ id: 'c', name, arguments: written }, tools);

  test.each([
    [{ amount: '20' }, { amount: 20 }],
    [{ amount: ' 19.90' }, { amount: 19.9 }],
    [{ amount: '100.00' }, { amount: 100 }],
    [{ amount: '0.125' }, { amount: 0.125 }],
    [
      { id: '20', amount: '-3' },
      { id: '20', amount: -3 },
    ],
    [{ tags: '["a"]' }, { tags: ['a'] }],
    [{ lines: '[{"count":"2"}]' }, { lines: [{ count: 2 }] }],
    [
      { gift: 'false', limit: 'null' },
      { gift: false, limit: null },
    ],
    [
      { pair: ['1', '2'], prices: { rope: '9' } },
      { pair: ['1', 2], prices: { rope: 9 } },
    ],
    [{ to: { by: 'cash', till: '4' } }, { to: { by: 'cash', till: 4 } }],
    [{ tree: { size: 1, children: [{ size: '2' }] } }, { tree: { size: 1, children: [{ size: 2 }] } }],
    ['{"amount":20}', { amount: 20 }],
  ])('%j is read as %j', (written, meant) => {
    const call = read('refund', JSON.stringify(written));
    expect(JSON.parse(call.arguments)).toEqual(meant);
    expect(call.readAs.length).toBeGreaterThan(0);
  });

  test.each([
    ...['20 or so', '$20', '1,000', '1.000', '12.500', '020', '2e1', '0x10', '', 'NaN', '[20]', 'true'].map((amount) =>
      JSON.stringify({ amount }),
    ),
    '{"amount":"9007199254740993"}',
    '{"amount":"0.12345678901234567890"}',
    '{"amount":"5","extra":12345678901234567890}',
    '{"tags":"a"}',
    '{"tags":"[\\"a\\""}',
    '{"gift":"yes"}',
    '{"gift":"1"}',
    '{"id":20}',
    '{"either":"20","extra":"[1]","unlisted":"20"}',
    '{"to":{"by":"card","ref":"7"}}',
    '{"amount":"20"',
    '',
  ])('%s stays as it was written', (written) => {
    expect(read('refund', written)).toEqual({ id: 'c', name: 'refund', arguments: written });
  });

  test.each(['', ' ', '""', 'null'])('%j is no arguments, for a tool that takes none and for no other', (written) => {
    expect([read('ping', written).arguments, read('search', written).arguments]).toEqual(['{}', written]);
  });

  test.each([
    ['Refund', 'refund'],
    ['functions.refund', 'refund'],
    ['default_api:REFUND ', 'refund'],
    ['Look', 'Look'],
    ['LOOK', 'LOOK'],
    ['refunds', 'refunds'],
    ['re_fund', 're_fund'],
    ['billing.refund', 'billing.refund'],
  ])('the name %j is taken as %j', (written, meant) => {
    expect(read(written, '{}').name).toBe(meant);
  });

  test('is paid once at the first try, and the timeline says how it was read', async () => {
    const shop = world();
    const script = [{ call: 'functions.Refund', input: { orderId: '1001', amount: '20' } }, 'Done.'];
    const { run, model } = await runDesk({ tools: [refund(shop)], script });
    expect(shop.refunds).toMatchObject([{ orderId: '1001', amount: 20 }]);
    expect(model.requests).toHaveLength(2);
    expect(timeline(await stage.trace(run.id), { full: true }).join('\n')).toContain(
      'read "functions.Refund" as "refund"; amount as a number, not text',
    );
  });

  test('still meets the allow-list', async () => {
    const shop = world();
    const script = [{ call: 'Refund', input: { orderId: 'A1', amount: '20' } }, 'Sorry.'];
    const { run } = await runDesk({ tools: [refund(shop)], script, policy: { agents: { resolver: { allow: [] } } } });
    expect([run.actions[0].status, shop.refunds]).toEqual(['denied', []]);
  });
});

test.each([
  [19.99, 0.01, true],
  [1_234_567.89, 0.01, true],
  [0.3, 0.1, true],
  [19.995, 0.01, false],
  [7, 2, false],
])('in a JSON Schema, whether %d is a multiple of %d is %s', (value, multipleOf, isValid) => {
  expect(fromJsonSchema({ type: 'number', multipleOf }).safeParse(value).success).toBe(isValid);
});

const CALL = '{"name":"refund","arguments":{"orderId":"A1","amount":5}}';
const WRITTEN_OUT = [
  `<tool_call>${CALL}</tool_call>`,
  `I will do that.\n<tool_call>\n[${CALL}]`,
  CALL,
  `[${CALL}]`,
  `Sure:\n\`\`\`json\n${CALL}\n\`\`\``,
  '{"type": "function", "parameters": {"amount": 5}, "name": "Refund"}',
  '{"name": "pay", "arguments": {}}',
  '{"name": "refund"}',
  `[TOOL_CALLS]refund{"amount":5}`,
  '<|python_tag|>refund.call(amount=5)',
  '<function=refund>{"amount":5}</function>',
  '<function_calls>\n<invoke name="refund">',
  '[refund(orderId="A1", amount=5)]',
  'functions.refund({"amount":5})',
  '<tool_response>The call failed (guard_failed). More than is left</tool_response>',
  'The call failed (guard_failed). More than is left',
];
const ANSWERS = [
  'Your refund is on its way.',
  'Refund (20 dollars) sent.',
  'The call failed to connect, so I will write instead.',
  'Models write `<tool_call>` and `<think>` in their text.',
  '{"name":"Ada","input":"none"}',
  '{"action":"refund"}',
  'Put your analysis in a <reasoning> element. It ships Monday.',
  'Do not refund. Your template lacks the </think> tag, so add it.',
  'Like this:\n```xml\n<think>a</think><reasoning>b</reasoning>\n```\nDone.',
  'If a < b, use <b>bold</b> [1] and {braces}.',
];

describe('a call or a result that is written as text', () => {
  test.each(WRITTEN_OUT)('%j is no answer', (text) => {
    expect(writtenOut(text, ['refund'])).toBeDefined();
  });

  test.each(ANSWERS)('%j is an answer', (text) => {
    expect([writtenOut(text, ['refund']), splitThoughts(text).words]).toEqual([undefined, text]);
  });

  test('runs nothing, and no call is forced, since the model may only have quoted one', async () => {
    const shop = world();
    const script = [
      WRITTEN_OUT[0],
      { call: 'refund', input: { orderId: 'A1', amount: 7 } },
      WRITTEN_OUT.at(-2),
      'Done.',
    ];
    const { run, model } = await runDesk({ tools: [refund(shop)], script });
    expect([run.output, amounts(shop)]).toEqual(['Done.', [7]]);
    expect(model.requests.filter(({ toolChoice }) => toolChoice)).toEqual([]);
  });
});

test.each([
  ['worked is asked for words, with nothing of that form in view', { orderId: 'A1' }, false],
  ['failed keeps its tools', {}, true],
])('a model that copies the form of a result after a call that %s', async (_, input, hasTools) => {
  const script = [{ call: 'getOrder', input }, '<tool_response>It has shipped.</tool_response>', 'It has shipped.'];
  const { run, model } = await runDesk({ tools: [getOrder(world())], script });
  const { tools, prompt } = model.requests[2];
  expect([run.output, Boolean(tools), JSON.stringify(prompt).includes('<tool_response>')]).toEqual([
    'It has shipped.',
    hasTools,
    hasTools,
  ]);
});

describe('thoughts', () => {
  test.each([
    ['<think>A fraud?</think>\n\nHello!', 'Hello!'],
    ['<THINKING>A fraud?</THINKING>Hello!', 'Hello!'],
    ['[THINK]A fraud?[/THINK]Hello!', 'Hello!'],
    ['A fraud?</think>Hello!', 'Hello!'],
    ['Hello<think>A fraud?</think>!', 'Hello!'],
    ['<think>A <think>b</think> fraud?</think>Hello!', 'Hello!'],
    ['Hello!<think>A fraud', 'Hello!'],
  ])('%j says %j', (text, words) => {
    expect(splitThoughts(text)).toEqual({ thoughts: expect.stringContaining('fraud'), words });
  });

  test('are kept as reasoning, and left out of the reply and of later prompts', async () => {
    const script = ['<think>She sounds like a fraud.</think>Hello!', 'Bye.'];
    const { run, model } = await runDesk({ script, conversational: true });
    expect((await stage.trace(run.id, 'reply'))[0].data.message.payload).toBe('Hello!');
    expect((await stage.trace(run.id, 'model-reply'))[0].data.parts).toMatchObject([
      { type: 'reasoning', text: 'She sounds like a fraud.' },
      { type: 'text', text: 'Hello!' },
    ]);
    await stage.client.runs.send(run.id, { text: 'Thanks' });
    await expect.poll(() => model.requests.length, { timeout: 30_000 }).toBe(2);
    expect(JSON.stringify(model.requests[1])).not.toContain('fraud');
  });
});

describe('a draft, at every character of a reply', () => {
  const draftsOf = (text: string) => Array.from(text, (_, at) => safeToShow(text.slice(0, at + 1), ['refund']));

  test.each(WRITTEN_OUT)('shows nothing of %j', (text) => {
    const isOfWords = (draft) => ['I will do that.\n', 'Sure:\n'].some((words) => words.startsWith(draft));
    expect(draftsOf(text).filter((draft) => !isOfWords(draft))).toEqual([]);
  });

  test.each([
    '<think>A fraud? {"a":1}</think>\nHello!',
    'Hello<think>A fraud?</think>!',
    '[THINK]A fraud?[/THINK]Hello!',
  ])('shows only the words of %j', (text) => {
    const drafts = draftsOf(text);
    expect(drafts.filter((draft) => !'Hello!'.startsWith(draft))).toEqual([]);
    expect(drafts.at(-1)).toBe('Hello!');
  });

  test.each(ANSWERS.filter((text) => !text.startsWith('{')))('only grows, to all of %j', (text) => {
    const drafts = draftsOf(text);
    expect(drafts.filter((draft, at) => !draft.startsWith(drafts[at - 1] ?? ''))).toEqual([]);
    expect(drafts.at(-1)).toBe(text);
  });
});

describe('a model that says nothing', () => {
  const send = { call: 'email', input: { text: 'It ships today.' } };

  test('after a write has delivered its answer ends its turn', async () => {
    const shop = world();
    const { run, model } = await runDesk({ tools: [email(shop)], script: [send, ''] });
    expect([run.status, shop.emails, model.requests.length]).toEqual(['completed', ['It ships today.'], 2]);
  });

  test('after a read is asked once more', async () => {
    const script = [{ call: 'getOrder', input: { orderId: 'A1' } }, ''];
    const { run, model } = await runDesk({ tools: [getOrder(world())], script });
    expect([run.status, model.requests.length]).toEqual(['completed', 3]);
  });

  test('after a call that failed goes to a person', async () => {
    const policy = { agents: { resolver: { allow: [] } } };
    const { run } = await runDesk({ tools: [email(world())], script: [send, ''], policy });
    expect((await stage.review(run.id)).reasons[0].message).toContain('empty');
  });

  test('though the server counted a long reply has made a call that got lost, and is asked again', async () => {
    const scripted = scriptedModel([send, '']);
    const doGenerate = async (request) => ({ ...(await scripted.doGenerate(request)), usage: { outputTokens: 60 } });
    const { run } = await runDesk({ tools: [email(world())], model: { ...scripted, doGenerate } });
    expect((await stage.review(run.id)).reasons[0].message).toContain('The only tools are: email, escalate.');
  });

  test('in a conversation sends the user no empty reply', async () => {
    const { run } = await runDesk({ tools: [email(world())], script: [send, ''], conversational: true });
    expect(run).toMatchObject({ status: 'waiting', waitingFor: 'message' });
    for await (const event of stage.client.runs.replies(run.id)) {
      expect(event.type).toBe('run');
      break;
    }
  });
});

describe('the finish reason', () => {
  test.each([
    [{ unified: 'other', raw: 'insufficient_system_resource' }, 'insufficient_system_resource'],
    [{ unified: 'other', raw: 'model_context_window_exceeded' }, 'model_context_window_exceeded'],
    [{ unified: 'stop', raw: 'pause_turn' }, 'pause_turn'],
    [{ unified: 'other', raw: 'eos' }, 'stop'],
    [undefined, 'no reason given'],
  ])('%j is %j', async (finishReason, read) => {
    expect((await readReply({ content: [], finishReason })).finishReason).toBe(read);
  });

  test.each(['other', 'unknown'])('%j lets neither a half answer nor a call through', async (finishReason) => {
    const shop = world();
    const calls = [{ call: 'refund', input: { orderId: 'A1', amount: 5 } }];
    const script = [{ text: 'You will get', finishReason }, { calls, finishReason }, 'You will get nothing.'];
    const { run } = await runDesk({ tools: [refund(shop)], script });
    expect([run.output, shop.refunds]).toEqual(['You will get nothing.', []]);
  });
});

describe('a reply that is not the whole of what a model said', () => {
  const BROKEN = [
    '<!DOCTYPE html>\n<html><head><title>504 Gateway Time-out</title></head></html>',
    'Error: the upstream service failed to process the request.',
    'Request timed out.',
    '503 Service Unavailable',
    '{"orderId":"A1","amount":12',
    '[{"note":"a } and a \\" in a string","lines":[1]}',
  ];
  const isBroken = (text: string) => readsAsServerError(text) || isCutOffJson(text);

  test.each(BROKEN)('%j is no answer', (text) => {
    expect(isBroken(text)).toBe(true);
  });

  test.each([
    '<html><body><h1>Your order</h1></body></html>',
    'Error: the postcode does not exist.',
    'Your earlier request timed out, so I have sent it again.',
    '{"open":"{["} Is there anything else?',
    '{name} is a placeholder (see above',
  ])('%j is an answer', (text) => {
    expect(isBroken(text)).toBe(false);
  });

  test.each([
    ["a proxy's error", [BROKEN[1]]],
    ['half a call', [BROKEN[4]]],
    ['silence', ['', '']],
  ])('%s does not pass for an empty plan', async (_, replies) => {
    const shop = world();
    const order = { orderId: 'A1' };
    const script = [
      { call: 'getOrder', input: order },
      ...replies,
      { call: 'refund', input: { ...order, amount: 7 } },
      'Done.',
    ];
    await runDesk({ tools: [getOrder(shop)], proposes: [refund(shop)], script: () => script.shift() });
    expect(amounts(shop)).toEqual([7]);
  });
});
