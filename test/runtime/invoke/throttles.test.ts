// Throttles and circuit breakers, judged by what a loopback provider, a tool or a target has seen.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { scriptedModel } from '../../../app/testing/index.ts';
import { takeSlot } from '../../../runtime/store/throttles/slots.ts';
import { agent, each, flow } from '../../../src/index.ts';
import { limits } from '../../../src/limits.ts';
import {
  amounts,
  changeAddress,
  desk,
  getOrder,
  guardedRefund,
  lastResult,
  obedient,
  refund,
  statuses,
  world,
} from '../../support/desk.ts';
import { eventually, latch } from '../../support/environment.ts';
import { type Answer, completion, DONE, openaiError, providerServer } from '../../support/provider-server.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage({ chaos: { kill: false } });
// So that runs are parked soon.
Object.assign(limits, { waitInPlaceMs: 100 });
const HOURLY = { rate: 1, per: '1h', maxWait: '3h' };
const unique = (name: string) => `${name}_${randomUUID().slice(0, 8)}`;
const outputsOf = (ids: string[]) => Promise.all(ids.map(async (id) => (await stage.closed(id)).output));
const said = ({ body }) => body.messages[1].content;

/** It holds no worker: only a Temporal timer is left of it. */
function parked(id: string) {
  const sql = "SELECT FROM belay.strands WHERE run_id = $1 AND state = 'parked' AND wake_at > belay.now()";
  return eventually(async () => (await stage.db.rows(sql, [id])).length > 0, `run ${id} is parked`);
}

const whyOf = async (id: string) => (await stage.client.runs.get(id)).why;

async function startParked(input?: unknown) {
  const id = await stage.start(input);
  await parked(id);
  return id;
}

async function provider(terms: object, answers: Answer[], options = {}) {
  const { requests, models } = await providerServer(...answers);
  // Throttles and breakers outlive a deploy, and go by the model's name.
  const model = Object.assign(models.openai, { modelId: unique('gpt') });
  const deploy = (more = {}) =>
    stage.deploy(desk({ model, models: [{ model, ...terms }], ...options, ...more }).config);
  await deploy();
  return { requests, model, deploy };
}

/** Counts the calls that are inside `pass` at once. */
function turnstile(inside: () => unknown = () => sleep(30)) {
  const seen = { now: 0, most: 0 };
  async function pass() {
    seen.most = Math.max(seen.most, ++seen.now);
    await inside();
    seen.now--;
  }
  return { seen, pass };
}

describe('a model', () => {
  test('two workers together keep to its concurrency', async () => {
    const full = latch();
    const { seen, pass } = turnstile(() => full.opened.then(() => sleep(30)));
    const { requests, deploy } = await provider({ throttle: { concurrency: 3 } }, [{ ...DONE.openai, after: pass }]);
    // The first fills the slots alone, and then the second joins it.
    const ids = await Promise.all([1, 2, 3].map(() => stage.start()));
    await eventually(() => seen.now === 3);
    await deploy({ instructions: 'Second worker.' });
    const second = await stage.anotherWorker();
    onTestFinished(() => second.stop());
    await deploy();
    const startMore = () => Promise.all(Array.from({ length: 6 }, () => stage.start()));
    ids.push(...(await startMore()));
    for (const id of ids.slice(3)) await parked(id);
    expect(requests).toHaveLength(3);

    full.open();
    expect(await outputsOf(ids)).toEqual(ids.map(() => 'Done.'));
    while (!requests.some(({ body }) => body.messages[0].content.includes('Second worker.')))
      await outputsOf(await startMore());
    expect(seen.most).toBe(3);
  });

  test('runs wait for its rate in order, and that costs them no time-out, attempt or budget', async () => {
    const tight = { attempts: 1, time: '1m', modelTimeout: '1m' };
    const { requests } = await provider({ throttle: { ...HOURLY, rate: 2 } }, [DONE.openai], { limits: tight });
    await Promise.all([stage.run('a'), stage.run('a')]);
    const ids = [await startParked('b'), await startParked('b'), await startParked('c')];
    await stage.passTime('59m');
    expect(requests).toHaveLength(2);
    await stage.passTime('2m');
    await outputsOf(ids.slice(0, 2));
    expect(requests.map(said)).toEqual(['a', 'a', 'b', 'b']);
    await stage.passTime('61m');
    expect(await outputsOf(ids)).toEqual(['Done.', 'Done.', 'Done.']);
    expect(await stage.trace(ids[2], 'model-failure')).toEqual([]);
  });

  test("a run that waits as its provider has asked says so, in the provider's words", async () => {
    const { requests } = await provider({}, [
      { ...openaiError(429, { message: 'Slow down.' }), headers: { 'retry-after': '50' } },
    ]);
    const id = await startParked();
    const [{ data }] = await stage.trace(id, 'model-failure');
    expect([await whyOf(id), requests.length]).toMatchObject([
      [{ code: 'model_backoff', message: expect.stringContaining('Slow down.'), until: data.retryAt }],
      1,
    ]);
    await stage.client.runs.cancel(id);
  });

  test('a turn that cannot come within maxWait goes to the fallback, and without one to a person', async () => {
    const { requests, deploy } = await provider({ throttle: { rate: 1, per: '1h' } }, [DONE.openai]);
    await stage.run();
    expect((await stage.review(await stage.start())).reasons).toMatchObject([{ code: 'throttled' }]);
    await deploy({ fallback: scriptedModel(['Second best.']) });
    const run = await stage.run();
    expect([run.output, requests.length]).toEqual(['Second best.', 1]);
    expect(await stage.trace(run.id, 'model-switch')).toMatchObject([{ data: { error: { code: 'throttled' } } }]);
  });

  test('a slot that nobody renews is lost, and a cancelled run gives up its place', async () => {
    const throttle = { concurrency: 1, maxWait: '1h' };
    const { requests, model } = await provider({ throttle }, [DONE.openai]);
    const { id: runId } = await stage.run('first');
    // What a killed worker leaves behind, with a lease that only passTime ends.
    const dead = { throttle: `model:openai.chat/${model.modelId}`, runId, strand: 'main', place: 'dead' };
    const { slotId } = await takeSlot(stage.db, dead, { concurrency: 1, perMs: 0, maxWaitMs: 0 }, false);
    await stage.db.rows("UPDATE belay.slots SET until = until + '5 min' WHERE id = $1", [slotId]);
    const [cancelled, next] = await Promise.all([startParked('cancelled'), startParked('next')]);
    await stage.client.runs.cancel(cancelled);
    await stage.closed(cancelled);
    expect(requests.map(said)).toEqual(['first']);
    await stage.passTime('6m');
    await stage.closed(next);
    expect(requests.map(said)).toEqual(['first', 'next']);
  });

  test('the branches of one run share its slots', async () => {
    const { seen, pass } = turnstile();
    const { model } = await provider({}, [{ ...DONE.openai, after: pass }]);
    const steps = { all: each(agent({ name: 'one', model, instructions: '' }), { max: 8 }) };
    const flows = [flow({ name: 'fan', steps, start: 'all' })];
    await stage.deploy({ flows, models: [{ model, throttle: { concurrency: 2 } }] });
    const items = 'abcdefgh'.split('');
    expect(await outputsOf([await stage.start(items)])).toEqual([items.map(() => ({ ok: true, output: 'Done.' }))]);
    expect(seen.most).toBeLessThanOrEqual(2);
  });
});

describe('a tool', () => {
  const read = (name: string, orderId = 'A1') => ({ call: name, input: { orderId } });

  test("the reads of a turn keep to its concurrency, and the turn's write comes after them", async () => {
    const [shop, name, { seen, pass }] = [world(), unique('read'), turnstile()];
    const execute = () => pass().then(() => shop.log.push('read'));
    const tools = [getOrder(shop, { name, execute, throttle: { concurrency: 2 } }), refund(shop)];
    const calls = [
      ...'abcdef'.split('').map((id) => read(name, id)),
      { call: 'refund', input: { orderId: 'A', amount: 5 } },
    ];
    await stage.deploy(desk({ tools, script: [{ calls }, 'Done.'] }).config);
    await stage.run();
    expect(shop.log).toEqual([...Array(6).fill('read'), 'refund 5']);
    expect(seen.most).toBeLessThanOrEqual(2);
  });

  test('each attempt counts towards the rate, and a wait does not start the attempts afresh', async () => {
    const name = unique('read');
    let calls = 0;
    const execute = () => Promise.reject(new Error(`Down (${++calls})`));
    const tools = [getOrder(world(), { name, execute, attempts: 2, throttle: HOURLY })];
    const { config, model } = desk({ tools, script: [read(name), 'Done.'], limits: { time: '1m' } });
    await stage.deploy(config);
    const id = await startParked();
    expect(calls).toBe(1);
    expect(await whyOf(id)).toMatchObject([{ code: 'throttle', message: expect.stringContaining(`"${name}"`) }]);
    await stage.passTime('61m');
    expect(await outputsOf([id])).toEqual(['Done.']);
    expect(JSON.stringify(lastResult(model))).toContain('Down (2)');
  });

  test('past maxWait the model is told, and a cached result takes no slot', async () => {
    const name = unique('read');
    const tools = [getOrder(world(), { name, cache: { ttl: '1h' }, throttle: { rate: 1, per: '1h' } })];
    const { config, model } = desk({ tools, script: obedient });
    await stage.deploy(config);
    await stage.run(read(name));
    await stage.run(read(name));
    expect(lastResult(model).value).toMatchObject({ orderId: 'A1' });
    await stage.run(read(name, 'B2'));
    expect(JSON.stringify(lastResult(model))).toContain('allows 1 in 1h, and has no room within 10m');
  });
});

describe('an action', () => {
  const write = (name: string, amount: number) => ({ call: name, input: { orderId: 'A1', amount } });

  test('a write waits as approved, is rechecked afterwards, and uses no slot if that stops it', async () => {
    const [shop, name] = [world(), unique('refund')];
    await stage.deploy(desk({ tools: [guardedRefund(shop, { name, throttle: HOURLY })], script: obedient }).config);
    await stage.run(write(name, 10));
    const late = await startParked(write(name, 40_000));
    expect((await stage.client.runs.get(late)).actions).toMatchObject([{ status: 'approved', attempts: 0 }]);
    expect(await whyOf(late)).toMatchObject([{ code: 'throttle', until: expect.any(String) }]);
    shop.paid = 100;
    await stage.passTime('61m');
    expect(statuses(await stage.closed(late))).toEqual(['denied']);
    await stage.run(write(name, 20));
    expect(amounts(shop)).toEqual([10, 20]);
  });

  test('parked writes are woken in order when there is room', async () => {
    const [shop, name, opened] = [world(), unique('refund'), latch()];
    const { seen, pass } = turnstile(() => opened.opened);
    const execute = ({ amount }) => pass().then(() => shop.log.push(amount));
    const tools = [refund(shop, { name, execute, throttle: { concurrency: 1, maxWait: '1h' } })];
    await stage.deploy(desk({ tools, script: obedient }).config);
    const ids = [await stage.start(write(name, 1))];
    await eventually(() => seen.now === 1);
    for (const amount of [2, 3, 4]) ids.push(await startParked(write(name, amount)));
    opened.open();
    await outputsOf(ids);
    expect([shop.log, seen.most]).toEqual([[1, 2, 3, 4], 1]);
  });

  test('past maxWait a write goes to a person and is not dropped', async () => {
    const [shop, name] = [world(), unique('refund')];
    const tools = [refund(shop, { name, throttle: { rate: 1, per: '1h' } })];
    await stage.deploy(desk({ tools, script: obedient }).config);
    await stage.run(write(name, 1));
    const id = await stage.start(write(name, 2));
    expect((await stage.review(id)).reasons).toMatchObject([{ code: 'throttled' }]);
    await stage.passTime('61m');
    await stage.decide(id, 'approve');
    expect(amounts(shop)).toEqual([1, 2]);
  });

  test('an undo waits its turn, and so does the retry of a write in doubt', async () => {
    const [shop, name] = [world(), unique('move')];
    const sent: string[] = [];
    function execute({ address }) {
      if (sent.push(address) === 1) throw new Error('The reply was lost.');
      shop.address = address;
    }
    const tools = [changeAddress(shop, { name, execute, ifUnknown: 'retry', throttle: HOURLY })];
    await stage.deploy(desk({ tools, script: [{ call: name, input: { address: 'New' } }, 'Done.'] }).config);
    const waiting = "SELECT FROM belay.actions WHERE name = $1 AND due_at > belay.now() + '30 min'";
    const isInLine = () => eventually(async () => (await stage.db.rows(waiting, [name])).length > 0);
    const id = await stage.start();
    await isInLine();
    await parked(id);
    expect(sent).toHaveLength(1);
    await stage.passTime('61m');
    const [{ id: actionId }] = (await stage.closed(id)).actions;

    await stage.client.actions.undo(actionId);
    await isInLine();
    expect([sent.length, shop.address]).toEqual([2, 'New']);
    await stage.passTime('61m');
    await stage.actionBecomes(actionId, 'undone');
    expect(shop.address).toBe('1 Old Street');
  });
});

describe('a circuit breaker', () => {
  const DOWN = openaiError(503, {});
  const breaker = { failures: 2, cooldown: '5m' };
  const once = () => ({ limits: { attempts: 1 }, fallback: scriptedModel(['Second best.']) });
  const outputs = async (count: number) =>
    (await Promise.all(Array.from({ length: count }, () => stage.run()))).map(({ output }) => output);

  test('it sends turns to the fallback, stays open when a probe fails, and one reply closes it', async () => {
    const probing = latch();
    const probe = { ...DONE.openai, after: () => probing.opened };
    const { requests } = await provider({ breaker }, [DOWN, DOWN, DOWN, probe], once());
    await outputs(2);
    const spared = await stage.run();
    expect([spared.output, requests.length]).toEqual(['Second best.', 2]);
    expect(await stage.trace(spared.id, 'model-switch')).toMatchObject([
      { data: { error: { code: 'model_circuit_open' } } },
    ]);

    await stage.passTime('6m');
    await outputs(3);
    expect(requests).toHaveLength(3);
    await stage.passTime('6m');
    const prober = await stage.start();
    await eventually(() => requests.length === 4);
    expect(await outputs(2)).toEqual(['Second best.', 'Second best.']);
    probing.open();
    await stage.closed(prober);
    expect(await outputs(2)).toEqual(['Done.', 'Done.']);
  });

  test("one run's own faults do not open it, and neither do failures with a reply between them", async () => {
    const own = [
      openaiError(400, { code: 'context_length_exceeded' }),
      openaiError(400, {}),
      completion({ content: 'No.' }, 'content_filter'),
      completion({ content: '' }),
    ];
    const answers = [...own, DOWN, DONE.openai, DOWN, DONE.openai];
    const { requests } = await provider({ breaker }, answers, once());
    for (const _ of answers) await stage.run();
    expect(requests).toHaveLength(answers.length);
  });

  test('an agent with no fallback waits for it, and goes to a person once the outage has lasted', async () => {
    // The runs that have escalated would try again, and take the probes.
    const options = { limits: { attempts: 1 }, policy: { escalations: { retryAfter: [] } } };
    const { requests } = await provider({ breaker }, [DOWN, DOWN, DONE.openai, DOWN], options);
    await outputs(2);
    const patient = await startParked();
    expect(await whyOf(patient)).toMatchObject([{ code: 'breaker_open', message: expect.stringContaining('gpt_') }]);
    expect(requests).toHaveLength(2);
    await stage.passTime('6m');
    expect(await outputsOf([patient])).toEqual(['Done.']);

    await outputs(2);
    await stage.passTime('11m');
    await stage.run();
    expect((await stage.review(await stage.start())).reasons).toMatchObject([{ code: 'model_circuit_open' }]);
    expect(requests).toHaveLength(6);
  });

  test("a drill's faults do not open it, and an open one does not change a drill", async () => {
    const { requests } = await provider({ breaker }, [DONE.openai, DOWN, DOWN, DONE.openai], once());
    const drill = await stage.http('POST', '/v1/drills', {
      name: 'outage',
      flow: 'desk',
      seed: 1,
      expiresInMs: 60_000,
    });
    async function trial(number: number, rules: object[]) {
      const { body } = await stage.http('POST', `/v1/drills/${drill.body.id}/runs`, { input: 'Hi', number, rules });
      return (await stage.closed(body.id)).output;
    }
    const rules = [{ id: 'down', schedule: 'once', inject: { type: 'request_fault', fault: 'server_error' } }];
    expect(await Promise.all([1, 2, 3].map((number) => trial(number, rules)))).toEqual(Array(3).fill('Second best.'));
    expect(await outputs(1)).toEqual(['Done.']);
    await outputs(2);
    expect([await trial(4, []), ...(await outputs(1)), requests.length]).toEqual(['Done.', 'Second best.', 4]);
  });
});

describe('definitions', () => {
  const model = scriptedModel([]);
  const withModels = (...models: object[]) => desk({ model, models }).config;
  const reading = (name: string, throttle: object) => {
    const tools = [getOrder(world(), { throttle })];
    return flow({ name, steps: { a: agent({ name: 'a', model, instructions: '', tools }) }, start: 'a' });
  };

  test.each([
    [() => getOrder(world(), { throttle: { rate: 5 } }), 'go together'],
    [() => getOrder(world(), { throttle: 5 }), 'throttle must be such as'],
    [() => refund(world(), { throttle: {} }), 'needs a concurrency, a rate, or both'],
    [() => refund(world(), { throttle: { concurency: 1 } }), 'Did you mean "concurrency"?'],
    [() => refund(world(), { throttle: { rate: 10_001, per: '1m' } }), 'at most 10000'],
    [() => refund(world(), { throttle: { rate: 1, per: 0 } }), 'between 1ms and 7d'],
    [() => withModels(model), 'models must be a list of { model'],
    [() => withModels({ model, breaker: true }), 'breaker must be'],
    [() => withModels({ model }, { model }), 'listed twice'],
    [() => withModels({ model: { ...model, modelId: 'other' } }), 'no agent uses it. They use: stand-in/scripted'],
    [() => ({ flows: [reading('a', { concurrency: 1 }), reading('b', { concurrency: 2 })] }), 'different throttles'],
  ])('a wrong definition is refused (%#)', async (define, cause) => {
    await expect((async () => loadDeployment(define()))()).rejects.toThrow(cause);
  });
});
