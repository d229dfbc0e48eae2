// Every query of the Grafana dashboard, on a real Prometheus that scrapes an API and a worker from their start.
// Grafana itself is not here: `fillIn` does with the variables what it would.
import { execFileSync } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Running, startPrometheus } from '../../examples/alerts/demo/monitoring.ts';
import { Refused } from '../../src/index.ts';
import { dashboard, scrape } from '../app/telemetry/support.ts';
import { changeAddress, desk, getOrder, largeRefund, obedient, pay, refund, world } from '../support/desk.ts';
import { eventually } from '../support/environment.ts';
import { lacksPrometheus } from '../support/prometheus.ts';
import { Stage } from '../support/stage.ts';

/** Longer than the test, so that a rate times this is a count. */
const WINDOW_S = 3600;
/** Prometheus extends a rate by up to 1.1 intervals at each end. With this many samples that is under a quarter. */
const SAMPLES = 11;
const MODEL = 'stand-in/scripted';

describe.skipIf(lacksPrometheus)('the dashboard', () => {
  const stage = Object.assign(new Stage(), { metrics: { port: 0 } });
  let dir: string;
  let prometheus: Running;
  /** When the panels are read, in seconds. */
  let time: string;

  async function ask(path: string, parameters: Record<string, string>) {
    const answer = await (await fetch(`${prometheus.url}/api/v1/${path}?${new URLSearchParams(parameters)}`)).json();
    if (answer.error) throw new Error(`${answer.error}, in ${Object.values(parameters)[0]}`);
    return answer.data;
  }

  const fillIn = (text: string, { environment = 'production', flow = '.*' } = {}) =>
    text
      .replaceAll('$__rate_interval', `${WINDOW_S}s`)
      .replaceAll('$environment', environment)
      .replaceAll('$flow', flow);

  /** A panel's values by legend. A chart's series that are 0 or have no value are left out. */
  async function show({ type, targets }, choice?: object): Promise<Record<string, number>> {
    const shown = {};
    for (const { expr, legendFormat = '' } of targets) {
      const { result } = await ask('query', { query: fillIn(expr, choice), time });
      const drawn = result.filter(({ value }) => type === 'stat' || !['0', 'NaN'].includes(value[1]));
      if (result.length === 0) throw new Error(`No series comes of ${expr}`);
      for (const { metric, value } of drawn) {
        const legend = legendFormat.replace(/\{\{(\w+)\}\}/g, (_, label) => {
          if (!metric[label]) throw new Error(`No label "${label}" comes of ${expr}`);
          return metric[label];
        });
        if (legend in shown) throw new Error(`Two series are named "${legend}" in ${expr}`);
        shown[legend] = Number(value[1]);
      }
    }
    return shown;
  }

  const panels = dashboard.panels.filter(({ targets }) => targets);
  const panel = (title: string, choice?: object) =>
    show(
      panels.find((one) => one.title === title),
      choice,
    );

  /** Until each of the four targets has been scraped this often from now on. */
  async function scrapes(count: number) {
    const since = Date.now() / 1000;
    await eventually(async () => {
      const { result } = await ask('query', { query: `belay_info[${WINDOW_S}s]` });
      return result.filter(({ values }) => values.filter(([at]) => at > since).length >= count).length === 4;
    });
  }

  /** Most things in these runs happen once, which is what a rate is most likely to miss. */
  async function work() {
    await stage.run({ call: 'getOrder', input: { orderId: 'A1' } });
    const large = await stage.run({ call: 'refund', input: { orderId: 'A1', amount: 6000 } });
    await stage.passTime('20m');
    await stage.decide(large.id, 'approve');
    await stage.run({ call: 'refund', input: { orderId: 'lost', amount: 1 } });
    const moved = await stage.run({ call: 'changeAddress', input: { address: '2 New Street' } });
    await stage.client.actions.undo(moved.actions[0].id);
    await stage.review(moved.id);
    await stage.passTime('1h');
    // The tool's one call of the day is spent, so this one waits.
    await stage.start({ call: 'getOrder', input: { orderId: 'A2' } });
    await eventually(async () => (await scrape(stage.api.metricsUrl)).sum('belay_throttled_calls') === 1);
  }

  function config() {
    const shop = world();
    const payOrLose = (input, { idempotencyKey }) =>
      input.orderId === 'lost' ? Promise.reject(new Error('Lost')) : pay(shop, input, idempotencyKey);
    const tools = [
      getOrder(shop, { throttle: { rate: 1, per: '24h', maxWait: '24h' } }),
      refund(shop, { execute: payOrLose }),
      changeAddress(shop, {}, { execute: () => Promise.reject(new Refused('No')) }),
    ];
    const made = desk({ script: obedient, tools, policy: { rules: [largeRefund] } });
    const doGenerate = made.model.doGenerate.bind(made.model);
    made.model.doGenerate = async (request) => ({
      ...(await doGenerate(request)),
      usage: { inputTokens: { total: 1000, cacheRead: 250 }, outputTokens: { total: 100 } },
    });
    // With no price for the cache, a reply costs $0.003, as an estimate.
    return { ...made.config, models: [{ model: made.model, price: { input: 2, output: 10 } }] };
  }

  beforeAll(async () => {
    dir = await mkdtemp(join(tmpdir(), 'belay-dashboard-'));
    await stage.open(undefined, config());
    // The one deployment is scraped twice, and so passes for two.
    const labelSets = [{ environment: 'production' }, { environment: 'staging' }];
    prometheus = await startPrometheus(dir, { target: [stage.api.metricsUrl, stage.worker.metricsUrl], labelSets });
    await scrapes(1);
    await work();
    // Opened by hand, since a real one would take the model from the runs above.
    await stage.db.rows(`INSERT INTO belay.breakers (model, failures, code, failed_at, open_until)
      VALUES ('down', 5, '', now(), belay.now())`);
    await scrapes(2);
    // The timings of calls and requests have no series until their first, so it takes a second of each to show.
    await stage.run({ call: 'changeAddress', input: { address: '3 New Street' } });
    await scrapes(4);
    // On a busy machine a scrape can time out, and its series are then gone until the next.
    await eventually(async () => {
      time = String(Date.now() / 1000 - 2);
      const query = `count_over_time(belay_postgres_up[${WINDOW_S}s]) >= ${SAMPLES} and belay_postgres_up == 1`;
      return (await ask('query', { query, time })).result.length === 4;
    });
  });
  afterAll(async () => {
    await Promise.all([prometheus?.stop(), stage.close()]);
    await rm(dir, { recursive: true, force: true });
  });

  test.for(panels.map(({ title }) => title))('%s has series, with the labels that its legend names', async (title) => {
    const values = Object.values(await panel(title));
    // No query waits for a connection here, so that one is 0.
    expect(values.length > 0 || title === 'Queries waiting for a connection').toBe(true);
    expect(values.filter((value) => !Number.isFinite(value) || value < 0)).toEqual([]);
  });

  test.for([
    { expr: 'sum by (flow (belay_info)', error: /parse error/ },
    { expr: 'rate(belay_runs_ended_total[$__rate_interval])', error: /No series/ },
    { expr: 'sum(belay_runs_closed_total)', error: /No label "flow"/ },
    { expr: 'belay_runs_closed_total', error: /Two series/ },
  ])('$expr would be refused', async ({ expr, error }) => {
    await expect(show({ type: 'timeseries', targets: [{ expr, legendFormat: '{{flow}}' }] })).rejects.toThrow(error);
  });

  test('its lists offer the environments and the flows', async () => {
    const offered = {};
    for (const { name, query } of dashboard.templating.list.filter(({ type }) => type === 'query')) {
      const [, series, label] = /^label_values\((.*), (\w+)\)$/.exec(fillIn(query));
      offered[name] = await ask(`label/${label}/values`, { 'match[]': series });
    }
    expect(offered).toEqual({ environment: ['production', 'staging'], flow: ['desk'] });
    await expect(panel('Runs', { flow: 'another' })).rejects.toThrow('No series');
  });

  test.for([
    ['Unknown outcomes', { '': 1 }],
    ['Failed undos', { '': 1 }],
    ['Open reviews', { '': 2 }],
    ['Open reviews by role', { 'reviewer unknown_outcome': 1, 'reviewer undo_failed': 1 }],
    ['Calls waiting for a throttle', { 'tool:getOrder': 1 }],
  ])('%s counts once what two processes report, and adds up the environments', async ([title, counts]) => {
    expect(await panel(title)).toEqual(counts);
    const doubled = Object.entries(counts).map(([legend, count]) => [legend, 2 * count]);
    expect(await panel(title, { environment: '.*' })).toEqual(Object.fromEntries(doubled));
  });

  const about = (exact: number) =>
    expect.toSatisfy((value: number) => value > exact * 0.999 && value < exact * 1.25, `about ${exact}`);

  test.for([
    ['Runs', { 'desk started': 6, 'desk completed': 4 }],
    ['Model requests', { [`${MODEL} ok`]: 10 }],
    ['Tokens a second', { [`${MODEL} input live`]: 10_000, [`${MODEL} output live`]: 1000 }],
    ['Cost an hour', { [`${MODEL} live`]: 0.03 * 3600 }],
    ['Requests with no exact cost', { [`${MODEL} estimated`]: 10 }],
    ['Calls that were not ok', { 'refund write unknown': 1, 'changeAddress undo refused': 1 }],
    ['Verdicts', { 'refund review': 1, 'refund allow': 1, 'changeAddress allow': 2 }],
    ['Rules and guards that fired', { 'large-refund': 1 }],
    ['Reviews opened', { approval: 1, unknown_outcome: 1, undo_failed: 1 }],
    ['Reviews closed', { 'approval approve': 1 }],
  ])('%s shows all that happened since the start, the first of each kind too', async ([title, counts]) => {
    const shown = Object.entries(await panel(title)).map(([legend, rate]) => [legend, rate * WINDOW_S]);
    const wanted = Object.entries(counts).map(([legend, count]) => [legend, about(count)]);
    expect(Object.fromEntries(shown)).toEqual(Object.fromEntries(wanted));
  });

  test('shares, ages and quantiles are those of the runs', async () => {
    const near = (value: number) => expect.closeTo(value, 5);
    expect(await panel('Tool success')).toEqual({ getOrder: near(1), refund: near(0.5), changeAddress: near(1) });
    expect(await panel('Input read from the cache')).toEqual({ [MODEL]: near(0.25) });
    expect(await panel('Cost of a run')).toEqual({ desk: near(0.03 / 4) });
    expect(await panel('Open circuit breakers')).toEqual({ down: 1 });
    expect(await panel('Oldest open review')).toEqual({ '': about(3600) });
    // The one decision took 20 minutes, which is in the bucket from 900 to 3,600 seconds.
    expect(await panel('Time to a decision')).toEqual({ 'p50 approval': near(2250), 'p95 approval': near(3465) });
  });

  test("promtool finds nothing wrong with Belay's metrics", async () => {
    const { text } = await scrape(stage.worker.metricsUrl);
    const input = `${text.match(/^(# \w+ )?belay_.*$/gm).join('\n')}\n`;
    expect(execFileSync('promtool', ['check', 'metrics'], { input, encoding: 'utf8' })).toBe('');
  });
});
