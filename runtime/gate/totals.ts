// What a write adds to the policy's totals. A total that is new or has changed first counts the writes in the ledger.

import type { Policy, Total } from '../../policies/policy.ts';
import { formsOf, type Measure, measureOf } from '../../policies/totals.ts';
import { type Facts, factsOf, shareOf } from '../../policies/verdict.ts';
import { Watch } from '../../policies/watching.ts';
import type { WatchedReason } from '../../src/api/watching.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { Scope } from '../invoke/invoke.ts';
import type { Runtime } from '../runtime.ts';
import { lockNameOf } from '../store/writes/ledger.ts';
import {
  addPastShares,
  lockUncounted,
  noteMeasures,
  uncountedWrites,
  type WriteShare,
} from '../store/writes/shares.ts';
import { judgedInput } from './values.ts';

interface Traced {
  total: Total;
  own: Measure;
  /** What its earlier forms stored their shares under: a measure, or in 0.1.0 the name. */
  formerly: string[];
  otherActions: string[];
}

/** Call it under no lock. */
export async function measureShares(
  { runtime, run }: Scope,
  action: string,
  facts: Facts,
): Promise<{ shares: WriteShare[]; denial?: Failure; uncounted?: WatchedReason[] }> {
  const shares: WriteShare[] = [];
  const uncounted: WatchedReason[] = [];
  for (const { total, own, formerly, otherActions } of await tracedTotals(runtime)) {
    if (!total.on.includes(action)) continue;
    const share = shareOf(total, facts);
    if (!share.ok) {
      const message = `The total "${total.name}" could not be evaluated: ${share.problem}.`;
      const isWatched = new Watch(runtime.policy, run, facts.agent).hasTotal(total.name);
      if (!isWatched) return { shares, denial: failure('rule_denied', message) };
      uncounted.push({ verdict: 'deny', code: `totals.${total.name}`, message });
      continue;
    }
    if (!runtime.given) await countPastWrites(runtime, total, own);
    const slotOf = (id: string): string => lockNameOf(run, 'total', id, share.group);
    shares.push({
      ...{ total: total.name, measure: own.measure, windowMs: total.windowMs, otherActions },
      ...{ name: slotOf(own.measure), formerSlots: formerly.map(slotOf), amount: share.amount },
    });
  }
  return { shares, uncounted };
}

/** Asked before every write, and not once for each deploy: a worker on the previous policy may still be writing. */
async function countPastWrites({ db, log }: Runtime, total: Total, own: Measure): Promise<void> {
  for (;;) {
    const writes = await uncountedWrites(db, own, { windowMs: total.windowMs, limit: limits.countedBatch });
    if (writes.length === 0) return;
    const unmeasured = await db.transaction(async (tx) => {
      const counted = (await lockUncounted(tx, own.measure, writes)).map(({ write, run }) => {
        const { id, before, agent, confidence } = write;
        const share = shareOf(total, factsOf(run, { input: judgedInput(write), before, agent, confidence }));
        if (!share.ok) return { id };
        return { id, slot: lockNameOf(run, 'total', own.measure, share.group), amount: share.amount };
      });
      await addPastShares(tx, own.measure, counted);
      return counted.filter(({ slot }) => !slot).length;
    });
    if (unmeasured > 0)
      log.warn({ total: total.name, writes: unmeasured }, 'A total cannot be evaluated on past writes');
  }
}

const traced = new WeakMap<Policy, { db: Runtime['db']; totals: Traced[] }>();

/** The policy's totals, each with its earlier forms. The first call notes them in the database, for later policies. */
export async function tracedTotals({ db, policy, catalog, given }: Runtime): Promise<Traced[]> {
  if (policy.totals.length === 0) return [];
  const cached = traced.get(policy);
  if (cached?.db === db) return cached.totals;
  const known = given ? [] : await noteMeasures(db, policy.totals.map(measureOf));
  const actions = catalog.definitions.flatMap(({ kind, name }) => (kind === 'action' ? name : []));
  const present = { actions, totals: policy.totals.map(({ name }) => name) };
  const totals = policy.totals.map((total) => {
    const own = measureOf(total);
    const ids = new Set(formsOf(own, known, present).flatMap(({ name, measure }) => [name, measure]));
    ids.delete(own.measure);
    return { total, own, formerly: [...ids], otherActions: actions.filter((name) => !total.on.includes(name)) };
  });
  traced.set(policy, { db, totals });
  return totals;
}
