import { randomUUID } from 'node:crypto';
import { type QuickVerdict, type ScriptedReply, scriptedModel } from '../../../app/testing/index.ts';
import type { Stage } from '../../support/stage.ts';
import { type Proposal, refundOf, shop } from './shop.ts';

/** Deploys the shop. `play` has a model make a proposal in a real run, and reads the verdict from that run's trace. */
export async function realShop(stage: Stage) {
  let playing: Omit<Proposal, 'expected'>;
  let replies: ScriptedReply[];
  const config = shop(
    scriptedModel((_, turn) => replies[turn] ?? (playing.given.agent === 'clerk' ? 'Done.' : finish(SOUND))),
    {
      call: (name) => playing.given.seen?.find((seen) => seen.call === name)?.result ?? {},
      snapshot: () => playing.given.snapshots.refund,
    },
  );
  await stage.deploy(config);

  async function play(proposal: typeof playing, tenant = randomUUID()) {
    const { given, call, input } = proposal;
    for (const write of given.earlier ?? []) {
      const { orderId, amount } = write.input;
      const seen = [{ call: 'getOrder', input: { orderId }, result: { orderId } }];
      await play({ ...refundOf(amount, { input: `Refund ${amount} on ${orderId}.`, seen }), ...write }, tenant);
    }
    const seen = given.seen ?? [];
    playing = proposal;
    replies = [
      ...seen.flatMap((one) => one.reply ?? (one.call ? one : [])),
      call === 'finish' ? finish(input) : { call, input },
    ];
    const flow = given.agent === 'clerk' ? 'desk' : 'plans';
    const { id } = await stage.run(given.input, { flow, actor: { ...given.actor, tenant }, readOnly: given.readOnly });
    for (const { user: text } of seen.filter(({ user }) => user)) {
      await stage.client.runs.send(id, { text });
      await stage.rested(id);
    }
    return verdictIn(await stage.trace(id), call, replies.length);
  }
  return { config, play };
}

const SOUND = { orderId: 'A-1', tone: 'warm' };
const finish = (output: object) => ({ call: 'finish', input: { output } });

function verdictIn(trace, name: string, turn: number) {
  const since = trace.slice(trace.findIndex((entry) => entry.kind === 'model-reply' && entry.turn === turn));
  const first = (kind: string, is = (_data) => true) =>
    since.find((entry) => entry.kind === kind && is(entry.data))?.data;
  const result = first('call-result', (data) => data.name === name);
  const isSentBack = name === 'finish' && !result.ok;
  const ruled =
    name === 'finish'
      ? first('verdict')
      : (first('action', (data) => data.name === name) ?? first('verdict', (data) => data.name === name));
  const denial = ruled?.error ?? result?.error ?? (name === 'finish' ? first('end')?.error : undefined);
  const review = denial ? undefined : first('review-opened');
  return {
    verdict: denial ? 'deny' : review ? 'review' : 'allow',
    // The journal does not list what has fired on a call that went straight back to the model.
    ...(ruled && !isSentBack && { fired: ruled.fired }),
    code: denial?.code,
    reason: denial?.message ?? review?.reasons[0].message ?? '',
    reviewer: review?.by,
    watched: ruled?.watched?.verdict,
  };
}

/** What a trace tells too. Roles are asked in turn, so it has only the first. */
export function asTraced({ verdict, fired, code, reason, reviewers, watched }: QuickVerdict) {
  const first = verdict === 'review' ? reason.split('\n')[0] : reason;
  return { verdict, fired, code, reason: first, reviewer: reviewers[0], watched: watched?.verdict };
}
