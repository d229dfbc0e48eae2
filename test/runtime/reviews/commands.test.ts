import { expect, onTestFinished, test } from 'vitest';
import { newToken, saveToken } from '../../../runtime/store/access/tokens.ts';
import { createClient } from '../../../src/api/client.ts';
import { project } from '../../support/cli.ts';
import { amounts, desk, largeRefund, obedient, refund, world } from '../../support/desk.ts';
import { useStage } from '../../support/stage.ts';

const stage = useStage();

test('a reviewer at a terminal is shown the terms of a review, and what their edit made of it', async () => {
  const shop = world();
  const review = { ...largeRefund.review, approvals: 2, notStarter: true, escalate: { to: 'manager', after: '2h' } };
  await stage.deploy(
    desk({ script: obedient, tools: [refund(shop)], policy: { rules: [{ ...largeRefund, review }] } }).config,
  );
  const { id, runId } = await stage.review(
    await stage.start({ call: 'refund', input: { orderId: 'A1', amount: 6000 } }),
  );
  const dir = await project({});
  onTestFinished(() => dir.remove());
  const env = { BELAY_URL: stage.api.url, BELAY_TOKEN: await stage.tokenFor('clerk', 'finance') };
  const reviews = async (...args: string[]) => (await dir.belay(['reviews', ...args], env)).stdout;

  expect(await reviews('approve', id)).toBe('Approved, 1 of 2: Refund 6000 on A1\n');
  expect(await reviews('show', id)).toMatch(
    /^Undo +Cannot be undone\nDeadline +in .*, then reject\nAlso for +manager, in .*\nApprovals +1 of 2\nNot by +tester\n/m,
  );
  const input = '{"orderId":"A1","amount":60}';
  expect(await reviews('edit', id, '--input', input)).toBe(`Decided "edit": Refund 6000 on A1, now with ${input}\n`);
  expect(await reviews('show', id)).toMatch(/^Undo .*\nApprovals +1 of 2\n/m);
  await stage.closed(runId);
  expect(amounts(shop)).toEqual([60]);
});

test('a reason that is too long for the title is printed once', async () => {
  const reason = `The start. ${'And so on. '.repeat(30)}The end.`;
  await stage.deploy(desk({ script: [{ call: 'escalate', input: { reason } }] }).config);
  const { id } = await stage.review(await stage.start());
  const dir = await project({});
  onTestFinished(() => dir.remove());
  const { stdout } = await dir.belay(['reviews', 'show', id], { BELAY_URL: stage.api.url, BELAY_TOKEN: stage.token });
  expect(stdout.match(/The start|The end/g)).toEqual(['The start', 'The end']);
});

test('a reviewer at a terminal is shown a message that came during the review, before their approval counts', async () => {
  const shop = world();
  const call = { call: 'refund', input: { orderId: 'A1', amount: 6000 } };
  await stage.deploy(
    desk({ script: [call, call, 'Done.'], tools: [refund(shop)], policy: { rules: [largeRefund] } }).config,
  );
  const { id, runId } = await stage.review(await stage.start('Refund 6000.'));
  await stage.client.runs.send(runId, { text: 'Any news?' });
  const dir = await project({});
  onTestFinished(() => dir.remove());
  const env = { BELAY_URL: stage.api.url, BELAY_TOKEN: stage.token };
  expect((await dir.belay(['reviews', 'approve', id], env)).stderr).toMatch(/"Any news\?".*--seen 1/s);
  expect(await stage.openReviews(runId)).toHaveLength(1);
  await dir.belay(['reviews', 'approve', id, '--seen', '1'], env);
  await stage.closed(runId);
  expect(amounts(shop)).toEqual([6000]);
});

test('a prefix stands for a random id, and never for one that somebody chose', async () => {
  const shop = world();
  await stage.deploy(desk({ script: obedient, tools: [refund(shop)], policy: { rules: [largeRefund] } }).config);
  const start = async (orderId: string, id?: string) =>
    stage.review(await stage.start({ call: 'refund', input: { orderId, amount: 6000 } }, { id }));
  const [random, chosen] = await Promise.all([start('A1'), start('A2', 'order-12345678')]);
  const dir = await project({});
  onTestFinished(() => dir.remove());
  const belay = (line: string) => dir.belay(line.split(' '), { BELAY_URL: stage.api.url, BELAY_TOKEN: stage.token });

  const [cancel, listed, approval] = await Promise.all([
    belay('runs cancel order-1234567 --json'),
    belay(`actions list --run ${random.runId.slice(0, 8)} --since 1h --json`),
    belay(`reviews approve ${random.id.slice(0, 8)}`),
  ]);
  expect(cancel).toMatchObject({ code: 1, stdout: '', stderr: expect.stringContaining('  order-12345678  desk') });
  expect(JSON.parse(cancel.stderr.trim().split('\n').at(-1)).error.code).toBe('not_found');
  expect(JSON.parse(listed.stdout).items.map(({ id }) => id)).toEqual([random.actionId]);
  expect(approval).toMatchObject({ code: 0, stderr: `Using the review ${random.id}.\n` });
  await stage.closed(random.runId);
  expect(amounts(shop)).toEqual([6000]);
  expect(await stage.openReviews(chosen.runId)).toHaveLength(1);
});

test('a search by prefix finds only what its caller may see', async () => {
  await stage.deploy(desk({ script: obedient, tools: [refund(world())], policy: { rules: [largeRefund] } }).config);
  const token = newToken();
  await saveToken(stage.db, token, { name: 'app', tenant: 'acme', roles: ['*'] });
  const acme = createClient({ url: stage.api.url, token });
  const input = { call: 'refund', input: { orderId: 'A9', amount: 6000 } };
  const review = await stage.review((await acme.runs.start({ flow: 'desk', id: 'case%1', input })).id);
  const found = (client) =>
    Promise.all(
      Object.entries({ run: 'acme:case', review: review.id.slice(0, 9), action: review.actionId.toUpperCase() }).map(
        async ([kind, prefix]) => (await client.ids({ kind, prefix })).items.map(({ id }) => id),
      ),
    );
  const outsider = await stage.clientFor('outsider', 'support');
  expect(await found(await stage.clientFor('clerk', 'finance'))).toEqual([
    ['acme:case%1'],
    [review.id],
    [review.actionId],
  ]);
  expect(await found(outsider)).toEqual([[], [], []]);
  expect((await acme.ids({ kind: 'run', prefix: 'case%1' })).exact).toBe('acme:case%1');
  expect((await acme.ids({ kind: 'run', prefix: '%' })).items).toEqual([]);
  for (const client of [acme, outsider])
    await expect(client.ids({ kind: 'drill', prefix: 'a' })).rejects.toMatchObject({ code: 'forbidden' });
});
