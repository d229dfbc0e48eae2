import { expect, onTestFinished, test } from 'vitest';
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
