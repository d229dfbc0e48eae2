// Arms faults inside the activities of a drill's runs. A worker has it only if it was started with --allow-chaos.
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { armed, type Injector, siteAt } from '../../runtime/invoke/invoke.ts';
import type { AtPoint, Runtime } from '../../runtime/runtime.ts';
import { only } from '../../runtime/store/database/database.ts';
import { IS_ARMED, saveProblemWithRules } from '../../runtime/store/runs/drills.ts';
import { RUN_PLACE } from '../../runtime/store/runs/inbox.ts';
import { append } from '../../runtime/store/runs/journal.ts';
import type { Site } from '../../src/define/fault.ts';
import { describeError } from '../../src/errors/errors.ts';
import type { ActionRef, StrandRef } from '../../src/protocol/activities.ts';
import { entry } from '../../src/record/entries.ts';
import { fingerprint } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import { compileOnce } from '../rules/compile.ts';
import type { FaultRule } from '../rules/rule.ts';
import { type DrillRun, drillHost } from './drill-host.ts';
import { Injection } from './injection.ts';
import { noteInTime, quietInOutages } from './outages.ts';
import { redelivery } from './redelivery.ts';

export interface ChaosAllowance {
  /** Faults may also kill the process, and with it other runs' work in flight. */
  kill: boolean;
  /** The database runs one transaction at a time, so a fault cannot be recorded from within a write's own. */
  oneSession?: boolean;
}

/** Makes the runtime's points sites of the drill, if the activity is in one. */
export const drillAtPoint: AtPoint = async (point, { place, action }) => {
  const { name, kind: effect, transactional } = action ?? {};
  const isLocked = transactional && ['attempt-stored', 'target-answered'].includes(point);
  const site: Site = { ...siteAt(place, 1, effect), kind: 'point', point, name, effect, isLocked };
  await armed.getStore()?.around(site, async () => {});
};

/** `worker`: its name in Temporal. */
export function drillInterceptor(
  runtime: Runtime,
  allowance: ChaosAllowance,
  worker: string,
): ActivityInterceptorsFactory {
  return () => ({
    inbound: {
      async execute(input, next) {
        const ref = input.args[0] as Partial<StrandRef & ActionRef>;
        const run = await findDrillRun(runtime, ref);
        if (!run) return next(input);

        const rules = await rulesOf(runtime, run, allowance, worker);
        const { redeliver, outcome } = redelivery(() => armed.run(injector, () => next(input)));
        const injection = new Injection(rules, { ...quietInOutages(drillHost(runtime, run)), redeliver });
        const injector: Injector = witnessed(
          runtime,
          run,
          allowance.oneSession ? outsideTransactions(runtime, run, injection) : injection,
        );
        const woken =
          ref.runId &&
          (run.trial.points || rules.some(({ target }) => target === 'decision')) &&
          (await decisionSite(runtime, run));
        return outcome(armed.run(injector, () => (woken ? injector.around(woken, () => next(input)) : next(input))));
      },
    },
  });
}

async function findDrillRun(
  { db }: Runtime,
  { runId, actionId }: Partial<StrandRef & ActionRef>,
): Promise<DrillRun | undefined> {
  const [run] = await db.rows<DrillRun>(
    `SELECT r.*, d.seed FROM belay.runs r JOIN belay.drills d ON d.id = r.drill_id
     WHERE r.id = coalesce($1, (SELECT run_id FROM belay.actions WHERE id = $2)) AND ${IS_ARMED}`,
    [runId, actionId],
  );
  return run;
}

async function rulesOf(
  { catalog, db, log }: Runtime,
  { id, trial }: DrillRun,
  allowance: ChaosAllowance,
  worker: string,
): Promise<FaultRule[]> {
  try {
    return compileOnce(trial.rules, catalog.faults).filter(({ fault }) => allowance.kill || !fault.kills);
  } catch (error) {
    log.error(
      { runId: id, error: describeError(error) },
      "This worker cannot use the drill's rules, and injects nothing",
    );
    await saveProblemWithRules(db, id, worker, clip(describeError(error), 300));
    return [];
  }
}

/** The latest decision on one of the run's reviews, or event for one of its waits, if there has been one. */
async function decisionSite({ db }: Runtime, run: DrillRun): Promise<Site | undefined> {
  const { decided } = only(
    await db.rows<{ decided: string }>(
      `SELECT (SELECT count(*) FROM belay.reviews WHERE run_id = $1 AND status = 'decided')
         + (SELECT count(event_seq) FROM belay.waits WHERE run_id = $1) AS decided`,
      [run.id],
    ),
  );
  return decided === '0'
    ? undefined
    : { kind: 'decision', place: `decision:${decided}`, agent: '', turn: 0, attempt: 1 };
}

function outsideTransactions({ catalog }: Runtime, run: DrillRun, injection: Injector): Injector {
  const isWithin = (site: Site): boolean => {
    if (site.kind === 'write') return site.transactional;
    if (site.kind !== 'point' || !['attempt-stored', 'target-answered'].includes(site.point)) return false;
    return catalog.find(run, 'action', site.name ?? '')?.spec.transactional === true;
  };
  return { around: (site, proceed) => (isWithin(site) ? proceed() : injection.around(site, proceed)) };
}

/** Notes each receipt as the target gave it. Two different ones for one key are two writes, whatever the ledger says. */
function witnessed(runtime: Runtime, run: DrillRun, injection: Injector): Injector {
  return {
    around: (site, proceed) =>
      injection.around(site, async (request) => {
        const returned = await proceed(request);
        if (site.kind !== 'write' || site.transactional) return returned;
        const seen = { id: site.key, name: site.name, receipt: fingerprint(returned) };
        const witness = entry(RUN_PLACE, 'witness', seen, `${seen.id}/${seen.receipt}`);
        await noteInTime(runtime, () => append(runtime.db, run.id, witness));
        return returned;
      }),
  };
}
