import { setTimeout as sleep } from 'node:timers/promises';
import { inLanes } from '../../chaos/drill/in-lanes.ts';
import { rounded } from '../support/figures.ts';
import { withPeakMb } from '../support/memory.ts';
import { target } from '../support/targets.ts';
import type { Measurement, Rig } from './rig.ts';

const WAITING = 5000;
const QUIET_SECONDS = 20;
const SAMPLED = 50;

/** Parks runs in review, listens to the silence, and then wakes the oldest. */
export async function waiting(rig: Rig): Promise<Measurement> {
  const none = await whileQuiet(rig);
  const parking = rig.run({ runs: WAITING, atOnce: 50, ticket: { amount: 6000 }, expected: 'waiting' });
  const [{ orderIds }, parkingMb] = await withPeakMb(rig.workerPid, parking);
  const oldest = orderIds.slice(0, SAMPLED);
  const countEvents = async (): Promise<number> =>
    (await inLanes(oldest, 5, (id) => rig.historyOf(id))).reduce((sum, { events }) => sum + events, 0);
  const eventsBefore = await countEvents();
  const all = await whileQuiet(rig);
  const newEvents = (await countEvents()) - eventsBefore;

  await inLanes(oldest, 5, async (run) => {
    const [review] = (await rig.client.reviews.list({ run })).items;
    await rig.client.reviews.decide(review?.id ?? '', { decision: 'approve' });
    await rig.client.runs.wait(run, { until: ({ closedAt }) => closedAt !== undefined });
  });
  const paidOnce = oldest.filter((id) => rig.bank.refundsOf(id) === 1).length;
  return {
    rows: [
      ['Runs waiting for review', 'Trips a second', 'Worker MB'],
      ['None', none.perSecond, none.workerMb],
      [`${WAITING}, arriving`, '', parkingMb],
      [`${WAITING}`, all.perSecond, all.workerMb],
    ],
    targets: [
      target(`Worker MB with ${WAITING} waiting`, Math.max(parkingMb, all.workerMb), '<=', 450),
      target('Trips a second, against none waiting', rounded(all.perSecond / none.perSecond, 2), '<=', 1.2),
      target(`New history events of ${SAMPLED} that wait`, newEvents, '<=', 0),
      target(`Of those ${SAMPLED}, paid once when approved`, paidOnce, '>=', SAMPLED),
    ],
  };
}

async function whileQuiet(rig: Rig): Promise<{ perSecond: number; workerMb: number }> {
  await sleep(3000);
  rig.meter.take();
  const [, workerMb] = await withPeakMb(rig.workerPid, sleep(QUIET_SECONDS * 1000));
  return { perSecond: rounded(rig.meter.take().trips / QUIET_SECONDS), workerMb };
}
