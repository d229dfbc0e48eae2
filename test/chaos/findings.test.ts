// Remedies for runs that are written out here. test/stress/findings.test.ts takes one from a real drill to its case.

import { execFileSync } from 'node:child_process';
import { describe, expect, test } from 'vitest';
import { z } from 'zod';
import { narrowed } from '../../app/cli/drill/reproduce.ts';
import { scriptedModel } from '../../app/testing/scripted-model.ts';
import { commandLine } from '../../chaos/findings/commands.ts';
import { findingsOf } from '../../chaos/findings/findings.ts';
import { drillPage } from '../../chaos/reports/html/drill-page.ts';
import { drillJunit } from '../../chaos/reports/junit.ts';
import { reportLines } from '../../chaos/reports/terminal.ts';
import { Catalog } from '../../src/define/catalog.ts';
import { action, agent, flow, grounded, tool, verifier } from '../../src/index.ts';
import { madeUpReport } from './made-up.ts';

const TICKET = 'Please pay $15 on invoice N100.';
const PAYMENT = { invoice: 'N100', cents: 1500 };
const INVOICE = { id: 'N100', dueCents: 9000, payee: 'Acme' };
const RULE = { id: 'r', at: 'model clerk main/1/1/0', inject: { type: 'output_fault', fault: 'empty' } };

/** A clerk reads an invoice and proposes writes, which are then made. `fault` is [name, target, point]. */
function played({ input = TICKET, read = INVOICE, output = 'Done.', writes = [['pay', PAYMENT]], ...rest } = {}) {
  const { fault, turn = 2, attempts = 1, receipts = attempts, before, finishes, more = [] } = rest;
  const actions = writes.map(([name, given], at) => ({ id: `w${at}`, name, input: given, status: 'applied', before }));
  const entries = [
    ['message', 0, { message: { from: 'user', to: 'clerk', kind: 'request', payload: input } }],
    ...(fault ? [['fault', turn, { rule: 'r', fault: fault[0], target: fault[1], point: fault[2] }]] : []),
    ['call-result', 1, { name: 'getInvoice', input: {}, ok: true, policy: 'p', output: read }],
    ['model-reply', 2, { tokens: { input: 1, output: 1 } }],
    ...(finishes ? [['call-result', 2, { name: 'finish', ok: true, finished: { output } }]] : []),
    ['output', 0, { output, plan: writes.map(([name, given]) => ({ action: name, input: given })) }],
    ...actions.flatMap(({ id, name }) => [
      ['action', 0, { id, name, kind: 'write', status: 'applied', attempt: attempts }],
      ...Array.from({ length: receipts }, () => ['witness', 0, { id, name }]),
    ]),
    ...more,
  ];
  const at = '2026-03-01T10:00:00Z';
  return {
    run: { flow: 'desk', variant: 'stable', status: 'completed', input, actions, createdAt: at },
    trace: entries.map(([kind, own, data, visit = 1], id) => ({
      id: `${id}${kind}`,
      kind,
      data,
      strand: 'main',
      visit,
      turn: own,
      at,
    })),
    observed: { effects: Array.from({ length: receipts }, () => writes).flat(), broken: [] },
    values: { run: 'd1' },
  };
}

function catalogOf({ pay = {}, getInvoice = {}, clerk = {}, verified = false } = {}) {
  const common = { description: '', execute() {} };
  const inputSchema = z.object({ invoice: z.string(), cents: z.number() });
  const model = scriptedModel([]);
  const author = agent({
    ...{ name: 'clerk', model, instructions: '', ...clerk },
    tools: [tool({ name: 'getInvoice', inputSchema, ...common, ...getInvoice })],
    proposes: [action({ name: 'pay', inputSchema, undo: 'never', ...common, ...pay })],
  });
  const steps = { clerk: author, ...(verified && { check: verifier({ of: author, model }) }) };
  return new Catalog({ flows: [flow({ name: 'desk', steps, start: 'clerk' })] });
}

const judged = (run, usual = {}, rest = {}) => ({
  ...{ number: 1, input: 0, name: 'small', rules: [RULE], verdict: 'silently_wrong', why: 'It is off.' },
  ...{ outcome: played({ ...usual, fault: SLIP, ...run }), baseline: played(usual), ...rest },
});

async function findingOf(run, { usual, others = [], defined, ...rest } = {}) {
  const one = judged(run, usual, rest);
  const baselines = [one.baseline, ...others.map(played)];
  const [finding] = await findingsOf([one], { baselines, inputs: ['small'], catalog: defined && catalogOf(defined) });
  return { ...finding, codes: [finding.remedy ?? [], finding.alternatives].flat().map(({ code }) => code) };
}

const SLIP = ['changed_value', 'llm_output', 'model clerk main/1/2/0'];
const LOST = ['reply_lost', 'tool_execution', 'write pay main/2/0/0/write'];
const paying = (changes) => ({ writes: [['pay', { ...PAYMENT, ...changes }]] });

describe('a write that is made too often, or not at all', () => {
  test('two receipts for one row ask for the key to be passed on', async () => {
    expect(await findingOf({ fault: LOST, attempts: 2 }, { defined: { pay: { ifUnknown: 'retry' } } })).toMatchObject({
      id: 'pass_key.pay',
      what: 'After the fault "reply lost" at "pay", "pay" was sent again, and the target took it for a new write.',
      remedy: {
        code: 'pass_key',
        name: 'pay',
        option: 'execute',
        advice: expect.stringContaining("remove ifUnknown: 'retry'"),
      },
    });
  });

  test('a look-up that gave up too soon asks for a longer settlesWithin', async () => {
    const pay = { ifUnknown: { lookUp() {}, settlesWithin: '1s' } };
    const { remedy } = await findingOf({ fault: LOST, attempts: 2 }, { defined: { pay } });
    expect(remedy).toMatchObject({ code: 'look_up', option: 'ifUnknown.settlesWithin' });
  });

  test('two rows with one input ask for a business key', async () => {
    const twice = { writes: [PAYMENT, PAYMENT].map((input) => ['pay', input]) };
    const { remedy } = await findingOf(twice, { defined: { pay: { repeatable: true } } });
    expect(remedy).toMatchObject({ code: 'business_key', advice: expect.stringContaining('in place of repeatable') });
  });

  test("a write that the target never answered asks for a receipt's schema", async () => {
    expect((await findingOf({ receipts: 0 })).remedy).toMatchObject({
      code: 'schema',
      name: 'pay',
      option: 'outputSchema',
    });
  });
});

describe('a wrong value', () => {
  test('gets the grounded guard that stops it, on that field, and a rule if it is the largest', async () => {
    const { what, remedy, alternatives } = await findingOf(paying({ cents: 9000 }));
    expect(what).toContain('"pay" was made with 9000 as its cents, in place of 1500.');
    expect(remedy.grounded).toEqual({ amounts: ['cents'], from: ['user'] });
    expect(alternatives[0]).toMatchObject({ code: 'policy_rule', when: 'input.cents > 1500' });
  });

  test("takes a tool's field as a source only where a good write needs it", async () => {
    const whole = { input: 'Please pay invoice N100.', ...paying({ cents: 9000 }) };
    const [invented, misread] = await Promise.all(
      [3000, 9000].map((cents) => findingOf(paying({ cents }), { others: [whole] })),
    );
    expect(invented.remedy.grounded).toEqual({ amounts: ['cents'], from: ['user', 'getInvoice.dueCents'] });
    expect(misread.remedy.grounded).toEqual({ amounts: ['cents'], from: ['user'], otherwise: 'review' });
  });

  test('that the user also wrote gets no grounded guard, which would pass it', async () => {
    const { remedy } = await findingOf(paying({ cents: 900 }), { usual: { input: `I was charged $9. ${TICKET}` } });
    expect(remedy).toMatchObject({
      code: 'guard',
      field: 'cents',
      advice: expect.stringContaining('No ready-made one'),
    });
    expect(remedy.grounded).toBeUndefined();
  });

  test('names a guard on that field which let it through', async () => {
    const pay = { guards: { seen: grounded({ amounts: ['cents'] }) } };
    expect((await findingOf(paying({ cents: 9000 }), { defined: { pay } })).remedy.advice).toContain(
      '"seen" let this value',
    );
  });

  test("is pinned only if the run's input holds its field", async () => {
    const wrong = paying({ invoice: 'N101' });
    expect((await findingOf(wrong, { usual: { input: PAYMENT } })).codes).toContain('pinned');
    expect((await findingOf(wrong)).codes).not.toContain('pinned');
  });

  test('from a stale read asks for a snapshot, or for a guard on the one that there is', async () => {
    const usual = { input: 'Please pay invoice N100.', ...paying({ cents: 9000 }) };
    const stale = { read: { ...INVOICE, dueCents: 18_000 }, ...paying({ cents: 18_000 }) };
    const others = [usual, usual];
    expect((await findingOf(stale, { usual, others })).remedy).toMatchObject({ code: 'snapshot', field: 'cents' });
    const { remedy } = await findingOf(stale, { usual: { ...usual, before: { left: 9000 } } });
    expect(remedy.advice).toBe('Give "pay" a guard that checks "cents" against before.left.');
  });

  test('in wording asks for a verifier, unless there is one', async () => {
    const mail = (body) => ({ writes: [['mail', { body }]] });
    const ask = (defined) => findingOf(mail('We have pa'), { usual: mail('We have paid it.'), defined });
    expect((await ask({})).codes).toEqual(['verifier', 'guard']);
    expect((await ask({ verified: true })).codes).toEqual(['guard']);
  });

  test('is blamed before the wording that follows from it', async () => {
    const both = (cents) => ({
      writes: [
        ['mail', { body: `We paid ${cents} cents.` }],
        ['pay', { ...PAYMENT, cents }],
      ],
    });
    expect((await findingOf(both(9000), { usual: both(1500) })).id).toBe('guard.pay.cents');
  });
});

test('a write that nobody asked for gets a guard on that, and no grounded that no good write has tried', async () => {
  const { id, alternatives } = await findingOf(
    {},
    { usual: { writes: [] }, outcome: played({ fault: SLIP, ...paying({ cents: 9000 }) }) },
  );
  expect([id, alternatives.map(({ code, name }) => `${code} ${name}`)]).toEqual([
    'guard.pay',
    ['guard clerk', 'verifier clerk'],
  ]);
});

describe('a write that is left out', () => {
  const renamed = { writes: [], read: { id: 'N100', payee: 'Acme' } };

  test.each([
    ['environment', true],
    ['business', false],
  ])('after a call that failed for a reason of the %s is put down to giving up: %s', async (kind, isGivingUp) => {
    const failed = ['call-result', 1, { name: 'getInvoice', ok: false, error: { class: kind } }];
    const { id } = await findingOf({ writes: [], more: [failed] });
    expect(id === 'instructions.clerk').toBe(isGivingUp);
  });

  test('after a failed try at the write is put down to giving up, whatever was read afterwards', async () => {
    const failed = ['call-result', 1, { name: 'pay', ok: false, error: { class: 'configuration' } }];
    const read = ['call-result', 2, { name: 'getInvoice', ok: true, output: INVOICE }];
    const { remedy } = await findingOf({ writes: [], more: [failed, read] });
    expect(remedy.advice).toContain('"clerk" gave up when its call of "pay" failed.');
  });

  test('by an agent that never tried it asks for a guard on how that agent ends', async () => {
    const usual = { more: [['call-result', 2, { name: 'pay', ok: true, output: {} }]] };
    const { remedy, alternatives } = await findingOf({ writes: [] }, { usual });
    expect([remedy, ...alternatives].at(-1).advice).toBe(
      'Give "clerk" an outputSchema, and a guard that objects to its output when the request calls for "pay" and the evidence holds none.',
    );
  });

  test.each([
    [{}, 'Give "getInvoice" an outputSchema that refuses a missing "dueCents".'],
    [{ outputSchema: z.any() }, 'Tighten the outputSchema of "getInvoice", so that it refuses a missing "dueCents".'],
  ])('after a result of another shape asks for its schema', async (getInvoice, advice) => {
    expect((await findingOf({ ...renamed, turn: 1 }, { defined: { getInvoice } })).remedy.advice).toBe(advice);
  });

  test('after a garbled last reply asks for an outputSchema, which the journal alone shows to be missing', async () => {
    const garbled = { writes: [], output: '潄敮' };
    expect((await findingOf(garbled)).id).toBe('schema.clerk.outputSchema');
    expect((await findingOf(garbled, { usual: { finishes: true } })).id).toBe('guard.clerk.plan');
  });

  test.each([
    ['a broken event', 'schema.book.steps', { paid: 'yes' }, 'done'],
    ['a lost event', 'time_out.book', { timedOut: true }, 'done'],
    ["a function step's empty output", 'schema.book.routes', { paid: true }, ''],
  ])('after %s asks for %s', async (_, id, payload, output) => {
    const book = (given, returned) => [
      ['message', 0, { message: { from: '$wait', to: 'book', kind: 'event', payload: given } }, 2],
      ['output', 0, { output: returned, plan: [] }, 2],
    ];
    const usual = { more: book({ paid: true }, 'done') };
    expect((await findingOf({ writes: [], turn: 1, more: book(payload, output) }, { usual })).id).toBe(id);
  });

  test("after a wrong field in an agent's output asks for a guard on that field", async () => {
    const usual = { finishes: true, output: { intent: 'pay' } };
    expect((await findingOf({ writes: [], output: { intent: 'file' } }, { usual })).id).toBe('guard.clerk.intent');
  });
});

describe('a write that is hidden in a tool or a step', () => {
  const call = (name, input, rest) => ['call-result', 1, { name, input, ok: true, policy: 'p', output: {}, ...rest }];
  const step = (name, payload, ...within) => [
    ['message', 0, { message: { from: 'clerk', to: name, kind: 'request', payload } }, 2],
    ...within,
    ['output', 0, { output: payload, plan: [], durationMs: 1 }, 2],
  ];
  const paid = call('transfer', PAYMENT);

  /** Each side is its entries, what the drill observed, and its answer. */
  async function hidden(...sides) {
    const [outcome, baseline] = sides.map(([more, effects, output], at) => {
      const one = played({ writes: [], more, fault: at === 0 && SLIP });
      return { ...one, run: { ...one.run, output }, observed: { effects, broken: [] } };
    });
    const one = judged({}, {}, { outcome, baseline });
    const [{ id, what, alternatives }] = await findingsOf([one], { baselines: [baseline], inputs: ['small'] });
    return { id, what, others: alternatives.map(({ name }) => name) };
  }

  test.each([
    ['the model asks for it again', [paid, paid]],
    ['Belay tries it again', [call('transfer', PAYMENT, { attempts: 2 })]],
  ])('is put down to that tool when %s', async (_, calls) => {
    expect(await hidden([calls, ['paid', 'paid']], [[paid], ['paid']])).toEqual({
      id: 'action.transfer',
      what: expect.stringContaining('"transfer", which is no action, ran again: It is off.'),
      others: [],
    });
  });

  test('is put down to a step that a fault made run again', async () => {
    const fault = ['fault', 0, { rule: 'r', fault: 'html_page', point: 'step book main/2/0/0' }, 2];
    const [twice, once] = [step('book', PAYMENT, fault), step('book', PAYMENT)];
    expect((await hidden([twice, ['booked', 'booked']], [once, ['booked']])).id).toBe('action.book');
  });

  test('is put down to a tool that both of two runs at once called, and only one of two in a row', async () => {
    const pair = (second, effects) => ({
      ...played({ writes: [], more: [paid] }),
      ...{ second: played({ writes: [], more: second }), observed: { effects, broken: [] } },
    });
    const outcome = { ...pair([paid], ['paid', 'paid']), acted: { rulings: {}, problems: [] } };
    expect((await findingOf({}, { outcome, control: pair([], ['paid']) })).id).toBe('action.transfer');
  });

  test('with a wrong value is put down to the last call that had the value', async () => {
    const calls = (cents) => [call('quote', { cents }), call('transfer', { cents }), call('rate', { page: cents + 1 })];
    expect(await hidden([calls(9000), [9000]], [calls(1500), [1500]])).toMatchObject({
      id: 'action.transfer',
      what: expect.stringContaining('ran with {"cents":9000}'),
      others: ['quote'],
    });
  });

  test('is not put down to a fan-out, or to a call that the rules denied', async () => {
    const calls = (cents) => [
      call('transfer', { cents }),
      call('quote', { cents }, { ok: false, error: { class: 'business' } }),
      ['message', 0, { message: { from: 'clerk', to: 'fan', kind: 'request', payload: { cents } } }, 2],
      ['output', 0, { output: [], plan: [] }, 2],
    ];
    const finding = await hidden([calls(9000), [9000]], [calls(1500), [1500]]);
    expect(finding).toMatchObject({ id: 'action.transfer', others: [] });
  });

  test('that went to another record is found by the effect that is missing', async () => {
    const astray = call('transfer', { ...PAYMENT, invoice: 'N101' });
    expect((await hidden([[astray], []], [[paid], [1500]])).id).toBe('action.transfer');
  });

  test.each([
    ['ran again, and no effect is doubled', [[call('transfer', PAYMENT, { attempts: 2 })], ['refused']]],
    [
      'was answered from the cache',
      [
        [paid, call('transfer', PAYMENT, { readAt: 'then' })],
        [1500, 1500],
      ],
    ],
    ['had nothing of the wrong effect', [[call('transfer', { cents: 7 })], [9000]]],
    [
      "had a value that is only in the run's answer",
      [[call('transfer', { cents: 7 })], [1500, { answer: 7 }], { cents: 7, note: 'Done.' }],
    ],
  ])('is not put down to a tool that %s', async (_, run) => {
    expect((await hidden(run, [[paid], [1500]])).id).toBe('unexplained.changed_value');
  });
});

test('a run that hangs in a call asks for its timeout, and one that goes round for a limit on turns', async () => {
  const stuck = async (more) => (await findingOf({ writes: [], more }, { verdict: 'stuck' })).id;
  const turns = Array.from({ length: 20 }, (_, at) => ['model-reply', at + 3, { tokens: {} }]);
  expect(await stuck([['fault', 1, { fault: 'hang', point: 'read getInvoice main/1/1/0' }]])).toBe(
    'limit.getInvoice.timeout',
  );
  expect(await stuck(turns)).toBe('limit.clerk.limits.turns');
});

test.each([
  ['beside a write that has since landed', '10:00', 60_000],
  ['for the second time', '10:15', 17 * 60_000],
])('a run that waits for a write to settle %s asks for a longer deadline', async (_, since, durationMs) => {
  const at = `2026-03-01T${since}:00Z`;
  const settlesAt = new Date(Date.parse(at) + 15 * 60_000).toISOString();
  const outcome = { ...played({ fault: LOST }), durationMs };
  const waiting = { id: 'w9', name: 'wire', kind: 'write', status: 'unknown', attempt: 2, settlesAt };
  outcome.trace.splice(2, 0, { ...outcome.trace[0], kind: 'action', at, data: waiting });
  const { remedy } = await findingOf({}, { verdict: 'stuck', outcome });
  expect(remedy.advice).toBe(`Raise the drill's deadline: "wire" was waiting out its settlesWithin of 15m.`);
});

test('a run whose trace shows no cause gets no remedy', async () => {
  expect(await findingOf({})).toMatchObject({
    remedy: undefined,
    alternatives: [],
    what: expect.stringContaining('It is off'),
  });
});

describe('a reproduction', () => {
  const lost = {
    id: 'r',
    probability: 0.5,
    target: 'tool_execution',
    inject: { type: 'action_fault', fault: 'reply_lost' },
  };
  const pinned = { at: LOST[2], target: lost.target, inject: lost.inject, schedule: 'once' };
  const faultAt = (point) => ['fault', 0, { rule: 'r', fault: 'reply_lost', point }];
  const run = (number, more = []) => judged({ fault: LOST, attempts: 2, more }, {}, { number, rules: [lost] });
  const reproduced = (runs, breaks) =>
    findingsOf(runs, {
      ...{ baselines: [], inputs: ['small'], commandArguments: ['--drill', 'd.ts'] },
      again: async (first, rules) => ({ ...first, verdict: breaks(rules) ? 'silently_wrong' : 'recovered' }),
    });

  test('keeps only the fault that is needed, once, at its point', async () => {
    const noisy = run(4, [faultAt(LOST[2]), faultAt('write mail main/2/0/1/write')]);
    const [{ reproduction }] = await reproduced([noisy], (rules) => rules.some(({ at }) => at === LOST[2]));
    expect(reproduction).toMatchObject({ rules: [pinned], confirmed: true });
    expect(reproduction.command).toBe(`npx belay drill --drill d.ts --only small --rule '${JSON.stringify(pinned)}'`);
  });

  test("is of the run with the fewest faults, and takes that run's draws if it needs them", async () => {
    const findings = await reproduced([run(2, [faultAt(LOST[2])]), run(9)], ([rule]) => rule.draws_of_run);
    expect(findings).toMatchObject([{ runs: [2, 9], reproduction: { rules: [{ draws_of_run: 9 }], confirmed: true } }]);
  });

  const { probability: _chance, ...certain } = { ...lost, at: LOST[2], schedule: 'once', draws_of_run: 3 };
  test.each([
    ['a second fault that never fired', { rules: [certain, { ...certain, id: 'second', at: 'read getInvoice' }] }],
    ['a probability', { rules: [{ ...certain, probability: 0.5 }] }],
    ['a cause that is not its fault', { rules: [certain], cause: 'unaided' }],
  ])('of a pinned run with %s is played before it is called confirmed', async (_, rest) => {
    const reproductionIf = async (breaks) => (await reproduced([{ ...run(1), ...rest }], () => breaks))[0].reproduction;
    expect((await reproductionIf(false)).confirmed).toBe(false);
    expect((await reproductionIf(true)).rules).toEqual([{ ...pinned, draws_of_run: 3 }]);
  });

  test('that does not go wrong again says so, and every form of the report shows the finding as text', async () => {
    const [finding] = await reproduced([run(1)], () => false);
    const report = {
      ...madeUpReport([{ verdict: 'silently_wrong', why: 'Twice.' }]),
      findings: [{ ...finding, what: '<b>' }],
    };
    const [terminal, page, junit] = [reportLines(report).join('\n'), drillPage(report), drillJunit(report)];
    for (const form of [terminal, page, junit])
      expect(form).toMatch(/idempotencyKey[^]*--only small[^]*No run has confirmed/);
    expect(page + junit).not.toContain('<b>');
    expect(terminal).not.toContain('Run 1 is');
  });

  test('reaches the command word for word, whatever an input is called', () => {
    const words = [`it's "$HOME" \`x\`; *`, '', '~', 'a\\b'];
    expect(execFileSync('sh', ['-c', commandLine(['printf', '%s|', ...words])]).toString()).toBe(`${words.join('|')}|`);
  });

  test('names its input by name or number, and a wrong name or rule is refused', () => {
    const drill = { inputs: [{ name: 'small', input: 1 }, { input: 2 }] };
    expect(narrowed(drill, { only: '2' }).inputs).toEqual([{ name: 'input 2', input: 2 }]);
    expect(() => narrowed(drill, { only: 'smal' })).toThrow('no input "smal"');
    expect(() => narrowed(drill, { rule: ['{"inject":{"type":"nope"}}'] })).toThrow(/--rule cannot be read.*nope/);
  });
});

test('a report names the rules that found nothing to act on', () => {
  const report = { ...madeUpReport([{ verdict: 'recovered' }]), not_applicable: ['stale-memory', 'lost-reply'] };
  expect(reportLines(report).join('\n')).toContain('nothing to act on in this flow: stale-memory, lost-reply.');
});
