import { randomUUID } from 'node:crypto';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { z } from 'zod';
import { sweep } from '../../../runtime/background/sweeper.ts';
import { lockForRemoval } from '../../../runtime/store/retention/removable.ts';
import { removeRuns } from '../../../runtime/store/retention/removal.ts';
import { keyHolders } from '../../../runtime/store/writes/ledger.ts';
import { act } from '../../../runtime/writes/act.ts';
import { defineConfig, memory } from '../../../src/index.ts';
import { limits } from '../../../src/limits.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { project } from '../../support/cli.ts';
import {
  amounts,
  changeAddress,
  desk,
  email,
  getOrder,
  guardedRefund,
  largeRefund,
  lastResult,
  obedient,
  refund,
  statuses,
  world,
} from '../../support/desk.ts';
import { eventually, latch } from '../../support/environment.ts';
import { useStage } from '../../support/stage.ts';
import { receiver } from '../webhooks/receiver.ts';

const stage = useStage();
const newName = () => `person${randomUUID().slice(0, 8)}`;
let shop = world();
let subject = '';

beforeEach(() => {
  shop = world();
  subject = newName();
});

const key = ({ orderId }) => orderId;
const refundOf = (amount: number, orderId = shop.orderId) => ({ call: 'refund', input: { orderId, amount } });
const move = { call: 'changeAddress', input: { address: '2 New Road' } };
const run = (calls: object[], request = {}) => stage.run({ calls }, { subject, ...request });
const erase = (options = {}) => stage.client.subjects.erase(subject, options);
const isStored = async (id: string) => (await stage.http('GET', `/v1/runs/${id}`)).status === 200;
const rows = async (sql: string, ...values: unknown[]) => (await stage.db.rows(sql, values)).length;

async function deploy(tools: object[], { policy = {}, ...rest } = {}) {
  const { config, model } = desk({ script: obedient, tools, policy });
  await stage.deploy({ ...config, ...rest });
  return model;
}

/** The worker's own sweeper may hold the run's lock at that moment, so one pass is not always enough. */
async function goneAfter(duration: string, id: string) {
  await stage.passTime(duration);
  await eventually(async () => !(await isStored(id)), `run ${id} is removed`);
}

async function tablesThatHold(text: string) {
  const tables = await stage.db.rows<{ name: string }>(
    "SELECT tablename AS name FROM pg_tables WHERE schemaname = 'belay' ORDER BY 1",
  );
  const found: string[] = [];
  for (const { name } of tables) {
    if (await rows(`SELECT FROM belay.${name} whole WHERE whole::text ILIKE $1`, `%${text}%`)) found.push(name);
  }
  return found;
}

describe('erasure', () => {
  test("leaves the subject in no column of any table, and leaves everyone else's record", async () => {
    const notes = memory({ name: 'notes', scope: 'subject' });
    const read = getOrder(shop, { cache: { ttl: '1h' } });
    const policy = {
      rules: [largeRefund],
      totals: { refunded: { on: 'refund', sum: 'input.amount', per: 'input.orderId' } },
      confidence: [{ on: 'email', threshold: 0.5, by: 'support' }],
    };
    const tools = [read, refund(shop, { key }), email(shop), notes.remember];
    const { config } = desk({ script: obedient, tools, policy });
    const hook = await receiver({ events: ['run.completed'] }, () => [500]);
    const candidates = [{ flow: config.flows[0], version: 'next', shadow: 1 }];
    await stage.deploy({ ...config, candidates, webhooks: [hook.webhook] });

    async function plant(name: string) {
      const actor = { id: name, roles: [], tenant: 'acme', attributes: { name } };
      const calls = [
        { call: 'getOrder', input: { orderId: name } },
        { call: 'rememberNotes', input: { text: `${name} likes tea`, name } },
        { call: 'email', input: { text: name, confidence: 0.9 } },
        refundOf(6000, name),
      ];
      const start = { flow: 'desk', input: { calls }, id: `ticket-${name}`, subject: name, actor };
      const { id } = await stage.client.runs.start(start, { idempotencyKey: name });
      const decision = { decision: 'approve', reason: `I know ${name}` } as const;
      await stage.client.reviews.decide((await stage.review(id)).id, decision, { idempotencyKey: name });
      await eventually(() => rows('SELECT FROM belay.shadow_results WHERE live_run_id = $1', id));
    }
    const other = newName();
    await Promise.all([plant(subject), plant(other)]);
    const drill = { name: 'drill', flow: 'desk', seed: 1, expiresInMs: 60_000 };
    const path = `/v1/drills/${(await stage.http('POST', '/v1/drills', drill)).body.id}`;
    const actor = { id: subject, roles: [], tenant: 'acme' };
    const trial = { input: { calls: [refundOf(1, subject)] }, subject, actor, number: 1, rules: [] };
    await stage.closed((await stage.http('POST', `${path}/runs`, trial)).body.id);
    const ending = { status: 'finished', report: { inputs: [subject] } };
    expect((await stage.http('POST', `${path}/end`, ending, { 'idempotency-key': 'end' })).status).toBe(200);
    await hook.payloads(2);

    expect(await tablesThatHold(subject)).toEqual(
      expect.arrayContaining([
        ...['actions', 'cached_reads', 'decisions', 'drills', 'events', 'journal', 'memory_entries'],
        ...['observations', 'requests', 'reviews', 'runs', 'shadow_results', 'strands'],
      ]),
    );
    expect((await erase()).erased.runs).toBe(0);
    expect(await erase({ tenant: 'acme', idempotencyKey: 'once' })).toEqual({
      erased: { runs: 2, memoryEntries: 1 },
      kept: { runIds: 1, businessKeys: 1, shares: 1 },
      confirmable: true,
      pending: { runs: 0, reasons: [] },
    });
    expect(await tablesThatHold(subject)).toEqual([]);
    expect(await rows('SELECT FROM belay.deliveries')).toBe(1);
    // A key and a share each: of the erased run, of the other one, and of the other's shadow.
    expect(await rows('SELECT FROM belay.reservations')).toBe(6);
    expect(await tablesThatHold(other)).toEqual(
      expect.arrayContaining(['decisions', 'journal', 'memory_entries', 'requests', 'shadow_results']),
    );
  });

  test('a table that names a run goes with it, or is known to the removal', async () => {
    const loose = await stage.db.rows<{ name: string }>(
      `SELECT relname AS name FROM pg_class t JOIN pg_attribute ON attrelid = t.oid
       WHERE relnamespace = 'belay'::regnamespace AND relkind = 'r' AND attname LIKE 'run\\_id%' AND NOT EXISTS (
         SELECT FROM pg_constraint WHERE conrelid = t.oid AND attnum = ANY(conkey) AND confdeltype = 'c') ORDER BY 1`,
    );
    expect(loose.map(({ name }) => name)).toEqual(['events', 'losses', 'memory_entries', 'outbox', 'requests']);
  });

  test('every table goes with its run, or has been looked through column by column', async () => {
    const tables = await stage.db.rows<{ name: string; columns: string }>(
      `WITH RECURSIVE going (id) AS (
         SELECT 'belay.runs'::regclass::oid UNION
         SELECT conrelid FROM going JOIN pg_constraint ON confrelid = id AND confdeltype = 'c' AND contype = 'f'
         WHERE (SELECT bool_and(attnotnull) FROM pg_attribute WHERE attrelid = conrelid AND attnum = ANY(conkey))
       ) SELECT relname AS name, string_agg(attname, ' ' ORDER BY attnum) AS columns
       FROM pg_class t JOIN pg_attribute ON attrelid = t.oid AND attnum > 0 AND NOT attisdropped
       WHERE relnamespace = 'belay'::regnamespace AND relkind = 'r' AND t.oid NOT IN (TABLE going) GROUP BY 1`,
    );
    const deletedByRemoval = ['cached_reads', 'deliveries', 'events', 'losses', 'memory_entries', 'outbox', 'requests'];
    // Its content is emptied, as the tests of waits show.
    deletedByRemoval.push('sent_events');
    // It is emptied when the drill ends, which an erasure waits for.
    deletedByRemoval.push('drill_replies');
    const staying = tables.filter(({ name }) => !deletedByRemoval.includes(name));
    // These outlive an erasure. Add a table or a column here only if nothing of a subject can get into it.
    expect(Object.fromEntries(staying.map(({ name, columns }) => [name, columns]))).toEqual({
      breakers: 'model failures code failed_at opened_at open_until probe',
      canaries: 'flow version figures checked_at rolled_back_at reason',
      drills: 'id seq name flow seed started_by status summary report created_at expires_at closed_at',
      mcp_logins: 'server sealed version renewing_until',
      incarnation: 'number server database written_by began_at is_copy since is_surveyed leased_until seen_at',
      memories: 'name model dimensions',
      migrations: 'id name run_on',
      monitor_counts: 'monitor flow variant checked hits errors',
      removed_runs: 'id_hash status input_hash',
      reservations: 'action_id slot seq amount applied_at outlived input_hash measure action',
      worker_policies: 'worker watching seen_at',
      restores: 'id since noticed_at is_declared closed_at',
      schedule_sets: 'hash since seen_at synced_at',
      schedules: 'name',
      sealing: 'salt secret_check',
      sessions: 'hash name token_id roles expires_at tenant',
      sign_in_codes: 'hash token_id expires_at',
      tokens: 'hash name roles created_at id can expires_at revoked_at last_used_at holder tenant agent',
      totals: 'name measure actions sum per',
      unbroken: 'is_so',
      workers: 'identity task_queue since seen_at look_at looks',
    });
  });

  test('leaves no hash that was made from the subject, and answers a right guess as it does a wrong one', async () => {
    subject = `${subject}@example.com`;
    const totals = { mails: { on: 'email', per: 'subject' } };
    await deploy([email(shop, { key: () => subject })], { policy: { totals } });
    const calls = [{ call: 'email', input: { text: `Welcome, ${subject}` } }];
    const start = { flow: 'desk', input: { calls }, id: `welcome-${shop.orderId}`, subject };
    const { actions } = await stage.closed((await stage.client.runs.start(start)).id);
    const stored = await stage.db.rows(
      'SELECT slot AS hash FROM belay.reservations WHERE action_id = $1 UNION SELECT request_hash FROM belay.runs WHERE id = $2',
      [actions[0].id, start.id],
    );
    await stage.http('POST', `/v1/subjects/${subject}/undo`, { tenant: 'other' }, { 'idempotency-key': 'once' });
    await erase({ idempotencyKey: 'once' });

    const requestKeys = ['eraseSubject', 'undoSubject'].map((name) => fingerprint(['tester', name, subject, 'once']));
    expect(stored).toHaveLength(3);
    for (const hash of [...stored.map(({ hash }) => hash), ...requestKeys])
      expect(await tablesThatHold(hash)).toEqual([]);
    expect(
      await rows('SELECT FROM belay.reservations WHERE action_id = $1 AND input_hash IS NULL', actions[0].id),
    ).toBe(2);
    const wrong = JSON.parse(JSON.stringify(start).replaceAll(subject, 'other@example.com'));
    for (const guess of [start, wrong]) expect((await stage.http('POST', '/v1/runs', guess)).status).toBe(200);
    expect([statuses(await run(calls)), shop.emails.length]).toEqual([['in_review'], 1]);
  });

  test('a business key and a run id still hold once their run is gone', async () => {
    await deploy([guardedRefund(shop, { key })]);
    const start = { flow: 'desk', input: { calls: [refundOf(40)] }, id: `ticket-${subject}`, subject };
    const first = await stage.closed((await stage.client.runs.start(start)).id);
    await erase();

    expect(await stage.http('POST', '/v1/runs', start)).toMatchObject({ status: 200, body: { status: 'completed' } });
    expect((await stage.http('POST', '/v1/runs', { ...start, input: 'Other' })).body.code).toBe('id_conflict');
    expect(await isStored(start.id)).toBe(false);
    expect(await act(stage.api.runtime, first.actions[0].id, { isRetry: true })).toEqual({ do: 'stop' });

    expect(statuses(await run([refundOf(40)]))).toEqual(['duplicate']);
    const another = await run([refundOf(41)]);
    expect((await stage.review(another.id)).reasons).toMatchObject([
      { code: 'earlier_write', message: expect.stringContaining('Its record has been removed') },
    ]);
    expect(amounts(shop)).toEqual([40]);
    await stage.decide(another.id, 'approve');
    expect(amounts(shop)).toEqual([40, 41]);
  });

  test('the start of an erased run is known again although its schema had filled in a default', async () => {
    const inputSchema = z.object({ text: z.string(), lang: z.string().default('en') });
    await stage.deploy(desk({ script: ['Done.'], inputSchema }).config);
    const start = { flow: 'desk', input: { text: 'Hello' }, id: shop.orderId, subject };
    await stage.closed((await stage.client.runs.start(start)).id);
    await erase();
    const statusOf = async (text: string) =>
      (await stage.http('POST', '/v1/runs', { ...start, input: { text } })).status;
    expect([await statusOf('Hello'), await statusOf('Other')]).toEqual([200, 422]);
  });

  test('a gate that reads a key while its holder is being removed still finds it', async () => {
    await deploy([refund(shop, { key })]);
    const { id, actions } = await run([refundOf(40)]);
    const [{ slot }] = await stage.db.rows('SELECT slot FROM belay.reservations WHERE action_id = $1', [actions[0].id]);
    let reading: Promise<unknown> | undefined;
    await stage.db.transaction(async (tx) => {
      await lockForRemoval(tx, [id], 'wait');
      await removeRuns(tx, [id]);
      reading = keyHolders(stage.db, slot, randomUUID());
      await eventually(() =>
        rows("SELECT FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"),
      );
    });
    expect(await reading).toMatchObject([{ id: actions[0].id, inputHash: expect.any(String) }]);
  });

  test('a share counts until its window closes, and is then dropped', async () => {
    const totals = { daily: { on: 'refund', sum: 'input.amount', per: 'input.orderId', within: '24h' } };
    const rules = [{ id: 'cap', on: 'refund', when: 'totals.daily > 100', deny: 'Too much for one day.' }];
    await deploy([refund(shop)], { policy: { totals, rules } });
    const [write] = (await run([refundOf(60)])).actions;
    await erase();
    await stage.passTime('23h');
    expect(statuses(await run([refundOf(50)]))).toEqual(['denied']);
    await stage.passTime('2h');
    await run([refundOf(50)]);
    expect(amounts(shop)).toEqual([60, 50]);
    expect(await rows('SELECT FROM belay.reservations WHERE action_id = $1', write.id)).toBe(0);
  });

  test('waits for a run, a review and an unknown outcome, and then finishes by itself', async () => {
    const lost = email(shop, { execute: () => Promise.reject(new Error('The line went dead')) });
    await deploy([refund(shop), lost], { policy: { rules: [largeRefund] } });
    const inReview = await run([refundOf(6000)]);
    const inDoubt = await run([{ call: 'email', input: { text: 'Hello' } }]);
    await stage.client.runs.cancel(inDoubt.id);
    await stage.closed(inDoubt.id);
    const journal = await stage.trace(inReview.id);

    const { erased, pending } = await erase({ idempotencyKey: 'once' });
    expect([erased.runs, pending.runs]).toEqual([0, 2]);
    expect(pending.reasons.map(({ runId, reason }) => [runId, reason])).toEqual([
      ...['open_review', 'open_run', 'open_write'].map((reason) => [inReview.id, reason]),
      ...['open_review', 'unknown_outcome'].map((reason) => [inDoubt.id, reason]),
    ]);
    await stage.passTime('2m');
    expect(await stage.trace(inReview.id)).toEqual(journal);

    await stage.decide(inReview.id, 'approve');
    await stage.decide(inDoubt.id, 'applied');
    const later = await run([]);
    await goneAfter('2m', inReview.id);
    await goneAfter('2m', inDoubt.id);
    expect([amounts(shop), await isStored(later.id)]).toEqual([[6000], true]);
    expect(await tablesThatHold(inDoubt.id)).toEqual([]);
  });

  test('waits for an undo window and for onExpire, but forgets at once', async () => {
    const notes = memory({ name: 'shared', scope: 'tenant' });
    const [started, mayEnd] = [latch(), latch()];
    onTestFinished(mayEnd.open);
    const onExpire = () => {
      started.open();
      return mayEnd.opened;
    };
    await deploy([changeAddress(shop, { repeatable: true }, { onExpire }), notes.remember]);
    const note = (text: string) => ({ call: 'rememberShared', input: { name: 'best customer', text } });
    await run([note('Someone else')], { subject: 'someone else' });
    const [undone, expiring] = [await run([move]), await run([note(subject), move])];

    const { erased, pending } = await erase();
    expect(erased).toEqual({ runs: 0, memoryEntries: 1 });
    expect(pending.reasons).toEqual([
      { runId: undone.id, reason: 'undo_window', until: undone.actions[0].undoUntil },
      { runId: expiring.id, reason: 'undo_window', until: expiring.actions[1].undoUntil },
    ]);
    expect(await stage.db.rows("SELECT text, replaced FROM belay.memory_entries WHERE memory = 'shared'")).toEqual([
      { text: 'Someone else', replaced: false },
    ]);

    await stage.passTime('47h');
    await stage.client.actions.undo(undone.actions[0].id);
    await eventually(() => shop.address === '1 Old Street');
    await eventually(async () => (await erase()).pending.runs === 1);
    await stage.passTime('2h');
    await started.opened;
    expect((await erase()).pending.reasons).toEqual([{ runId: expiring.id, reason: 'open_write' }]);
    mayEnd.open();
    await eventually(async () => (await erase()).pending.runs === 0);
  });

  test('does not bring back a cached read that the erased write had made stale', async () => {
    const read = getOrder(shop, { cache: { ttl: '1h' }, execute: () => ({ refunds: shop.refunds.length }) });
    const model = await deploy([read, refund(shop)]);
    const look = () => run([{ call: 'getOrder', input: { orderId: shop.orderId } }], { subject: 'a reader' });
    await look();
    await run([refundOf(1)]);
    await erase();
    await look();
    expect(lastResult(model).value).toEqual({ refunds: 1 });
  });

  test('takes a permission that an operator does not have, and the command says what it did', async () => {
    await deploy([refund(shop, { key }), changeAddress(shop)], { policy: { access: { privacy: ['erase'] } } });
    const [, moved] = [await run([refundOf(1)]), await run([move])];
    const operator = await stage.clientFor('operator', 'operator');
    await expect(operator.subjects.erase(subject)).rejects.toMatchObject({ code: 'forbidden' });

    const dir = await project({});
    onTestFinished(() => dir.remove());
    const env = { BELAY_URL: stage.api.url, BELAY_TOKEN: await stage.tokenFor('officer', 'privacy') };
    const { code, stdout } = await dir.belay(['erase', subject], env);
    expect(code).toBe(0);
    expect(stdout).toMatch(/^Erased 1 run .*\n.*1 run id, 1 business key, 0 shares.*\n.*erase 1 more run/);
    expect(stdout).toContain(`${moved.id}  a write can still be undone`);
    expect(stdout).toMatch(/BELAY_SECRET is not set, so a dump .*\n.*openssl rand/);
  });
});

test('a spot check that nobody has read does not keep a subject from being erased', async () => {
  await deploy([email(shop)], { policy: { confidence: [{ on: 'email', threshold: 0.5, by: 'support', audit: 1 }] } });
  const { id } = await run([{ call: 'email', input: { text: `Hello ${subject}`, confidence: 0.9 } }]);
  expect(await stage.openReviews(id)).toMatchObject([{ kind: 'audit' }]);
  await erase();
  await goneAfter('2m', id);
  expect(await tablesThatHold(subject)).toEqual([]);
});

describe('a total that has changed', () => {
  const paid = { on: 'refund', sum: 'input.amount', per: 'input.orderId', within: '24h' };
  const tools = () => [refund(shop), refund(shop, { name: 'credit' })];
  function capped(name: string, total, actions = tools()) {
    const rules = [{ id: `${name}-cap`, on: total.on, when: `totals.${name} > 100`, deny: 'Too much.' }];
    return deploy(actions, { policy: { totals: { [name]: total }, rules } });
  }
  /** With 60 counted once, 41 is too much and 40 is not. */
  async function paidAfter41And40(call = 'refund') {
    for (const amount of [41, 40]) await run([{ ...refundOf(amount), call }], { subject: newName() });
    return amounts(shop);
  }
  const repay = { ...paid, on: 'repay' };
  const renamed = () => [refund(shop, { name: 'repay' })];

  test.each([
    ['is renamed', paid],
    ['is new', undefined],
    ['had another sum', { ...paid, sum: 'input.amount / 2' }],
    ['had other groups', { ...paid, per: 'subject' }],
    ['was on another action', { ...paid, on: 'credit' }],
    ['had a shorter window', { ...paid, within: '0s' }],
  ])('counts the past writes when it %s', async (_, before) => {
    await (before ? capped('before', before) : deploy(tools()));
    await run([refundOf(60)]);
    await capped('after', paid);
    expect(await paidAfter41And40()).toEqual([60, 40]);
  });

  test.each([
    ['its action is renamed', 'spent'],
    ['it and its action are renamed', 'repaid'],
  ])('counts them when %s', async (_, name) => {
    await capped('spent', paid);
    await run([refundOf(60)]);
    await capped(name, repay, renamed());
    expect(await paidAfter41And40('repay')).toEqual([60, 40]);
  });

  test('counts an erased write after a rename and a wider "on", and none of an action that it has dropped', async () => {
    await capped('narrow', paid);
    await run([refundOf(60)]);
    await erase();
    await capped('wide', { ...paid, on: ['refund', 'credit'] });
    expect(await paidAfter41And40('credit')).toEqual([60, 40]);
    await capped('wide', paid);
    await run([refundOf(39)]);
    expect(amounts(shop)).toEqual([60, 40, 39]);
  });

  test('counts a past write as its schema had converted it', async () => {
    const inputSchema = z.object({ orderId: z.string(), amount: z.number().transform((dollars) => dollars * 100) });
    const inCents = [refund(shop, { inputSchema })];
    await deploy(inCents);
    await run([refundOf(0.75)]);
    await capped('cents', paid, inCents);
    for (const dollars of [0.5, 0.25]) await run([refundOf(dollars)]);
    expect(amounts(shop)).toEqual([75, 25]);
  });

  test('counts a write that was in review, until that is rejected', async () => {
    await deploy(tools(), { policy: { rules: [{ ...largeRefund, when: 'true' }] } });
    const held = await run([refundOf(60)]);
    await capped('late', paid);
    expect(statuses(await run([refundOf(41)]))).toEqual(['denied']);
    await stage.decide(held.id, 'reject');
    await run([refundOf(100)]);
    expect(amounts(shop)).toEqual([100]);
  });

  test('counts what a worker on the previous policy writes meanwhile', async () => {
    await capped('next', paid);
    await run([refundOf(1000)]);
    await deploy(tools());
    await run([refundOf(60)]);
    await capped('next', paid);
    expect(await paidAfter41And40()).toEqual([60, 40]);
  });
});

describe('retention', () => {
  test('is off by default, and then removes only what is old enough and no longer needed', async () => {
    const tools = [refund(shop, { key }), email(shop), changeAddress(shop, {}, { within: '60d' })];
    const policy = { confidence: [{ on: 'email', threshold: 0.5, by: 'support', audit: 1 }] };
    await deploy(tools, { policy });
    const [plain, undoable] = [await run([refundOf(7)]), await run([move])];
    const audited = await run([{ call: 'email', input: { text: 'Hello', confidence: 0.9 } }]);
    await stage.passTime('31d');
    const young = await run([]);
    const stored = () => Promise.all([plain, undoable, audited, young].map(({ id }) => isStored(id)));
    expect(await stored()).toEqual([true, true, true, true]);

    await deploy(tools, { policy, retention: { runs: '30d' } });
    await goneAfter('1s', plain.id);
    expect(await stored()).toEqual([false, true, true, true]);
    await run([refundOf(7)]);
    expect(amounts(shop)).toEqual([7]);

    await stage.decide(audited.id, 'correct');
    await deploy(tools, { policy, retention: { runs: '40d' } });
    await stage.passTime('2d');
    expect(await stored()).toEqual([false, true, true, true]);
    await goneAfter('8d', audited.id);
    expect(await stored()).toEqual([false, true, false, true]);
    await goneAfter('20d', undoable.id);
  });

  test('works in batches, and runs that are still needed do not hold up those behind them', async () => {
    await stage.stopWorker();
    await deploy([], { retention: { runs: '3000d' } });
    const batch = limits.removalBatch;
    await stage.db.rows(
      `WITH old AS (
         INSERT INTO belay.runs (id, flow, input, request_hash, actor, tenant, read_only, started_by, status, closed_at)
         SELECT 'old-' || n, 'old', '1', '', '{}', '', false, '', 'completed', '2000-01-01'::timestamptz + n * interval '1s'
         FROM generate_series(1, 3 * $1) AS n RETURNING id, closed_at
       ) INSERT INTO belay.follow_ups (run_id) SELECT id FROM old ORDER BY closed_at LIMIT $1`,
      [batch],
    );
    const left: number[] = [];
    for (let pass = 0; pass < 4; pass++) {
      await sweep(stage.api.runtime);
      left.push((await rows("SELECT FROM belay.runs WHERE flow = 'old'")) / batch);
    }
    expect(left).toEqual([3, 2, 1, 1]);
  });

  test.each([
    [{ runs: 90 }, 'must be 1h or more'],
    [{ runs: 'a while' }, 'retention.runs is "a while"'],
    [{ run: '90d' }, 'no option "retention.run"'],
    ['90d', "must be like { runs: '90d' }"],
  ])('%j is refused', (retention, message) => {
    expect(() => defineConfig({ ...desk({}).config, retention })).toThrow(message);
  });
});
