// What earlier code stored must open whole, and go on, under today's.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Worker } from '@temporalio/worker';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WORKFLOW_BUNDLE } from '../../app/worker/temporal-worker.ts';
import { Database } from '../../runtime/store/database/database.ts';
import { packageFile } from '../../src/files/package.ts';
import { statuses, world } from '../support/desk.ts';
import { eventually, freshEnvironment } from '../support/environment.ts';
import { Stage } from '../support/stage.ts';
import { SCENARIOS, scenarioConfig } from './scenarios.ts';

const root = packageFile('test/fixtures/recorded');

describe.each(readdirSync(root))('the recording %s', (name) => {
  const read = (file: string) => readFileSync(join(root, name, file), 'utf8');

  test('its database reads as it did, and every run in it goes on', async () => {
    const { recordedAt, views } = JSON.parse(read('views.json'));
    const env = await freshEnvironment();
    const db = new Database(env.DATABASE_URL);
    await db.rows(read('database.sql'));
    await db.rows(`CREATE OR REPLACE FUNCTION belay.now() RETURNS timestamptz LANGUAGE sql STABLE
      AS $$ SELECT statement_timestamp() - ${Date.now() - Date.parse(recordedAt)} * interval '1 millisecond' $$`);
    await db.close();

    const shop = Object.assign(world(), { address: '2 New Road' });
    const stage = new Stage();
    await stage.open(env, scenarioConfig(shop));
    onTestFinished(() => stage.close());
    for (const [id, view] of Object.entries(views)) {
      expect({
        run: await stage.client.runs.get(id),
        trace: await stage.trace(id),
        reviews: await stage.openReviews(id),
      }).toMatchObject(view);
    }
    const { usage, cost } = await stage.client.runs.get('completed');
    const replies = views.completed.trace.filter(({ kind }) => kind === 'model-reply');
    expect([usage.inputTokens, cost]).toEqual([
      replies.reduce((sum, { data }) => sum + data.tokens.input, 0),
      undefined,
    ]);

    // Only the title of its write has these words.
    const q = 'refund on planned 7000';
    await eventually(async () => (await stage.client.runs.list({ q })).items.length > 0, 'old runs are indexed');
    const { runs, actions, reviews } = stage.client;
    expect(await Promise.all([runs, actions, reviews].map((of) => of.list({ q })))).toMatchObject([
      { items: [{ id: 'plan', title: 'refund planned 7000' }] },
      { items: [{ runId: 'plan' }] },
      { items: [{ runId: 'plan' }] },
    ]);

    for (const id of ['in-review', 'plan', 'branches']) await stage.decide(id, 'approve');
    await stage.decide('unknown', 'applied');
    await stage.decide('escalated', 'answer', { reason: 'A1' });
    await stage.client.runs.send('conversation', { text: 'A1' });
    await stage.actionBecomes((await stage.client.actions.undo(views.completed.run.actions[0].id)).id, 'undone');
    expect(statuses(await stage.run({ calls: SCENARIOS.completed.input.calls.slice(2) }))).toEqual(['duplicate']);
    await stage.passTime('2h');

    for (const id of Object.keys(views)) expect((await stage.closed(id)).status).toBe('completed');
    expect(shop.log.splice(0, 4)).toEqual(['refund 6000', 'refund 7000', 'refund 8000', 'address 1 Old Street']);
    // Holds end together. The half-done plan's first refund was made before the recording.
    expect(shop.log.sort()).toEqual(views['half-done'] ? ['email', 'email', 'refund 40'] : ['email']);
  });

  test('its histories replay, and one that was tampered with does not', async () => {
    const files = readdirSync(join(root, name)).filter((file) => file.endsWith('.history.json'));
    const histories = files.map((file) => ({ workflowId: file, history: JSON.parse(read(file)) }));
    histories.push({
      workflowId: 'tampered',
      history: JSON.parse(read('completed.history.json').replace('belayThink', 'renamed')),
    });
    const failed = [];
    for await (const { workflowId, error } of Worker.runReplayHistories(
      { workflowBundle: { codePath: packageFile(WORKFLOW_BUNDLE) } },
      histories,
    )) {
      if (error) failed.push(workflowId);
    }
    expect(failed).toEqual(['tampered']);
  });
});
