// Faults for the activities of any Temporal worker.
import type { Context } from '@temporalio/activity';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import type { Matches } from '../../src/api/drills.ts';
import { DefinitionChecks } from '../../src/define/checks.ts';
import type { Fault, Site } from '../../src/define/fault.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { Duration } from '../../src/time/duration.ts';
import { type Json, toJson } from '../../src/values/json.ts';
import { compileRules, loadRules } from '../rules/compile.ts';
import { type FaultRule, type RuleSource, usableRules } from '../rules/rule.ts';
import { Injection } from './injection.ts';
import { MatchStore } from './memory-host.ts';
import { redelivery } from './redelivery.ts';

export interface ChaosOptions {
  /** The fault rules, or the path of a rule file. */
  rules: string | readonly RuleSource[];
  /** Gets a `workflowId` and a `workflowType`, and returns `true` for the workflows that take faults. */
  workflows(this: void, workflow: { workflowId: string; workflowType: string }): boolean;
  /** The names of the activities that only read. All others count as writes. */
  reads?: readonly string[];
  /** Lets rules kill the process, which hits every workflow on it. Otherwise such a rule is refused. */
  allowKill?: boolean;
  /** No fault fires after this long. Default: 1 h. */
  expires?: Duration;
  /** Decides the random draws, together with the workflow's id. Default: 1. */
  seed?: number;
  /** Your own faults, from `defineFault`. */
  faults?: readonly Fault[];
}

export interface ChaosInterceptor extends ActivityInterceptorsFactory {
  /** By rule, in this process. A rule that has no place here stays at zero. */
  counts(): Matches;
  /** No fault fires after this, and a hang that is under way ends within a second. */
  disarm(): void;
}

const OPTIONS = ['rules', 'workflows', 'reads', 'allowKill', 'expires', 'seed', 'faults'];
const POINTS = { before: 'attempt-stored', after: 'target-answered' };

/**
 * Injects faults into the activities of any Temporal worker. Add the result to the worker's `interceptors.activity`.
 */
export async function chaosInterceptor(options: ChaosOptions): Promise<ChaosInterceptor> {
  const { rules: given, workflows, reads = [], allowKill, expires = '1h', seed = 1, faults } = options;
  const checks = new DefinitionChecks('Options of', 'chaosInterceptor');
  checks.options(options, OPTIONS);
  if (typeof workflows !== 'function') checks.fail('workflows must be a function that says which ones take faults.');
  if (typeof given !== 'string' && !Array.isArray(given)) checks.fail('rules must be a path or a list.');
  if (!Number.isSafeInteger(seed)) checks.fail('seed must be a whole number.');
  checks.lists({ reads });
  const armedUntil = Date.now() + checks.duration('expires', expires);

  const all = typeof given === 'string' ? await loadRules(given, faults) : compileRules(given, faults);
  const hint = `Activities take the target tool_execution, and worker at ${POINTS.before} or ${POINTS.after}.`;
  const { usable } = usableRules(all, canFireHere, hint);
  const killer = allowKill === true ? undefined : usable.find(({ fault }) => fault.kills);
  if (killer) checks.fail(`the rule "${killer.id}" kills the worker. Pass allowKill: true, or leave it out.`);
  const store = new MatchStore(all, { seed, armedUntil });

  const factory: ActivityInterceptorsFactory = (context) => ({
    inbound: {
      execute(input, next) {
        const { workflowExecution, workflowType = '', activityType, attempt, isLocal } = context.info;
        if (!workflowExecution || !store.isArmed) return next(input);
        const { workflowId, runId } = workflowExecution;
        if (!isYes(workflows({ workflowId, workflowType }))) return next(input);

        const { redeliver, outcome } = redelivery(() => next(input));
        const host = store.hostFor({
          ...{ run: `${workflowId}/${runId}`, drawKey: workflowId, facts: { input_prompt: '', flow: workflowType } },
          onFiring: ({ rule }) => context.log.warn('Injecting a fault', { rule: rule.id, fault: rule.fault.name }),
        });
        // The counts die with the process, so a kill would fire again on every retry. Only first attempts take one,
        // and no local activity does, since its attempts restart at 1.
        const rules = usable.filter(({ fault }) => !fault.kills || (attempt === 1 && !isLocal));
        const injection = new Injection(rules, { ...host, redeliver });
        const site = siteOf(context, input.args, reads.includes(activityType));
        return outcome(between(injection, site, () => next(input)));
      },
    },
  });
  return Object.assign(factory, { counts: () => store.counts(), disarm: () => store.disarm() });
}

/** Only `true` counts. An async function returns a promise, which is truthy whatever it resolves to. */
function isYes(answer: unknown): boolean {
  return answer === true;
}

function canFireHere({ target, params }: FaultRule): boolean {
  const { point = POINTS.after } = (params ?? {}) as { point?: string };
  return target === 'tool_execution' || (target === 'worker' && Object.values(POINTS).includes(point));
}

async function between(injection: Injection, site: Site, call: () => Promise<unknown>): Promise<unknown> {
  const reach = (point: string): Promise<unknown> =>
    injection.around({ ...site, kind: 'point', point, place: `${site.place}:${point}` }, async () => {});
  await reach(POINTS.before);
  const result = await injection.around(site, call);
  await reach(POINTS.after);
  return result;
}

function siteOf({ info, cancellationSignal: signal }: Context, args: readonly unknown[], isRead: boolean): Site {
  const { activityId: place, activityType: name, attempt } = info;
  const site = { place, agent: '', turn: 0, attempt, signal, name, input: inputOf(args) };
  return isRead
    ? { ...site, kind: 'read' }
    : { ...site, kind: 'write', effect: 'write', transactional: false, key: place };
}

function inputOf(args: readonly unknown[]): Json {
  try {
    return toJson(args.length === 1 ? args[0] : args, 'The input');
  } catch (error) {
    // A worker's own converter may carry what JSON cannot. Conditions then see nothing of it.
    if (error instanceof BelayError) return {};
    throw error;
  }
}
