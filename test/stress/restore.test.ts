// Postgres is restored from a real dump while Temporal is kept. Each story is judged by the bank's record.
import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { checkRestore } from '../../app/cli/doctor/restore.ts';
import { scriptedModel } from '../../app/testing/index.ts';
import { workflowId } from '../../runtime/background/relay.ts';
import { append, readStrand } from '../../runtime/store/runs/journal.ts';
import { claimStrand, saveProgress } from '../../runtime/store/runs/strands.ts';
import { agent, defineConfig, flow } from '../../src/index.ts';
import { MAIN_STRAND, RUN_WORKFLOW, WAKE_SIGNAL } from '../../src/protocol/activities.ts';
import { entry } from '../../src/record/entries.ts';
import { project } from '../support/cli.ts';
import { changeAddress, getOrder, largeRefund, refund, statuses, world } from '../support/desk.ts';
import { eventually, latch } from '../support/environment.ts';
import { Stage } from '../support/stage.ts';
import { backUp, banks, paidOn, surveyed } from './backups.ts';

const call = (name: string, orderId: string, amount = 20) => ({ call: name, input: { orderId, amount } });

/**
 * A deployment of its own. A run's input names its story, whose script the model follows. `hold` keeps a story's model call
 * for a turn from answering, until what it returns is opened.
 */
function deployment(moreActions = (_shop, _once): unknown[] => []) {
  const stage = Object.assign(new Stage(), { metrics: { port: 0 } });
  const shop = world();
  const { once, actions: refunds } = banks(shop);
  const actions = [...refunds, ...moreActions(shop, once)];
  const scripts = new Map<string, unknown[]>();
  const holds = new Map<string, { reached: ReturnType<typeof latch>; answer: ReturnType<typeof latch> }>();
  const model = scriptedModel(async ({ prompt }, turn) => {
    const story = /story:([\w-]+)/.exec(JSON.stringify(prompt))[1];
    const held = holds.get(`${story}/${turn}`);
    held?.reached.open();
    await held?.answer.opened;
    return scripts.get(story)[turn] ?? 'Done.';
  });
  const allow = [...actions.map(({ name }) => name), 'getOrder'];
  const resolver = agent({ name: 'resolver', model, instructions: 'Resolve it.', tools: [...actions, getOrder(shop)] });
  const planner = agent({ name: 'planner', model, instructions: 'Plan it.', proposes: actions });
  const rules = ['withKeys', 'withLookUp', 'withNeither'].map((on) => ({ ...largeRefund, id: `large-${on}`, on }));
  const config = defineConfig({
    flows: [
      flow({ name: 'desk', steps: { resolver }, start: 'resolver' }),
      flow({
        name: 'plan',
        steps: { planner },
        start: 'planner',
        routes: { planner: ({ plan, to }) => to.commit(plan) },
      }),
    ],
    policy: { agents: { resolver: { allow }, planner: { allow: allow.slice(0, -1) } }, rules },
  });
  beforeAll(() => stage.open(undefined, config));
  afterAll(() => stage.close());

  function hold(story: string, turn = 0) {
    const held = { reached: latch(), answer: latch() };
    holds.set(`${story}/${turn}`, held);
    return { reached: held.reached.opened, open: held.answer.open };
  }
  function start(id: string, script: unknown[], request = {}) {
    scripts.set(id, script);
    return stage.start(`story:${id}`, { id, ...request });
  }
  return {
    stage,
    shop,
    scripts,
    hold,
    start,
    run: async (id: string, script: unknown[], request = {}) => stage.rested(await start(id, script, request)),
    /** Returns once the run is in its first model call. */
    startHeld: async (id: string, script: unknown[], request = {}) => {
      const held = hold(id);
      await start(id, script, request);
      await held.reached;
      return held;
    },
    /** Temporal hears of the end a moment after Postgres. */
    ended: async (id: string) => {
      const run = await stage.closed(id);
      await stage.workflow(id).result();
      return run;
    },
    /** A task queue that has no workflow stands in for a Temporal that has lost them all, or is past its retention. */
    loseTemporal: async (meanwhile: () => Promise<unknown>) => {
      await stage.close();
      await meanwhile();
      await stage.open({ ...stage.env, BELAY_TASK_QUEUE: randomUUID() }, config);
      await surveyed(stage);
    },
    paid: (orderId: string) => paidOn(shop, orderId),
  };
}

async function inTurn<T>(ids: string[], work: (id: string) => Promise<T>) {
  const results: T[] = [];
  for (const id of ids) results.push(await work(id));
  return results;
}

function story(review) {
  return review.reasons.map(({ message }) => message).join(' ');
}

describe('30 runs are in a model call at the dump, and have paid by the restore', () => {
  const { stage, startHeld, paid } = deployment();
  const idsAt = (bank: string) =>
    Array.from({ length: bank === 'withKeys' ? 30 : 4 }, (_, index) => `${bank}-${index}`);
  const BANKS = ['withKeys', 'withLookUp', 'withNeither', 'withBusinessKey'];

  beforeAll(async () => {
    const starts = BANKS.flatMap((bank) => idsAt(bank).map((id) => startHeld(id, [call(bank, id)])));
    const held = await Promise.all(starts);
    const restore = await backUp(stage);
    for (const { open } of held) open();
    await inTurn(BANKS.flatMap(idsAt), (id) => stage.workflow(id).result());
    await stage.stopWorker();
    await restore();
    await stage.startWorker();
    await surveyed(stage);
  }, 300_000);

  test.each(['withKeys', 'withLookUp'])('each pays once, and nobody is asked: %s', async (bank) => {
    const runs = await inTurn(idsAt(bank), (id) => stage.rested(id));
    expect(idsAt(bank).map(paid)).toEqual(runs.map(() => [20]));
    expect(runs.map((run) => [run.status, statuses(run)])).toEqual(runs.map(() => ['completed', ['applied']]));
  });

  test.each(['withNeither', 'withBusinessKey'])(
    'each pays once, and a person is told why they are asked: %s',
    async (bank) => {
      const ids = idsAt(bank);
      await inTurn(ids, (id) => stage.rested(id));
      expect(ids.map(paid)).toEqual(ids.map(() => [20]));
      for (const review of await inTurn(ids, (id) => stage.review(id))) {
        expect([review.kind, story(review)]).toEqual([
          'unknown_outcome',
          expect.stringMatching(/has been restored.*was sent/),
        ]);
      }
      const runs = await inTurn(ids, (id) => stage.decide(id, 'applied'));
      expect(runs.map(({ id, status }) => [status, paid(id)])).toEqual(ids.map(() => ['completed', [20]]));
    },
  );
});

describe('the worker stays up through the restore', () => {
  const undone: string[] = [];
  const finalized: string[] = [];
  const { stage, shop, scripts, hold, start, run, startHeld, ended, paid } = deployment((shop, once) => [
    refund(shop, { name: 'delayed', holdFor: '1h' }),
    refund(shop, {
      name: 'guarded',
      execute: once,
      ifUnknown: 'retry',
      snapshot: ({ orderId }) => ({ refunds: paidOn(shop, orderId).length }),
      guards: { first: ({ before }) => before.refunds === 0 || 'It has been refunded' },
      undo: { within: '1h', execute() {} },
    }),
    refund(shop, {
      name: 'reversible',
      undo: {
        within: '10m',
        execute: ({ input }) => void undone.push(input.orderId),
        onExpire: ({ input }) => void finalized.push(input.orderId),
      },
    }),
    refund(shop, {
      name: 'credit',
      transactional: true,
      execute: async ({ orderId }, { tx }) => (await tx.query('INSERT INTO credits VALUES ($1)', [orderId])).rowCount,
    }),
    changeAddress(shop),
  ]);
  const fromOutside = (orderId: string, idempotencyKey: string) =>
    stage.client.actions.propose(
      { agent: 'resolver', name: 'withKeys', input: { orderId, amount: 20 } },
      { idempotencyKey },
    );
  const writeOf = async (id: string) => (await stage.client.runs.get(id)).actions[0];
  const reviewOfKind = (id: string, kind: string) =>
    eventually(async () => (await stage.openReviews(id)).find((review) => review.kind === kind), `${kind} of ${id}`);

  beforeAll(async () => {
    await stage.db.rows('CREATE TABLE credits (order_id text)');
    await Promise.all([
      run('approved', [call('withLookUp', 'approved', 6000)]),
      run('edited', [call('withKeys', 'edited', 8000)]),
      run('rejected', [call('withKeys', 'rejected', 6000)]),
      run('untouched', [call('withNeither', 'untouched', 6000)]),
      run('withdrawn', [call('delayed', 'withdrawn')]),
      run('undone', [call('reversible', 'undone')]),
      run('finalized', [call('reversible', 'finalized')]),
    ]);
    const held = await Promise.all([
      startHeld('other-amount', [call('withKeys', 'other-amount')]),
      startHeld('other-place', [call('withKeys', 'other-place')]),
      startHeld('guarded', [call('guarded', 'guarded')]),
      startHeld('credit', [call('credit', 'credit')]),
      startHeld('unreported', [call('withLookUp', 'unreported')]),
      startHeld('waits', [call('withKeys', 'waits', 6000)]),
      startHeld('plan', [{ calls: [call('withKeys', 'plan', 1), call('withLookUp', 'plan', 2)] }], { flow: 'plan' }),
    ]);
    const afterPaying = hold('unreported', 1);
    const restore = await backUp(stage);

    for (const { open } of held) open();
    await stage.decide('approved', 'approve');
    await stage.decide('edited', 'edit', { input: { orderId: 'edited', amount: 6000 } });
    await stage.decide('rejected', 'reject', { reason: 'No' });
    await stage.client.actions.undo((await writeOf('withdrawn')).id);
    const { id: write } = await stage.client.actions.undo((await writeOf('undone')).id);
    await stage.actionBecomes(write, 'undone');
    await start('lost', [call('withKeys', 'lost')]);
    await start('lost-key', [call('withBusinessKey', 'lost-key')]);
    const outside = await Promise.all([fromOutside('outside', 'one'), fromOutside('outside-anew', 'two')]);
    const ending = ['approved', 'edited', 'rejected', 'withdrawn', 'other-amount', 'other-place', 'guarded', 'credit'];
    await Promise.all([...ending, 'plan', 'lost', 'lost-key', ...outside.map(({ runId }) => runId)].map(ended));
    await Promise.all([afterPaying.reached, stage.review('waits')]);
    await stage.passTime('11m');
    await eventually(() => finalized.length === 1);
    await eventually(
      async () => (await stage.db.rows("SELECT FROM belay.actions WHERE status = 'executing'")).length === 0,
    );

    scripts.set('other-amount', [call('withKeys', 'other-amount', 25)]);
    scripts.set('other-place', [{ call: 'getOrder', input: { orderId: 'A1' } }, call('withKeys', 'other-place')]);
    await restore();
    afterPaying.open();
    await surveyed(stage);
    await stage.passTime('11m');
  });

  test('the doctor, a gauge and the command tell of the writes that the ledger lacks', async () => {
    expect(await checkRestore(stage.db)).toMatchObject({
      status: 'fail',
      message: expect.stringMatching(/was restored/),
    });
    const metrics = await (await fetch(`${stage.worker.metricsUrl}/metrics`)).text();
    expect(metrics).toMatch(/^belay_restore_open 1$/m);
    expect(metrics).toMatch(/^belay_lost_writes [1-9]/m);
    const user = await project({});
    onTestFinished(() => user.remove());
    const [status, close] = await Promise.all(
      ['status', 'close'].map((name) => user.belay(['restore', name], stage.env)),
    );
    const { key } = shop.refunds.find(({ orderId }) => orderId === 'lost-key');
    expect(status.stdout).toMatch(new RegExp(`${key} +withBusinessKey +write +lost-key`));
    expect([close.code > 0, close.stderr]).toEqual([true, expect.stringContaining('--force')]);
  });

  test.each(['other-place', 'guarded', 'unreported', 'lost'])('pays once with nobody asked: %s', async (id) => {
    if (id === 'lost') await start(id, [call('withKeys', id)]);
    const { status, actions } = await stage.rested(id);
    expect([status, statuses({ actions }), paid(id)]).toEqual(['completed', ['applied'], [20]]);
  });

  test('a write whose snapshot was lost is not undone to a state that holds the write', async () => {
    await expect(stage.client.actions.undo((await writeOf('guarded')).id)).rejects.toMatchObject({
      code: 'not_undoable',
    });
  });

  test('a model that asks for another amount is held, and the card gives the key of what was paid', async () => {
    const review = await stage.review('other-amount');
    const { key } = shop.refunds.find(({ orderId }) => orderId === 'other-amount');
    expect([review.kind, story(review)]).toEqual(['approval', expect.stringContaining(key)]);
    await stage.decide('other-amount', 'reject', { reason: 'It has been paid' });
    expect(paid('other-amount')).toEqual([20]);
  });

  test('a write that was approved and paid after the dump is found, and its review closes', async () => {
    expect([statuses(await stage.closed('approved')), paid('approved')]).toEqual([['applied'], [6000]]);
  });

  test('a write that was paid as a reviewer had edited it goes to a person', async () => {
    expect(story(await reviewOfKind('edited', 'unknown_outcome'))).toMatch(/another input/);
    expect(paid('edited')).toEqual([6000]);
  });

  test('a write that was rejected after the dump is not paid on an approval that knows nothing of that', async () => {
    await stage.decide('rejected', 'approve');
    expect([story(await stage.review('rejected')), paid('rejected')]).toEqual([
      expect.stringMatching(/had ended without/),
      [],
    ]);
    await stage.decide('rejected', 'approve');
    expect(paid('rejected')).toEqual([6000]);
  });

  test('a run that did not move after the dump is not in doubt', async () => {
    expect((await stage.decide('untouched', 'approve')).status).toBe('completed');
    expect(paid('untouched')).toEqual([6000]);
  });

  test('a run whose workflow sleeps on a review that was lost is woken', async () => {
    await stage.decide('waits', 'approve');
    expect(paid('waits')).toEqual([6000]);
  });

  test('a plan makes each step once', async () => {
    expect([statuses(await stage.rested('plan')), paid('plan')]).toEqual([
      ['applied', 'applied'],
      [1, 2],
    ]);
  });

  test('a transactional write, which went back with the record, is made again', async () => {
    expect(statuses(await stage.rested('credit'))).toEqual(['applied']);
    expect(await stage.db.rows('TABLE credits')).toEqual([{ orderId: 'credit' }]);
  });

  test('an undo and an onExpire are not repeated, and what was undone is not finalised', async () => {
    for (const id of ['undone', 'finalized']) await stage.decide(id, 'applied');
    expect([(await writeOf('undone')).status, undone, finalized]).toEqual(['undone', ['undone'], ['finalized']]);
  });

  test("a new run with a lost run's business key is held", async () => {
    await run('same-key', [call('withBusinessKey', 'lost-key')]);
    expect([story(await stage.review('same-key')), paid('lost-key')]).toEqual([
      expect.stringMatching(/of another run/),
      [20],
    ]);
  });

  test("an outside agent's call pays once, whether it comes again under its key or under a new one", async () => {
    const again = await fromOutside('outside', 'one');
    expect((await stage.client.actions.wait(again.id)).status).toBe('applied');
    expect((await fromOutside('outside-anew', 'three')).status).toBe('in_review');
    expect([paid('outside'), paid('outside-anew')]).toEqual([[20], [20]]);
  });

  test('a new run is not in doubt', async () => {
    expect([(await run('new', [call('withNeither', 'new')])).status, paid('new')]).toEqual(['completed', [20]]);
  });

  test('a write that was withdrawn from its hold is not sent when the hold ends', async () => {
    await stage.passTime('1h');
    expect([(await stage.review('withdrawn')).kind, paid('withdrawn')]).toEqual(['approval', []]);
  });
});

describe('no false alarm', () => {
  const { stage, hold, start, run, startHeld, ended, paid, loseTemporal } = deployment();

  /** What the doctor says, and then how each run has ended and how often it has paid. */
  async function outcome(...ids: string[]) {
    await surveyed(stage);
    const runs = await Promise.all(ids.map((id) => stage.closed(id)));
    return [(await checkRestore(stage.db)).status, ...runs.map(({ id, status }) => `${status} ${paid(id).length}`)];
  }

  test('a clean move by dump, with runs that wait, were stopped, cancelled, erased or continued as new', async () => {
    await run('erased', [call('withNeither', 'erased')], { subject: 'erased' });
    await ended('erased');
    await eventually(async () => (await stage.client.subjects.erase('erased')).erased.runs);
    await run('cancelled', [call('withNeither', 'cancelled', 6000)]);
    await stage.client.runs.cancel('cancelled');
    await ended('cancelled');
    await run('waits', [call('withNeither', 'waits', 6000)]);
    // A history so short that each wake-up continues as new.
    await stage.workflow('waits').terminate();
    await stage.temporal.client.workflow.start(RUN_WORKFLOW, {
      taskQueue: stage.temporal.taskQueue,
      workflowId: workflowId(stage.temporal.taskQueue, { runId: 'waits' }),
      args: [
        { runId: 'waits', strand: MAIN_STRAND },
        { heartbeatTimeoutMs: 6000, historyEvents: 6 },
      ],
    });
    const thinking = await startHeld('thinks', [call('withNeither', 'thinks')]);
    const paying = hold('has-paid', 1);
    await start('has-paid', [call('withNeither', 'has-paid')]);
    await paying.reached;

    await stage.stopWorker();
    await (await backUp(stage))();
    for (const held of [thinking, paying]) held.open();
    await stage.startWorker();
    await surveyed(stage);
    await stage.decide('waits', 'approve');
    expect(await outcome('waits', 'thinks', 'has-paid')).toEqual(['ok', 'completed 1', 'completed 1', 'completed 1']);
  });

  test('a failover that loses nothing, under a worker that stays up', async () => {
    const thinking = await startHeld('fails-over', [call('withNeither', 'fails-over')]);
    await (await backUp(stage))();
    thinking.open();
    expect(await outcome('fails-over')).toEqual(['ok', 'completed 1']);
  });

  test('a restart of the server, during which no run moves until it has been surveyed', async () => {
    await run('restarts', [call('withNeither', 'restarts', 6000)]);
    // Stands in for a restart, since the server is shared. The lease is that of a worker which is making the survey.
    const change = (what: string) =>
      stage.db.rows(`UPDATE belay.incarnation SET ${what}, written_by = pg_current_xact_id()::xid`);
    await change("server = 'the one before'");
    await surveyed(stage);
    await change("is_surveyed = false, leased_until = now() + interval '1 hour'");
    await stage.client.reviews.decide((await stage.review('restarts')).id, { decision: 'approve' });
    // Past the queue, as a timer would come.
    await stage.workflow('restarts').signal(WAKE_SIGNAL);
    await eventually(
      async () => (await stage.db.rows("SELECT FROM belay.strands WHERE run_id = 'restarts' AND epoch > 2"))[0],
    );
    expect(paid('restarts')).toEqual([]);
    await change('leased_until = NULL');
    expect(await outcome('restarts')).toEqual(['ok', 'completed 1']);
  });

  test('a worker adds nothing to a journal that has lost the entry which it follows', async () => {
    await run('follows', [call('withNeither', 'follows', 6000)]);
    const ref = { runId: 'follows', strand: MAIN_STRAND };
    const { epoch } = await claimStrand(stage.db, ref, { isRetry: false });
    const [{ id }] = await readStrand(stage.db, ref.runId, ref.strand);
    const saves = async (follows: string) => Boolean(await saveProgress(stage.db, { ...ref, epoch, follows }, []));
    expect([await saves(id), await saves('lost')]).toEqual([true, false]);
  });

  test('Temporal is lost, and Postgres is whole', async () => {
    await run('forgotten', [call('withNeither', 'forgotten', 6000)]);
    await loseTemporal(async () => (await backUp(stage))());
    await stage.decide('forgotten', 'approve');
    expect(await outcome('forgotten')).toEqual(['ok', 'completed 1']);
  });

  test("a journal that a worker keeps in memory is read anew once another has taken its entries' places", async () => {
    const note = (text: string) =>
      entry({ strand: 'spare', visit: 1, turn: 0, call: 0 }, 'reviewer-note', { text: text.repeat(100_000) });
    const read = async () => (await readStrand(stage.db, 'forgotten', 'spare')).map(({ data }) => data.text[0]);
    const restore = await backUp(stage);
    await append(stage.db, 'forgotten', note('a'));
    expect(await read()).toEqual(['a']);
    await restore();
    await surveyed(stage);
    await append(stage.db, 'forgotten', note('b'));
    expect(await read()).toEqual(['b']);
  });
});

describe('the only sign is in a workflow that is old and still open', () => {
  const { stage, run, paid } = deployment();

  test('the run finds it when it next moves', async () => {
    await run('old', [call('withLookUp', 'old', 6000), call('withLookUp', 'old', 7000)]);
    // Stands in for a workflow that began long before the dump, and so is not among those that a survey reads first.
    await stage.db.rows(
      "UPDATE belay.incarnation SET seen_at = now() + interval '1 hour', written_by = pg_current_xact_id()::xid",
    );
    const restore = await backUp(stage);
    await stage.decide('old', 'approve');
    await eventually(
      async () =>
        paid('old').length === 1 && (await stage.workflow('old').describe()).raw.pendingActivities.length === 0,
    );
    await restore();
    await surveyed(stage);
    await stage.workflow('old').signal(WAKE_SIGNAL);
    await eventually(async () => (await stage.client.runs.get('old')).actions.length === 2);
    expect([statuses(await stage.rested('old')), paid('old')]).toEqual([['applied', 'in_review'], [6000]]);
    expect(await checkRestore(stage.db)).toMatchObject({ status: 'warn' });
  });
});

describe('Temporal cannot tell', () => {
  const { stage, run, start, startHeld, ended, paid, loseTemporal } = deployment();

  test('a worker is killed just after it has paid, before any heartbeat', async () => {
    const user = await project({
      'belay.config.ts': `
        import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
        import { setTimeout as sleep } from 'node:timers/promises';
        import { action, agent, defineConfig, flow } from 'belay-agents';
        import { scriptedModel } from 'belay-agents/testing';
        import { z } from 'zod';
        const withNeither = action({
          name: 'withNeither', description: 'Refund', undo: 'never', needsNoSource: ['amount'],
          inputSchema: z.object({ orderId: z.string(), amount: z.number() }),
          execute: () => (appendFileSync('bank.txt', 'paid'), process.kill(process.pid, 'SIGKILL')),
        });
        const model = scriptedModel(async () => {
          writeFileSync('asked', 'yes');
          while (!existsSync('answer')) await sleep(20);
          return ${JSON.stringify(call('withNeither', 'killed'))};
        });
        const resolver = agent({ name: 'resolver', model, instructions: 'Resolve it.', tools: [withNeither] });
        export default defineConfig({
          flows: [flow({ name: 'desk', steps: { resolver }, start: 'resolver' })],
          policy: { agents: { resolver: { allow: ['withNeither'] } } },
        });`,
    });
    onTestFinished(() => user.remove());
    const read = (name: string) => readFile(join(user.dir, name), 'utf8').catch(() => '');
    await stage.stopWorker();
    const worker = user.start(['worker'], stage.env);
    await start('killed', [call('withNeither', 'killed')]);
    await eventually(() => read('asked'));
    const restore = await backUp(stage);
    await user.write('answer', '');
    await worker.ended;
    await restore();
    await stage.startWorker();
    await surveyed(stage);
    await stage.rested('killed');
    expect([await read('bank.txt'), paid('killed')]).toEqual(['paid', []]);
    expect(story(await stage.review('killed'))).toMatch(/may have been sent/);
    await stage.decide('killed', 'applied');
    await ended('killed');
    expect((await user.belay(['restore', 'close'], stage.env)).stdout).toMatch(/is closed/);
    expect(await checkRestore(stage.db)).toMatchObject({ status: 'ok' });
  });

  test('both stores are lost, and an operator declares it', async () => {
    const user = await project({});
    onTestFinished(() => user.remove());
    await run('approved', [call('withKeys', 'approved', 6000)]);
    const [paying, late] = [
      await startHeld('pays', [call('withNeither', 'pays')]),
      await startHeld('never-paid', [call('withNeither', 'never-paid')]),
    ];
    const since = new Date().toISOString();
    const restore = await backUp(stage);
    paying.open();
    await stage.decide('approved', 'approve');
    await Promise.all(['pays', 'approved'].map(ended));
    await loseTemporal(async () => {
      late.open();
      await restore();
      expect((await user.belay(['restore', 'declare', '--since', since], stage.env)).code).toBe(0);
    });
    await stage.passTime('11s');

    await stage.decide('pays', 'applied');
    await stage.decide('never-paid', 'not_applied');
    await stage.decide('approved', 'approve');
    await Promise.all(['approved', 'pays', 'never-paid'].map((id) => stage.closed(id)));
    expect(['approved', 'pays', 'never-paid'].map(paid)).toEqual([[6000], [20], [20]]);
  });
});
