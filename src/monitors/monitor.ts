import type { ActionRecord, RunStatus } from '../api/resources.ts';
import { DefinitionChecks } from '../define/checks.ts';
import type { Awaitable, CallContext, Evidence } from '../define/context.ts';
import type { Flow } from '../define/flow.ts';
import type { Json } from '../values/json.ts';

export interface FinishedRun extends CallContext {
  flow: string;
  status: RunStatus;
  /** Null unless it completed. */
  output: Json;
  /** Its writes, whatever became of them. */
  actions: readonly ActionRecord[];
  /** What people and agents said to each other, and what tools returned. */
  evidence: readonly Evidence[];
  closedAt: Date;
}

/** Returns true, or says what is wrong. It must be safe to repeat. */
export type Check = (run: FinishedRun) => Awaitable<boolean | string>;

/** An entry of the config's `monitors`, which checks finished runs. */
export interface Monitor {
  /** Shown as the reason of the audits that it opens. */
  name: string;
  /**
   * Gets a finished run, with its `runInput`, `output`, `status`, `actions` and `evidence`. It returns `true` or says
   * what is wrong, and must be safe to repeat.
   */
  check: Check;
  /** The names of the flows that it checks. Default: all. */
  flows?: readonly string[];
  /** The share of runs that it checks. Default: 1. */
  sample?: number;
  /** The role that audits a run which fails the check. Default: the role for escalations. */
  by?: string;
}

export function checkMonitors(monitors: readonly Monitor[], known: readonly Flow[]): void {
  for (const [index, monitor] of monitors.entries()) {
    const checks = new DefinitionChecks('Monitor', monitor?.name);
    const { name, check, flows = [], sample = 1 } = monitor;
    checks.options(monitor, ['name', 'check', 'flows', 'sample', 'by']);
    checks.function('check', check);
    checks.share('sample', sample);
    checks.lists({ flows });
    for (const flow of flows)
      checks.oneOf(
        'an entry of flows',
        flow,
        known.map((other) => other.name),
      );
    if (monitors.findIndex((other) => other.name === name) < index) checks.fail('two monitors have this name.');
  }
}
