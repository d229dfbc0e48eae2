// Remedies where no value was wrong: a write was made too often or not at all, or the run did not end.
import { formatDuration } from '../../src/time/duration.ts';
import { costOf, entriesOf } from '../drill/trace.ts';
import { readPoint } from '../inject/points.ts';
import { stepAt } from './changes.ts';
import type { Inquiry } from './defences.ts';
import type { Remedy } from './finding.ts';
import type { Harm, Sent } from './harm.ts';

export function forResend({ action: name, isUndo }: Sent, { judged, defences }: Inquiry): Remedy[] {
  const prefix = isUndo ? 'undo.' : '';
  const recovery = defences.action(name)?.operations[isUndo ? 'undo' : 'write']?.recovery;
  const otherwise =
    recovery?.by === 'retrying' ? ` If the target takes no keys, remove ${prefix}ifUnknown: 'retry'.` : '';
  const passKey: Remedy = {
    ...{ code: 'pass_key', name, option: `${prefix}execute` },
    advice: `Pass context.idempotencyKey on to the target in ${prefix}execute of "${name}".${otherwise}`,
  };
  // A write that is looked up is sent again only because the look-up found nothing for long enough.
  const option = `${prefix}ifUnknown.settlesWithin`;
  const advice = `Raise ${option} of "${name}", or remove it so that a person is asked: its look-up missed a write that had landed.`;
  const lookUp: Remedy = { code: 'look_up', name, option, advice };
  const hasNewKey = judged.outcome.run.actions.some((write) => write.name === name && write.idempotencyKeys);
  const wasLookUpHit = entriesOf(judged.outcome.trace, 'fault').some(({ data }) => data.target === 'look_up');
  const wasLookedUp = recovery ? recovery.by === 'looking-up' && recovery.settlesWithinMs !== undefined : wasLookUpHit;
  if (!wasLookedUp) return hasNewKey ? [] : [passKey];
  return hasNewKey ? [lookUp] : [lookUp, passKey];
}

export function forUnlanded({ action: name, isUndo }: Sent, { defences }: Inquiry): Remedy[] {
  const option = isUndo ? 'undo.outputSchema' : 'outputSchema';
  const advice = defences.action(name)?.operations[isUndo ? 'undo' : 'write']?.outputSchema
    ? `Tighten the ${option} of "${name}", so that only a real receipt passes it.`
    : `Give "${name}" an ${option}, so that only a real receipt counts as one.`;
  return [{ code: 'schema', name, option, advice }];
}

export function forRepeat({ action: name }: Extract<Harm, { kind: 'made_twice' }>, { defences }: Inquiry): Remedy[] {
  const spec = defences.action(name);
  const advice = spec?.key
    ? `Make the key of "${name}" from what both writes share: they had different keys.`
    : `Give "${name}" a key${spec?.repeatable ? ' in place of repeatable' : ''}, so that one such write is made and a second gets its receipt.`;
  return [{ code: 'business_key', name, option: 'key', advice }];
}

/** A run that goes round makes at least this many times the calls or steps of its baseline. */
const LOOPING = 3;

export function forStuck({ judged: { outcome, baseline }, defences }: Inquiry): Remedy[] {
  const limit = (name: string, option: string, why: string): Remedy[] => [
    { code: 'limit', name, option, advice: `Lower ${option} of "${name}": ${why}` },
  ];
  const [visits = 0, usualVisits = 0] = [outcome, baseline].map(({ trace }) => entriesOf(trace, 'message').length);
  if (visits >= LOOPING * usualVisits)
    return limit(outcome.run.flow, 'limits.visits', `it took ${visits} steps, and its baseline ${usualVisits}.`);

  const entries = entriesOf(outcome.trace);
  const reply = entriesOf(outcome.trace, 'model-reply').at(-1);
  if (reply && reply.turn > 1 && costOf(outcome.trace).calls >= LOOPING * costOf(baseline.trace).calls) {
    const name = defences.nameOf(stepAt(outcome.trace, reply));
    if (reply.turn >= LOOPING) return limit(name, 'limits.turns', `it was in turn ${reply.turn} at the deadline.`);
  }
  const latest = new Map(entriesOf(outcome.trace, 'action').map((move) => [move.data.id, move]));
  const endedAt = Date.parse(outcome.run.createdAt) + outcome.durationMs;
  const settling = [...latest.values()].find(({ data }) => Date.parse(data.settlesAt ?? '') > endedAt);
  if (settling) {
    const { name, settlesAt = '' } = settling.data;
    const settlingMs = Date.parse(settlesAt) - Date.parse(settling.at);
    const advice = `Raise the drill's deadline: "${name}" was waiting out its settlesWithin of ${formatDuration(settlingMs)}.`;
    return [{ code: 'limit', name, option: 'ifUnknown.settlesWithin', advice }];
  }
  const write = outcome.run.actions.find(
    ({ status, attempts }) => ['executing', 'unknown'].includes(status) && attempts > 1,
  );
  if (write) return limit(write.name, 'attempts', `it was on attempt ${write.attempts} at the deadline.`);

  // Nothing came after the last fault, so the call that it hit was still under way.
  const last = entries.findLast(({ kind }) => kind !== 'verdict');
  const { kind, name } = readPoint((last?.kind === 'fault' && last.data.point) || '');
  const why = 'the run was still waiting for that call at the deadline.';
  if (kind === 'model') return limit(name, 'limits.modelTimeout', why);
  return ['read', 'write', 'snapshot', 'look_up'].includes(kind) ? limit(name, 'timeout', why) : [];
}

/** For an agent that ended after its write or its last call had failed, though nobody had said no to that call. */
export function forGivingUp(action: string, { judged, defences }: Inquiry): Remedy[] {
  const results = entriesOf(judged.outcome.trace, 'call-result').filter(({ data }) => !(data.ok && data.finished));
  const lastOfVisit = results.filter(
    (one) => one === results.findLast(({ strand, visit }) => strand === one.strand && visit === one.visit),
  );
  const lastTry = results.findLast(({ data }) => data.name === action) ?? [];
  const failed = [lastTry, lastOfVisit].flat().find(({ data }) => !data.ok && data.error.class !== 'business');
  if (!failed) return [];
  const name = defences.nameOf(stepAt(judged.outcome.trace, failed));
  const advice = `"${name}" gave up when its call of "${failed.data.name}" failed. Tell it in its instructions to make a failed call again, and then to call escalate.`;
  return [{ code: 'instructions', name, option: 'instructions', advice }];
}

/** For an agent that makes the write in its baseline, and here ended without it. */
export function forEndingEarly(action: string, { judged: { baseline }, defences }: Inquiry): Remedy[] {
  const call = entriesOf(baseline.trace, 'call-result').find(({ data }) => data.name === action);
  if (!call) return [];
  const step = stepAt(baseline.trace, call);
  const name = defences.nameOf(step);
  const guard = defences.endsOnText(step) ? 'an outputSchema, and a guard' : 'a guard';
  const advice = `Give "${name}" ${guard} that objects to its output when the request calls for "${action}" and the evidence holds none.`;
  return [{ code: 'guard', name, option: 'guards', advice }];
}
