// Spans, with a provider that the user has registered, and the metrics of both parts.
import { readFileSync } from 'node:fs';
import { SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { expect, onTestFinished, test } from 'vitest';
import { Conflict } from '../../../runtime/store/database/database.ts';
import { closeRun, withRun } from '../../../runtime/store/runs/runs.ts';
import { GAUGE_QUERIES } from '../../../runtime/store/telemetry/gauges.ts';
import { flow, functionModel, Refused } from '../../../src/index.ts';
import { project } from '../../support/cli.ts';
import { amounts, changeAddress, desk, getOrder, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';
import { alerts, panelQueries, scrape } from './support.ts';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();

const stage = useStage({ metrics: { port: 0 } });
const both = () => scrape(stage.api.metricsUrl, stage.worker.metricsUrl);

/** Each test has a flow of its own name, and so series of its own. */
async function deploy(name: string, options: object, rest = (_flow) => ({})) {
  const { config, model } = desk(options);
  const doGenerate = model.doGenerate.bind(model);
  model.doGenerate = async (request) => ({
    ...(await doGenerate(request)),
    usage: { inputTokens: { total: 100 }, outputTokens: { total: 7 } },
  });
  const named = () =>
    flow({ name, steps: { resolver: config.flows[0].spec.steps.get('resolver') }, start: 'resolver' });
  await stage.deploy({ ...config, flows: [named()], ...rest(named()) });
}

async function spansOfRun(id: string, last = /^invoke_workflow/) {
  const all = () => exporter.getFinishedSpans();
  const { traceId } = (
    await eventually(() => all().find((span) => span.attributes['belay.run.id'] === id && last.test(span.name)))
  ).spanContext();
  const ofTrace = () => all().filter((span) => span.spanContext().traceId === traceId);
  const parentOf = (span) => ofTrace().find((other) => other.spanContext().spanId === span.parentSpanContext?.spanId);
  // The activity that closed the run ends a moment later.
  await eventually(() => ofTrace().every((span) => !span.parentSpanContext || parentOf(span)));
  const pathOf = (span) => (span ? [...pathOf(parentOf(span)), span.name] : []);
  const spans = ofTrace();
  const named = (name: string) => spans.filter((span) => span.name === name);
  return { spans, named, pathTo: (name: string) => pathOf(named(name)[0]) };
}

const textOf = (spans) =>
  JSON.stringify(spans.map(({ name, attributes, events, status }) => [name, attributes, events, status]));

test('a run with a review is one trace, and each thing in it is counted once', async () => {
  const shop = world();
  const lookUp = () => trace.getTracer('shop').startActiveSpan('SELECT orders', (span) => (span.end(), { total: 1 }));
  const script = [
    { call: 'getOrder', input: { orderId: 'A1' } },
    { call: 'refund', input: { orderId: 'A1', amount: 6000 } },
    'Done.',
  ];
  const tools = [getOrder(shop, { execute: lookUp }), refund(shop)];
  await deploy('whole', { script, tools, policy: { rules: [largeRefund] } });
  const { id } = await stage.run();
  await stage.passTime('1h');
  const waiting = await both();
  expect(waiting.values('belay_open_reviews', { kind: 'approval', role: 'finance' })).toEqual([1, 1]);
  expect(waiting.values('belay_open_review_age_seconds').map((age) => Math.floor(age / 3600))).toEqual([1, 1]);
  const { actions } = await stage.decide(id, 'approve');
  expect(amounts(shop)).toEqual([6000]);

  const { named, pathTo } = await spansOfRun(id);
  const start = ['POST /v1/runs', 'start whole'];
  const agent = [...start, 'belayThink', 'invoke_agent resolver'];
  expect(pathTo('SELECT orders')).toEqual([...agent, 'execute_tool getOrder', 'SELECT orders']);
  expect(pathTo('verdict refund')).toEqual([...agent, 'gate', 'verdict refund']);
  expect(pathTo('invoke_workflow whole')).toEqual([...start, 'invoke_workflow whole']);
  expect(named('verdict refund')[0].attributes).toMatchObject({
    'belay.verdict': 'review',
    'belay.verdict.fired': ['large-refund'],
  });
  expect(named('execute_tool refund').map(({ attributes }) => attributes)).toMatchObject([
    { 'gen_ai.operation.name': 'execute_tool', 'belay.action.id': actions[0].id, 'belay.run.id': id },
  ]);
  const chat = {
    'gen_ai.provider.name': 'stand-in',
    'gen_ai.usage.input_tokens': 100,
    'gen_ai.usage.output_tokens': 7,
  };
  expect(named('chat scripted').map(({ attributes }) => attributes)).toMatchObject(
    ['tool_calls', 'tool_calls', 'stop'].map((reason) => ({ ...chat, 'gen_ai.response.finish_reasons': [reason] })),
  );

  const [review] = named('review approval');
  const decision = exporter.getFinishedSpans().find(({ name }) => name === 'POST /v1/reviews/:id/decision');
  expect([review.attributes['belay.review.outcome'], Math.floor(review.duration[0] / 3600)]).toEqual(['approve', 1]);
  expect([review.links[0].context, decision.links[0].context]).toEqual([decision.spanContext(), review.spanContext()]);
  const { events } = await stage.workflow(id).fetchHistory();
  const history = Buffer.concat(events.map((event) => event.constructor.encode(event).finish()));
  expect([history.includes(`"runId":"${id}"`), history.includes(review.spanContext().traceId)]).toEqual([true, false]);

  const { table, sum, values } = await both();
  const whole = { flow: 'whole' };
  expect(sum('belay_runs_started_total', whole)).toBe(1);
  expect(table('belay_runs_closed_total', ['status'], whole)).toEqual({ completed: 1 });
  expect(table('belay_tokens_total', ['type', 'mode'], whole)).toEqual({ 'input live': 300, 'output live': 21 });
  expect(table('belay_tool_calls_total', ['tool', 'kind', 'outcome'], whole)).toEqual({
    'getOrder read ok': 1,
    'refund write ok': 1,
  });
  expect(table('belay_verdicts_total', ['name', 'verdict'], whole)).toEqual({ 'refund review': 1 });
  expect(table('belay_rules_fired_total', ['rule'], whole)).toEqual({ 'large-refund': 1 });
  expect(table('belay_reviews_closed_total', ['kind', 'outcome'], whole)).toEqual({ 'approval approve': 1 });
  // The hour is in the run's duration, and not in the step's.
  expect(values('belay_step_duration_seconds_bucket', { ...whole, step: 'resolver', le: '300' })).toEqual([1]);
  expect(values('belay_run_duration_seconds_bucket', { ...whole, le: '900' })).toEqual([0]);
  expect(values('belay_open_reviews')).toEqual([]);
});

/** A stand-in model that gives these results in turn. One that is a function is called. */
function billing(modelId: string, ...results) {
  const doGenerate = async (request) => {
    const result = results.shift();
    return typeof result === 'function' ? result(request) : result;
  };
  return { specificationVersion: 'v3', provider: 'stand-in', modelId, doGenerate };
}
const billed = (text: string, inputTokens: object, outputTokens: object, finishReason = 'stop') => ({
  content: [{ type: 'text', text }],
  finishReason,
  usage: { inputTokens, outputTokens },
});
const price = { input: 1, output: 5, cacheRead: 0.1, cacheWrite: 1.25 };

test('the API, the metrics and the spans agree on the cost of a run, and a later price leaves it alone', async () => {
  const model = billing(
    'priced',
    () => Promise.reject(Object.assign(new Error('Overloaded'), { statusCode: 503 })),
    billed('Cut o', { total: 60_000, cacheWrite: 60_000 }, { total: 5000 }, 'length'),
    billed('Done.', { total: 244_000, cacheRead: 60_000 }, { total: 2000, reasoning: 1500 }),
  );
  await deploy('priced', { model, models: [{ model, price }] });
  const { id } = await stage.run();
  await deploy('priced', { model, models: [{ model, price: { input: 9, output: 9 } }] });

  // The unusable reply cost 0.1 and the other 0.2, which floats add up to 0.30000000000000004.
  const spent = {
    usage: {
      ...{ inputTokens: 304_000, cacheReadTokens: 60_000, cacheWriteTokens: 60_000 },
      ...{ outputTokens: 7000, reasoningTokens: 1500, estimated: false },
    },
    cost: { usd: 0.3, exact: true, unpriced: 0, unreported: 0, estimated: 0 },
  };
  expect(await stage.client.runs.get(id)).toMatchObject({ status: 'completed', ...spent });
  expect((await stage.client.runs.list({ flow: 'priced' })).items).toMatchObject([spent]);

  const { sum, table } = await both();
  const own = { flow: 'priced' };
  expect(sum('belay_cost_usd_total', own)).toBeCloseTo(0.3, 12);
  expect(sum('belay_inexact_costs_total', own)).toBe(0);
  expect(table('belay_token_parts_total', ['type'], own)).toEqual({
    cache_read: 60_000,
    cache_write: 60_000,
    reasoning: 1500,
  });
  const { named } = await spansOfRun(id);
  expect(named('chat priced').map(({ attributes }) => attributes)).toMatchObject([
    { 'error.type': expect.any(String) },
    { 'belay.cost.usd': 0.1, 'gen_ai.usage.cache_creation.input_tokens': 60_000 },
    {
      'belay.cost.usd': 0.2,
      'gen_ai.usage.cache_read.input_tokens': 60_000,
      'gen_ai.usage.reasoning.output_tokens': 1500,
    },
  ]);
});

test('a refusal is paid for, and a cost that is partial or estimated says so', async () => {
  const model = billing(
    'refusing',
    () => Promise.reject(new Error('The connection was cut.')),
    billed('Cut o', { total: 1000, cacheRead: 500 }, { total: 200 }, 'length'),
    billed('No.', { total: 10_000 }, { total: 60 }, 'content-filter'),
  );
  const fallback = billing('unpriced', billed('Done.', { total: 100 }, { total: 7 }));
  await deploy('partial', { model, fallback, models: [{ model, price: { input: 1, output: 5 } }] });
  const run = await stage.run('Hello', { id: 'partial-1', subject: 'case-1' });
  expect(run.cost).toEqual({ usd: 0.0123, exact: false, unpriced: 1, unreported: 1, estimated: 1 });
  const { table } = await both();
  expect(table('belay_inexact_costs_total', ['model', 'reason'], { flow: 'partial' })).toEqual({
    'stand-in/refusing unreported': 1,
    'stand-in/refusing estimated': 1,
    'stand-in/unpriced unpriced': 1,
  });

  const user = await project({});
  onTestFinished(() => user.remove());
  const runs = async (...args: string[]) =>
    (await user.belay(['runs', ...args], { BELAY_URL: stage.api.url, BELAY_TOKEN: stage.token })).stdout;
  const [shown, listed] = await Promise.all([runs('show', run.id), runs('list')]);
  expect(shown).toMatch(
    /^Tokens +11,100 in \(500 read from the cache\), 267 out\nCost +~\$0\.0123\+ \(leaves out 1 reply/m,
  );
  expect(shown).toMatch(
    /failed, .*, 10000 tokens in, 60 out, \$0\.0103\n[^]*\n3 model replies, 11100 tokens in, 267 out\n/,
  );
  expect(listed).toMatch(/ COST +SUBJECT +REQUEST\npartial-1 .* ~\$0\.0123\+ +case-1 +Hello\n/);
});

test('a reply with no counts is priced by estimate, a function model needs no price, and no price means no cost', async () => {
  const model = billing('silent', billed('No.', {}, {}, 'length'), () => Promise.reject({ statusCode: 401 }));
  const fallback = functionModel({ name: 'rules', reply: () => 'Done.' });
  await deploy('silent', { model, fallback, models: [{ model, price }] });
  const { usage, cost } = await stage.run();
  expect([usage.estimated, cost.usd > 0]).toEqual([true, true]);
  expect(cost).toMatchObject({ exact: false, unpriced: 0, unreported: 0, estimated: 1 });

  await deploy('free', { script: ['Done.'] });
  const free = await stage.run();
  expect([free.usage.inputTokens, free.cost]).toEqual([100, undefined]);
});

test('a run that is cancelled during a request does not pass that request off as free', async () => {
  let isAsked = false;
  const hang = () => new Promise(() => (isAsked = true));
  const model = billing('slow', billed('Cut o', { total: 1000 }, { total: 0 }, 'length'), hang);
  await deploy('abandoned', { model, models: [{ model, price }] });
  const id = await stage.start();
  await eventually(() => isAsked);
  await stage.client.runs.cancel(id);
  expect((await stage.closed(id)).cost).toMatchObject({ usd: 0.001, exact: false, unreported: 1 });
});

test('what a model or a tool says reaches no span and no label, and every kind of failure is told apart', async () => {
  const shop = world();
  const behaviours = {
    throws: () => Promise.reject(new TypeError('PLANTED in an error')),
    refuses: () => Promise.reject(new Refused('PLANTED in a refusal')),
    hangs: () => new Promise(() => {}),
    answers: () => ({ card: 'PLANTED in a result' }),
  };
  const calls = [
    ...[...Object.keys(behaviours), 'PLANTED'].map((orderId) => ({ call: 'getOrder', input: { orderId } })),
    ...['PLANTED_1', 'PLANTED_2'].map((call) => ({ call, id: 'PLANTED_ID' })),
    { call: 'refund', input: '{"PLANTED' },
    { call: 'refund', input: { orderId: 'PLANTED', amount: 1 } },
  ];
  const rule = { id: 'not-that-one', on: ['getOrder', 'refund'], when: 'input.orderId == "PLANTED"', deny: 'PLANTED' };
  const tools = [
    getOrder(shop, { attempts: 1, timeout: '300ms', execute: ({ orderId }) => behaviours[orderId]() }),
    refund(shop),
  ];
  await deploy('planted', { script: [{ text: 'PLANTED', calls }, 'PLANTED'], tools, policy: { rules: [rule] } });
  const { id } = await stage.run('PLANTED', { subject: 'PLANTED', actor: { id: 'PLANTED', roles: ['PLANTED'] } });
  await stage.http('GET', '/v1/runs?q=PLANTED');
  await stage.http('GET', '/v1/PLANTED');
  await stage.http('POST', '/v1/subjects/PLANTED/undo');

  const { named } = await spansOfRun(id);
  const failed = named('execute_tool getOrder').filter(({ status }) => status.code === SpanStatusCode.ERROR);
  expect(new Set(failed.map(({ attributes }) => attributes['error.type']))).toEqual(
    new Set(['TypeError', 'call_timeout', 'refused']),
  );
  const { table, text } = await both();
  expect(table('belay_tool_calls_total', ['tool', 'outcome'], { flow: 'planted' })).toEqual({
    ...{ 'getOrder ok': 1, 'getOrder failed': 2, 'getOrder refused': 1, 'getOrder denied': 1 },
    ...{ '(undefined) invalid': 2, 'refund invalid': 1 },
  });
  expect(table('belay_verdicts_total', ['name', 'verdict'], { flow: 'planted' })).toEqual({
    'getOrder allow': 4,
    'getOrder deny': 1,
    'refund deny': 1,
  });
  expect(JSON.stringify(await stage.trace(id))).toContain('PLANTED in an error');
  expect(text + textOf(exporter.getFinishedSpans())).not.toContain('PLANTED');
});

test('an unknown outcome and a failed undo are reported until a person settles them', async () => {
  const shop = world();
  const fail = (error: Error) => ({ execute: () => Promise.reject(error) });
  const tools = [refund(shop, fail(new Error('Lost'))), changeAddress(shop, {}, fail(new Refused('No')))];
  await deploy('doubts', { script: obedient, tools });
  const lost = await stage.run({ call: 'refund', input: { orderId: 'A1', amount: 1 } });
  const moved = await stage.run({ call: 'changeAddress', input: { address: '2 New Street' } });
  await stage.client.actions.undo(moved.actions[0].id);
  await stage.review(moved.id);
  await stage.passTime('1h');

  const open = await both();
  expect([open.values('belay_unknown_outcomes'), open.values('belay_failed_undos')]).toEqual([
    [1, 1],
    [1, 1],
  ]);
  expect(open.values('belay_unknown_outcome_age_seconds').map((age) => Math.floor(age / 3600))).toEqual([1, 1]);
  const { named, pathTo } = await spansOfRun(moved.id);
  expect(pathTo('request undo')).toEqual(['POST /v1/runs', 'start doubts', 'request undo']);
  expect(named('request undo')[0].links).toHaveLength(1);
  expect(named('execute_tool changeAddress').map(({ attributes }) => attributes['belay.tool.kind'])).toEqual([
    'write',
    'undo',
  ]);

  await stage.decide(lost.id, 'applied');
  await stage.decide(moved.id, 'resolve');
  const settled = await both();
  expect([settled.values('belay_unknown_outcomes'), settled.values('belay_failed_undos')]).toEqual([
    [0, 0],
    [0, 0],
  ]);
  expect(settled.table('belay_tool_calls_total', ['tool', 'kind', 'outcome'], { flow: 'doubts' })).toEqual({
    'refund write unknown': 1,
    'changeAddress write ok': 1,
    'changeAddress undo refused': 1,
  });
});

test('a transaction that is rolled back, or run again after a deadlock, counts only if and when it commits', async () => {
  await stage.db.rows(`INSERT INTO belay.runs (id, flow, input, request_hash, actor, tenant, read_only, started_by)
    VALUES ('by-hand', 'retried', '1', '', '{}', '', false, '')`);
  const failures = [Object.assign(new Error('deadlock detected'), { code: '40P01' }), new Conflict()];
  const close = () =>
    withRun(stage.db, 'by-hand', async (tx) => {
      await closeRun(tx, { status: 'completed', output: null });
      if (failures.length > 0) throw failures.shift();
    });
  const closed = async () => (await both()).sum('belay_runs_closed_total', { flow: 'retried' });
  await expect(close()).rejects.toThrow(Conflict);
  expect([failures, await closed()]).toEqual([[], 0]);
  await close();
  expect(await closed()).toBe(1);
});

test('a shadow run has a trace of its own, and only its tokens are counted', async () => {
  const script = [{ call: 'refund', input: { orderId: 'A1', amount: 1 } }, 'Done.'];
  await deploy('shadowed', { script, tools: [refund(world())] }, (next) => ({
    candidates: [{ flow: next, version: 'v2', shadow: 1 }],
  }));
  await stage.run();
  await eventually(async () => (await stage.client.candidates.shadowReport('shadowed')).compared === 1);
  const [shadow] = (await stage.client.runs.list({ mode: 'shadow' })).items;
  const { spans, pathTo } = await spansOfRun(shadow.id);
  expect(pathTo('chat scripted')).toEqual(['start shadowed', 'belayThink', 'invoke_agent resolver', 'chat scripted']);
  expect(new Set(spans.map(({ attributes }) => attributes['belay.run.mode']))).toEqual(new Set(['shadow']));

  const { table, sum } = await both();
  const own = { flow: 'shadowed' };
  expect(table('belay_tokens_total', ['mode'], own)).toEqual({ live: 214, shadow: 214 });
  const counts = ['runs_started', 'runs_closed', 'verdicts'].map((name) => sum(`belay_${name}_total`, own));
  expect(counts).toEqual([1, 1, 1]);
});

test("a drill's unknown outcomes, reviews and failing activities page nobody, where a live run's do", async () => {
  await deploy('drilled', {
    script: obedient,
    tools: [refund(world(), { execute: () => Promise.reject(new Error('Lost')) })],
  });
  const input = { call: 'refund', input: { orderId: 'A1', amount: 1 } };
  const watched = async () => {
    const { sum } = await scrape(stage.worker.metricsUrl);
    const failures = sum('belay_activity_duration_seconds_count', { outcome: 'failed' });
    return [
      sum('belay_unknown_outcomes'),
      sum('belay_open_reviews'),
      sum('belay_tool_calls_total', { flow: 'drilled' }),
      failures,
    ];
  };
  const failOnce = () => {
    stage.atPoint = (point) => {
      if (point !== 'reply-journalled') return;
      stage.atPoint = undefined;
      throw new Error('Broken');
    };
  };
  const drill = await stage.http('POST', '/v1/drills', {
    name: 'quiet',
    flow: 'drilled',
    seed: 1,
    expiresInMs: 600_000,
  });
  failOnce();
  const trial = await stage.http('POST', `/v1/drills/${drill.body.id}/runs`, { input, number: 1, rules: [] });
  expect((await stage.rested(trial.body.id)).actions).toMatchObject([{ status: 'unknown' }]);
  expect(await watched()).toEqual([0, 0, 0, 0]);
  failOnce();
  await stage.run(input);
  expect(await watched()).toEqual([1, 1, 1, 1]);
});

test("metrics are not on the API's port, and its probes tell a stranger one word", async () => {
  const asStranger = (path: string) => fetch(stage.api.url + path, { redirect: 'manual' });
  expect((await asStranger('/metrics')).status).toBe(303);
  expect(await (await asStranger('/readyz')).json()).toEqual({ status: 'ready' });
  expect(stage.worker.metricsUrl).toMatch(/^http:\/\/127\.0\.0\.1:/);
});

test('no gauge reads a table of closed things whole', async () => {
  await stage.db.transaction(async (tx) => {
    await tx.rows('SET LOCAL enable_seqscan = off');
    // That table has a row for each model at most.
    const { breakers: _, ...queries } = GAUGE_QUERIES;
    for (const [name, sql] of Object.entries(queries)) {
      const plan = JSON.stringify(await tx.rows(`EXPLAIN ${sql}`, [1000]));
      const used = [...plan.matchAll(/Index (?:Only )?Scan (?:Backward )?(?:using|on) (\w+)/g)].map(
        ([, index]) => index,
      );
      const whole = await tx.rows(
        'SELECT c.relname FROM pg_index JOIN pg_class c ON c.oid = indexrelid WHERE relname = ANY($1) AND indpred IS NULL',
        [used.filter((index) => !['runs_pkey', 'actions_pkey', 'outbox_pkey', 'slots_taken'].includes(index))],
      );
      expect([name, plan.includes('Seq Scan'), whole]).toEqual([name, false, []]);
    }
  });
});

test('every metric and label that the alerts and the dashboard name is exported, and every metric is in the manual', async () => {
  await stage.db.rows(`WITH told AS (INSERT INTO belay.events (type, dispatched) VALUES ('run.failed', true) RETURNING seq),
    broken AS (
      INSERT INTO belay.breakers (model, failures, code, failed_at, open_until)
      VALUES ('down', 5, '', now(), belay.now()), ('retired', 5, '', now(), belay.now() - interval '1 day'), ('closed', 1, '', now(), NULL)
    ), waiting AS (
      INSERT INTO belay.slots (id, throttle, run_id, strand, state, since, until, per, failures)
      SELECT id, 'tool:refund', id, 'main', 'due', now(), belay.now(), '0', 0 FROM belay.runs WHERE closed_at IS NULL
    )
    INSERT INTO belay.deliveries (event_seq, webhook, error) SELECT seq, 'chat', 'HTTP 500' FROM told`);
  const { samples, text, table } = await both();
  expect(Object.keys(table('belay_breaker_open', ['model']))).toEqual(['down']);
  for (const { expr } of [...alerts, ...panelQueries]) {
    const names = expr.match(/\b(belay|process)_\w+/g);
    const own = samples.filter(({ name }) => names.includes(name));
    expect(new Set(own.map(({ name }) => name))).toEqual(new Set(names));
    const known = ['environment', ...own.flatMap(({ labels }) => Object.keys(labels))];
    const labels = [...expr.matchAll(/by \((.*?)\)|(\w+)[=!]~?"/g)].flatMap(
      ([, list, one]) => list?.split(', ') ?? one,
    );
    expect([expr, labels.filter((label) => !known.includes(label))]).toEqual([expr, []]);
  }
  const manual = readFileSync('docs/reference/metrics.md', 'utf8');
  const exported = [...text.matchAll(/^# TYPE (belay_\w+)/gm)].map(([, name]) => name);
  expect(exported.filter((name) => !manual.includes(`\`${name}\``))).toEqual([]);
});
