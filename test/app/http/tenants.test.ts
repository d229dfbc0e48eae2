// Two tenants whose callers, subjects, events and ids all have the same names. Every route is tried from one of them.
import { beforeAll, describe, expect, test } from 'vitest';
import { confine } from '../../../app/http/tenancy.ts';
import { screenAll } from '../../../runtime/runs/screening.ts';
import { newToken, saveToken } from '../../../runtime/store/access/tokens.ts';
import { createClient } from '../../../src/api/client.ts';
import { flow } from '../../../src/index.ts';
import { changeAddress, desk, getOrder, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { eventually } from '../../support/environment.ts';
import { filePart, png } from '../../support/files.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();
const shop = world();
const NO_SUCH_ID = '00000000-0000-4000-8000-000000000000';
const refundOf = (amount: number) => ({ call: 'refund', input: { orderId: 'A1', amount } });
const move = (address: string) => ({ call: 'changeAddress', input: { address } });

async function callerIn(tenant: string, rights = { roles: ['*'] }) {
  const token = newToken();
  await saveToken(stage.db, token, { name: 'app', tenant, ...rights });
  async function ask(method: string, path: string, body?: object, headers = {}) {
    const response = await fetch(stage.api.url + path, {
      ...{ method, headers: { authorization: `Bearer ${token}`, ...headers } },
      ...(method === 'POST' && { body: JSON.stringify(body ?? {}) }),
    });
    const isStream = response.headers.get('content-type') === 'text/event-stream';
    return { status: response.status, text: isStream ? await response.body.cancel() : await response.text() };
  }
  return { tenant, ask, client: createClient({ url: stage.api.url, token }) };
}

/** One of everything that a route can reach. */
async function settle(tenant: string) {
  const caller = await callerIn(tenant);
  const { client } = caller;
  const run = async (name: string, input: object, id?: string) =>
    client.runs.wait((await client.runs.start({ flow: name, input, id, subject: 'case-1' })).id);
  const [open, rejected, failed, waiting] = await Promise.all([
    run('desk', { calls: [move(`1 Road, ${tenant}`), refundOf(6000)] }, 'ticket-1'),
    run('desk', refundOf(7000)),
    run('broken', { text: 'Hello' }),
    run('patient', { photo: filePart(png()) }),
  ]);
  await client.reviews.decide((await stage.review(rejected.id)).id, { decision: 'reject', reason: tenant });
  await stage.closed(rejected.id);
  const ids = { runs: open.id, actions: open.actions[0].id, reviews: (await stage.review(open.id)).id };
  return { ...caller, ids, failed, waiting, runIds: [open, rejected, failed, waiting].map(({ id }) => id) };
}

function recordOf({ runIds }) {
  return stage.db.rows(
    `SELECT to_json(r), ${['actions', 'reviews', 'journal']
      .map((table) => `(SELECT json_agg(t ORDER BY seq) FROM belay.${table} t WHERE run_id = r.id) AS ${table}`)
      .join()} FROM belay.runs r WHERE id = ANY($1) ORDER BY seq`,
    [runIds],
  );
}

/** They belong to no tenant. */
const CLOSED = /^\/v1\/(drills|candidates|monitors)/;
const BY_ID = /^\/v1\/(runs|actions|reviews)\/\{id\}/;
const STREAM = 'watchQueue';

/** What a POST needs in order to be valid. One that names no id must also aim at what both tenants have. */
const bodies = (other) => ({
  startRun: { flow: 'desk', input: { text: 'Hello' }, id: other.ids.runs },
  proposeAction: { agent: 'resolver', name: 'refund', input: { orderId: 'A1', amount: 1 } },
  read: { agent: 'resolver', name: 'getOrder', input: { orderId: 'A1' }, conversation: 'one' },
  sendEvent: { name: 'paid' },
  retryRuns: { flow: 'broken' },
  undoSubject: {},
  eraseSubject: {},
  sendMessage: { text: 'Hi' },
  decideReview: { decision: 'approve' },
  decideReviews: { ids: [other.ids.reviews], decision: 'reject', reason: 'Not ours.' },
  previewDecision: { decision: 'approve' },
  endDrillWait: { name: 'paid', timedOut: true },
  answerCue: { rule: 'any', call: 1, text: 'Nothing.' },
  expireDrillReview: { reviewId: other.ids.reviews },
  startDrill: { name: 'any', flow: 'desk', seed: 1, expiresInMs: 1000 },
  addDrillReplies: { scope: 'any', items: [] },
  renewDrill: { expiresInMs: 1000 },
  startDrillRun: { input: 'Hello', number: 1, rules: [] },
});
const QUERIES = { q: 'case', subject: 'case-1', flow: 'desk', format: 'csv', sort: 'deadline', undoable: 'true' };

const NEEDED = {
  '/v1/tools': ['?agent=resolver'],
  '/v1/ids': ['run', 'review', 'action'].flatMap((kind) =>
    '0123456789abcdefgt'.split('').map((prefix) => `?kind=${kind}&prefix=${prefix}`),
  ),
};

let [acme, globex, operations, readAlone] = [];

async function readLists() {
  const lists = operations.filter(
    ({ method, path, name }) => method === 'GET' && !path.includes('{') && name !== STREAM,
  );
  const urls = lists.flatMap(({ path, parameters }) => [
    ...(NEEDED[path] ?? ['']).map((query) => path + query),
    ...parameters.flatMap(({ name }) => (QUERIES[name] ? `${path}?${name}=${QUERIES[name]}` : [])),
  ]);
  const answers = await Promise.all(urls.map((url) => acme.ask('GET', url)));
  return answers.map(({ status, text }, at) => [urls[at], status, text.replace(/"now":"[^"]+"/, '')]);
}

beforeAll(async () => {
  const tools = [refund(shop), changeAddress(shop), getOrder(shop)];
  const { config } = desk({ script: obedient, tools, policy: { rules: [largeRefund] } });
  const broken = flow({ name: 'broken', steps: { fail: () => Promise.reject(new Error('A bug')) }, start: 'fail' });
  const patient = flow({
    ...{ name: 'patient', steps: { ask: () => 'asked', close: () => 'closed' }, start: 'ask' },
    // oxlint-disable-next-line unicorn/no-thenable
    routes: { ask: ({ to }) => to.wait({ event: 'paid', timeout: '1d', then: 'close' }) },
  });
  await stage.deploy({ ...config, flows: [...config.flows, broken, patient] });
  const { paths } = (await stage.http('GET', '/v1/openapi.json')).body;
  operations = Object.entries(paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, { operationId: name, parameters }]) => {
      return { name, method: method.toUpperCase(), path, parameters };
    }),
  );
  acme = await settle('acme');
  readAlone = await readLists();
  globex = await settle("glo'bex");
});

describe('over every route of the OpenAPI document, for a caller with every role', () => {
  test('no list, search, count or export changes when another tenant moves in', async () => {
    expect(await readLists()).toEqual(readAlone);
    for (const [url, status] of readAlone) expect([url, status]).toEqual([url, CLOSED.test(url) ? 403 : 200]);
    expect((await acme.client.reviews.summary()).open).toBe(1);
    expect((await stage.client.reviews.summary()).open).toBe(2);
    for (const { path } of operations.filter(({ parameters }) => parameters.some(({ name }) => name === 'run'))) {
      const ofRun = (id: string) => acme.ask('GET', `${path}?run=${encodeURIComponent(id)}`);
      expect(await ofRun(globex.ids.runs)).toEqual(await ofRun(NO_SUCH_ID));
    }
  });

  test("another tenant's id answers as one that does not exist", async () => {
    for (const { name, method, path } of operations.filter((operation) => BY_ID.test(operation.path))) {
      const about = async (id: string) => {
        const url = path.replace('{id}', encodeURIComponent(id)).replace(/\{\w+\}/g, 'any');
        const { status, text } = await acme.ask(method, url, bodies(globex)[name]);
        return [name, status, text?.replace(id, 'ID')];
      };
      const missing = await about(NO_SUCH_ID);
      expect(missing).toEqual([name, 404, expect.stringContaining('There is no')]);
      expect(await about(globex.ids[path.split('/')[2]])).toEqual(missing);
    }
    const { skipped } = await acme.client.reviews.decideAll(bodies(globex).decideReviews);
    expect(skipped.map(({ error }) => error.message)).toEqual([`There is no review "${globex.ids.reviews}".`]);
    const file = globex.waiting.input.photo.data;
    expect((await globex.client.runs.file(globex.waiting.id, file)).mediaType).toBe('image/png');
    await expect(globex.client.runs.file(globex.ids.runs, file)).rejects.toMatchObject({ code: 'not_found' });
    await expect(acme.client.runs.file(globex.waiting.id, file)).rejects.toMatchObject({ code: 'not_found' });
  });

  test("the queue's stream tells of one tenant", async () => {
    await globex.client.reviews.claim(globex.ids.reviews);
    await acme.client.reviews.claim(acme.ids.reviews);
    for await (const { type, runId } of acme.client.reviews.watch()) {
      expect(acme.runIds).toContain(runId);
      if (type === 'review.claimed') break;
    }
  });

  test('whatever else it does stays in its tenant, or is refused', async () => {
    const before = await recordOf(globex);
    const others = operations.filter(
      ({ method, path }) => !BY_ID.test(path) && (method !== 'GET' || path.includes('{')),
    );
    const answers = {};
    for (const { name, method, path } of others) {
      const url = path.replace('{id}', path.includes('subjects') ? 'case-1' : 'desk');
      const body = bodies(globex)[name];
      const { status, text } = await acme.ask(method, url, body);
      expect([name, status < 300 ? 'done' : status]).toEqual([name, CLOSED.test(path) ? 403 : 'done']);
      if (CLOSED.test(path)) continue;
      expect(Object.keys(bodies(globex))).toContain(name);
      answers[name] = JSON.parse(text);
      for (const id of globex.runIds) expect(text).not.toContain(`"${id}`);
      const named = await acme.ask(method, url, { ...body, tenant: globex.tenant });
      expect([name, [403, 422].includes(named.status)]).toEqual([name, true]);
    }
    expect(answers).toMatchObject({
      sendEvent: { runs: 1 },
      retryRuns: { retried: [{ runId: acme.failed.id }] },
      undoSubject: { actions: [{ id: acme.ids.actions }] },
    });
    expect(await recordOf(globex)).toEqual(before);
  });
});

test('a new route is closed to a bound caller, and a list that lets a foreign run through gives no answer', async () => {
  const call = { runtime: stage.api.runtime, caller: { name: 'app', roles: ['*'], can: [], tenant: 'acme' } };
  await expect(confine({ name: 'countRuns', route: 'GET /runs/count' }, call)).rejects.toMatchObject({
    code: 'forbidden',
  });
  const leaked = screenAll(call.runtime, call.caller, globex.runIds, (id) => id);
  await expect(leaked).rejects.toMatchObject({ code: 'internal_error' });
});

test('a run starts in the tenant of its caller, whoever its actor is', async () => {
  const start = (actor?: object) => globex.client.runs.start({ flow: 'broken', input: 'Hi', actor });
  const actorOf = async ({ id }) => (await stage.client.runs.get(id)).actor;
  expect(await actorOf(await start())).toEqual({ id: 'app', roles: ['*'], tenant: "glo'bex" });
  expect(await actorOf(await start({ id: 'ada', roles: [] }))).toEqual({ id: 'ada', roles: [], tenant: "glo'bex" });
  await expect(start({ id: 'ada', roles: [], tenant: 'acme' })).rejects.toMatchObject({ code: 'forbidden' });
});

test("callers of one name in two tenants share no run, id or key, and one's erasure frees no key of the other's", async () => {
  const pair = await Promise.all(
    ['north', 'south'].map((tenant) => callerIn(tenant, { roles: [], can: ['start', 'undo', 'erase'] })),
  );
  const [north, south] = pair.map(({ client }) => client);
  const request = { flow: 'desk', input: move('2 New Road'), id: 'order-7', subject: 'case-7' };
  for (const [client, id] of [
    [north, 'north:order-7'],
    [south, 'south:order-7'],
  ]) {
    expect((await client.runs.start(request, { idempotencyKey: 'once' })).id).toBe(id);
    expect(await client.runs.wait('order-7')).toMatchObject({ id, status: 'completed' });
    expect((await client.runs.start(request)).id).toBe(id);
    expect((await client.runs.list()).items.map((run) => run.id)).toEqual([id]);
    expect((await client.actions.list({ run: 'order-7' })).items).toHaveLength(1);
  }
  await expect(north.runs.start({ ...request, id: 'x'.repeat(200) })).rejects.toThrow('With the tenant in front');

  const undo = () => south.subjects.undo('case-7', { idempotencyKey: 'once' });
  const first = await undo();
  await eventually(async () => (await south.actions.get(first.actions[0].id)).status === 'undone');
  await north.subjects.erase('case-7');
  expect(await undo()).toEqual(first);
});

test('a caller that is bound later still finds the run that it had started', async () => {
  const request = { flow: 'broken', input: 'Hi', id: 'from-before', actor: { id: 'ada', roles: [], tenant: 'east' } };
  await (await stage.clientFor('app', '*')).runs.start(request);
  const { runs } = (await callerIn('east')).client;
  expect((await runs.start(request)).id).toBe('from-before');

  const { id } = await runs.start({ flow: 'broken', input: 'Hello', id: 'since' });
  await Promise.all([runs.wait('from-before'), runs.wait(id)]);
  const { retried } = await runs.retryAll({ ids: ['from-before', 'since', globex.failed.id], dryRun: true });
  expect(retried.map(({ runId }) => runId)).toEqual(['from-before', 'east:since']);
});
