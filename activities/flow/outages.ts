// An escalation that needs no words from a person, only for something to work again. It takes the decision `retry`.

import { Conflict } from '../../runtime/store/database/database.ts';
import { getReview } from '../../runtime/store/reviews/reviews.ts';
import { conclude } from '../../runtime/writes/decide.ts';
import { type ReviewDetails, THE_RUNTIME } from '../../src/api/resources.ts';
import type { ErrorCode } from '../../src/errors/codes.ts';
import { limits } from '../../src/limits.ts';
import { type CallResult, type Entry, type EntryData, ofKind } from '../../src/record/entries.ts';
import { after } from '../../src/time/duration.ts';
import { Transcript } from '../agent/transcript.ts';
import type { Strand } from './strand.ts';

/** A provider's failures that pass with time. */
const PASSING: readonly string[] = [
  ...(['model_unavailable', 'model_rate_limited', 'model_timeout'] as const),
  ...(['model_protocol_error', 'model_circuit_open'] as const),
] satisfies ErrorCode[];
/** Outages that last until somebody acts, or after which the config has asked for a person. */
const LASTING: readonly string[] = ['model_quota_spent', 'model_unauthorized', 'throttled'] satisfies ErrorCode[];
/** No outage, but a deploy can mend them. */
const MENDABLE: readonly string[] = [
  ...(['model_bad_request', 'model_without_tools', 'definition_gone', 'step_failed', 'step_crashed'] as const),
] satisfies ErrorCode[];
const OF_TOOLS: readonly string[] = ['call_failed', 'call_timeout', 'throttled'] satisfies ErrorCode[];
/** How an agent gives up. */
const GIVING_UP: readonly string[] = ['escalated', 'loop_detected'] satisfies ErrorCode[];

/** What an escalation with this code says of an outage. Undefined if trying again could not help. */
export function retryTerms(strand: Strand, code: string): Pick<ReviewDetails, 'outage' | 'retryAt'> | undefined {
  if (PASSING.includes(code)) return { outage: { code }, retryAt: nextTry(strand)?.toISOString() };
  if (LASTING.includes(code)) return { outage: { code } };
  if (MENDABLE.includes(code)) return {};
  // It has no time of its own: an agent that asks for a person may have more reasons than the tool.
  const lost = turnsLost(new Transcript(strand).stretch, code);
  return lost && { outage: lost.outage };
}

function nextTry({ run, runtime, entries, opening, now }: Strand): Date | undefined {
  // A drill's verdict must not depend on how long it was left open.
  if (run.mode !== 'live') return undefined;
  const { retryMs = limits.outageRetryMs, withinMs } = runtime.policy.escalations;
  const since = entries.slice(entries.findLastIndex((entry) => entry === opening || entry.kind === 'model-reply'));
  const waitMs = retryMs[ofKind(since, 'step-retried').filter(({ data }) => data.by === THE_RUNTIME).length];
  if (waitMs === undefined) return undefined;
  // With jitter, so that the runs which failed together do not come back together.
  const ms = Math.round(waitMs * (1 + Math.random() / 5));
  return ms < withinMs ? after(now, ms) : undefined;
}

/**
 * Decides `retry` once its time has come, and then throws `Conflict`, so that the strand reads its journal again.
 * Otherwise returns when to look next: a claim puts it off for as long as the claim lasts.
 */
export async function retryWhenDue(strand: Strand, reviewId: string, retryAt: Date): Promise<Date> {
  if (retryAt > strand.now) return retryAt;
  const claimEnds = await strand.transaction(async (tx) => {
    const review = await getReview(tx, reviewId);
    if (review.status !== 'open') return undefined;
    if (review.claimedUntil && review.claimedUntil > tx.now) return review.claimedUntil;
    const decision = { decision: 'retry' } as const;
    await conclude({ ...strand.runtime, tx }, review, { status: 'decided', decision, by: THE_RUNTIME });
    return undefined;
  });
  if (!claimEnds) throw new Conflict();
  return claimEnds;
}

/** Notes a `retry` in the journal, once. The agent loop then counts its model's failures afresh. */
export function noteRetry(
  strand: Strand,
  { reviewId, by, code }: { reviewId: string; by: string; code: string },
): void {
  if (strand.here('step-retried').some(({ data }) => data.reviewId === reviewId)) return;
  const forgets = turnsLost(new Transcript(strand).stretch, code)?.turns;
  strand.record(strand.place(), 'step-retried', { reviewId, by, forgets }, reviewId);
}

interface Lost {
  outage: NonNullable<ReviewDetails['outage']>;
  turns: EntryData['step-retried']['forgets'];
}

/**
 * If an agent has given up over a tool that did not answer: its turns from that call on. Without them it stands where it
 * stood before the outage. Undefined if it has done anything since that it has to remember.
 */
export function turnsLost(stretch: Entry[], code: string): Lost | undefined {
  if (!GIVING_UP.includes(code)) return undefined;
  const results = ofKind(stretch, 'call-result');
  const kept = Math.max(0, ...results.filter(({ data }) => !leavesNoTrace(data)).map(({ turn }) => turn));
  for (const { turn, data } of results) {
    if (turn <= kept || data.ok || !OF_TOOLS.includes(data.error.code)) continue;
    const hasRecovered = results.some((later) => later.turn > turn && later.data.ok && later.data.name === data.name);
    if (hasRecovered) continue;
    const last = Math.max(...results.map((result) => result.turn));
    return { outage: { code: data.error.code, name: data.name }, turns: [turn, last] };
  }
  return undefined;
}

/** A read, or a call that came to nothing for no reason that the agent should know of. */
function leavesNoTrace(result: CallResult): boolean {
  if (result.branch) return false;
  if (result.ok) return !(result.actionId ?? result.proposed ?? result.finished) && result.name !== 'discardPlan';
  return [...OF_TOOLS, 'loop_detected', 'not_run'].includes(result.error.code);
}
