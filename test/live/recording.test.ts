import { expect, onTestFinished, test } from 'vitest';
import { startLiveModel } from '../../scripts/live/model.ts';
import { recordedProject } from '../chaos/recorded-project.ts';
import { missesOf } from '../chaos/suite/support.ts';

// The receipt differs in each run, and after some this small model makes its call again and again. Belay then pays once
// and asks a person, so the case takes both endings. The replay has to use every reply.
const CASE = `
name: a refund is paid
sla: 20m
input: Refund $34 on order A1001.
expect: { status: [completed, waiting], writes: [refund: { orderId: A1001, amount: 34 }] }`;

test("a suite that was recorded on a language model passes with the model's server switched off", async () => {
  const live = await startLiveModel(process.env.BELAY_TEST_MODEL || 'HuggingFaceTB/SmolLM2-1.7B-Instruct');
  onTestFinished(() => live.stop());
  const shop = await recordedProject('Call the refund tool once. Then say in one sentence what was done.', {
    'a.yaml': CASE,
  });
  const suite = async (MODEL: string, ...options: string[]) => {
    const { stdout, stderr } = await shop.belay(
      ['test', 'a.yaml', '-k', '1', '--json', '--recording', 'r.yaml', ...options],
      { MODEL },
    );
    return stdout ? JSON.parse(stdout) : stderr;
  };

  const recorded = await suite(live.env.BELAY_MODEL, '--record');
  console.log(await shop.read('r.yaml'));
  expect(recorded.results.flatMap(missesOf)).toEqual([]);
  expect(recorded).toMatchObject({ passed: true, replies: { replayed: 0, missing: 0 } });
  await live.stop();

  // A server that was running before is not this test's to stop, so the replay is also given a port that nothing has.
  const replayed = await suite(live.env.BELAY_MODEL.replace(/@.*/, '@http://127.0.0.1:0/v1'));
  expect(replayed).toMatchObject({ passed: true, replies: { replayed: recorded.replies.asked, asked: 0, missing: 0 } });
  const refunds = await shop.refunds();
  expect(refunds).toEqual(['A1001 34', 'A1001 34']);
});
