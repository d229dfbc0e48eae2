// What `to.sleep` and `to.wait` lead to. Both are a pause, and only the main strand has routes to make one.
import { siteAt, through } from '../../runtime/invoke/invoke.ts';
import { isShadow, liveWaitEnding } from '../../runtime/releases/shadow.ts';
import { checkStepInput } from '../../runtime/runs/start.ts';
import { lookForEvent } from '../../runtime/store/runs/waits.ts';
import type { TimedOut } from '../../src/define/destination.ts';
import type { Site } from '../../src/define/fault.ts';
import { failure } from '../../src/errors/errors.ts';
import type { Pause } from '../../src/protocol/pause.ts';
import { message, WAIT_STEP } from '../../src/record/message.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import { ask, type Move, type Strand } from './strand.ts';

const TIMED_OUT = { timedOut: true } satisfies TimedOut;

/** A sleep puts off the start of a visit, so its message arrives as it would have without one. Only live runs sleep. */
export function sleepFirst(strand: Strand): Pause | undefined {
  const { until } = strand.opening.data;
  if (until === undefined) return undefined;
  if (strand.here('sleep').length === 0) strand.record(strand.place(), 'sleep', { until });
  const isAsleep = strand.run.mode === 'live' && strand.now < new Date(until);
  return isAsleep ? { do: 'pause', waitingFor: 'sleep', until: new Date(until) } : undefined;
}

/** The visit's message is the name of the event. It ends by handing the payload, or the time-out, to the step `next`. */
export async function waitForEvent(strand: Strand): Promise<Move> {
  const { message: received, next = '', deadline = '' } = strand.opening.data;
  const event = received.payload as string;
  if (strand.here('wait').length === 0) strand.record(strand.place(), 'wait', { event, deadline });
  if (!(await hasEnded(strand, event, new Date(deadline)))) {
    return { do: 'pause', waitingFor: 'event', until: new Date(deadline) };
  }

  const came = strand.here('event')[0]?.data;
  const payload = came ? came.payload : TIMED_OUT;
  const problem = await whyNotTaken(strand, next, payload);
  if (!problem) {
    const { confidence, basis } = received;
    const handed = message({ from: WAIT_STEP, to: next, kind: 'event', payload, confidence, basis });
    return { do: 'go', opening: { message: handed } };
  }
  if (came && strand.here('reviewer-note').length > 0) {
    return { do: 'go', opening: { message: received, next, deadline } };
  }
  const what = `${came ? 'the payload' : 'the time-out'} of the event ${JSON.stringify(event)}`;
  const otherwise = came
    ? 'answer to wait for another event'
    : 'let its inputSchema take { timedOut: true } and answer';
  const fix = `Resolve it with the input for "${next}", or ${otherwise}.`;
  return ask(failure('message_invalid', `"${next}" cannot take ${what}. ${problem}`, fix));
}

/** If it has, the journal says how: with an `event` or a `timeout`. */
async function hasEnded(strand: Strand, event: string, deadline: Date): Promise<boolean> {
  if (strand.here('event').length + strand.here('timeout').length > 0) return true;
  // Saving shuts out a worker that has been replaced, which could otherwise take an event for a wait that never was.
  if (strand.hasUnsaved) await strand.save();
  const { run, runtime, opening } = strand;
  const { content, isOverdue } = isShadow(run)
    ? { content: await liveWaitEnding(runtime.db, run, event), isOverdue: true }
    : await runtime.db.transaction((tx) => lookForEvent(tx, run, { visit: opening.visit, name: event, deadline }));
  // An event's name often holds an id, so the site is named after the step that gets it.
  const { next: name = '' } = opening.data;
  const site = (): Site => ({ ...siteAt({ ...strand.place(), agent: WAIT_STEP }), kind: 'event', name });
  // Only a drill makes a payload undefined, to lose the event.
  const payload = content ? ((await through(site, () => content.payload)) as Json | undefined) : undefined;
  if (content && payload !== undefined) strand.record(strand.place(), 'event', { event, ...content, payload });
  else if (content || isOverdue) strand.record(strand.place(), 'timeout', { event });
  // The gate reads its evidence from Postgres.
  if (strand.hasUnsaved) await strand.save();
  return Boolean(content) || isOverdue;
}

async function whyNotTaken({ runtime, run }: Strand, name: string, payload: Json): Promise<string | undefined> {
  const step = runtime.catalog.step(run, name);
  const taken = await checkStepInput(step, { json: payload });
  if (!taken.ok) return taken.problem;
  if (payload !== TIMED_OUT) return undefined;
  // A schema whose fields are all optional would drop the mark, and pass a time-out off as an event.
  const empty = await checkStepInput(step, { json: {} });
  const isAlike = empty.ok && fingerprint(empty.value.json) === fingerprint(taken.value.json);
  return isAlike ? 'Its inputSchema drops the field "timedOut".' : undefined;
}
