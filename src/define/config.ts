import { limits } from '../limits.ts';
import type { ModelOptions } from '../models/options.ts';
import { checkMonitors, type Monitor } from '../monitors/monitor.ts';
import { type Duration, formatDuration } from '../time/duration.ts';
import type { Action } from './action.ts';
import type { Agent } from './agent.ts';
import { type Candidate, checkCandidates } from './candidate.ts';
import { DefinitionChecks } from './checks.ts';
import type { Fault } from './fault.ts';
import type { Flow } from './flow.ts';
import { type Schedule, scheduleSpecs } from './schedule.ts';
import { type Webhook, webhookSpecs } from './webhook.ts';

export interface Config {
  flows: readonly Flow[];
  /**
   * The path of the policy file, relative to the config file, or the same content as an object.
   * Without a policy, no agent may use any tool.
   */
  policy?: string | object;
  /** Actions that no agent lists: those that only code proposes, and retired ones that can still be undone. */
  actions?: readonly Action[];
  /** Prices, throttles and circuit breakers, each shared by all agents that use the model. */
  models?: readonly ModelOptions[];
  /** Agents that your own Temporal workflows may run. With it, even if empty, they may also commit and ask. */
  agents?: readonly Agent[];
  /** Next versions of flows, for shadow runs and a canary. */
  candidates?: readonly Candidate[];
  /** Checks of finished runs. */
  monitors?: readonly Monitor[];
  /** Flows that start by themselves, at set times. */
  schedules?: readonly Schedule[];
  /** Who is told of reviews and runs. Workers send them. */
  webhooks?: readonly Webhook[];
  /** Faults of your own for drills, from `defineFault`. */
  faults?: readonly Fault[];
  /** Workers remove the record of a run this long after it closed, or later if it is still needed. Default: never. */
  retention?: { runs: Duration };
}

export function defineConfig(config: Config): Config {
  const checks = new DefinitionChecks('Call', 'defineConfig');
  checks.options(config, [
    'flows',
    'policy',
    'actions',
    'models',
    'agents',
    'candidates',
    'monitors',
    'schedules',
    'webhooks',
    'faults',
    'retention',
  ]);
  const { flows, actions = [], agents } = config;
  if (!Array.isArray(flows) || (flows.length === 0 && !agents) || flows.some((entry: Flow) => entry?.kind !== 'flow')) {
    checks.fail('flows must be a list of one or more flow().');
  }
  if (actions.some((entry) => entry?.kind !== 'action')) checks.fail('every entry of actions must be an action().');
  if (agents) checkAgents(checks, agents);
  checkCandidates(config.candidates ?? [], flows);
  checkMonitors(config.monitors ?? [], flows);
  scheduleSpecs(config.schedules ?? [], flows);
  webhookSpecs(config.webhooks);
  retentionOf(config);
  return config;
}

/** @internal In milliseconds. */
export function retentionOf({ retention }: Config): number | undefined {
  if (retention === undefined) return undefined;
  const checks = new DefinitionChecks('Call', 'defineConfig');
  if (typeof retention !== 'object' || retention === null) checks.fail("retention must be like { runs: '90d' }.");
  checks.options(retention, ['runs'], 'retention.');
  const ms = checks.duration('retention.runs', retention.runs);
  if (ms >= limits.shortestRetentionMs) return ms;
  return checks.fail(`retention.runs must be ${formatDuration(limits.shortestRetentionMs)} or more, such as '90d'.`);
}

function checkAgents(checks: DefinitionChecks, agents: readonly Agent[]): void {
  if (!Array.isArray(agents) || agents.some((entry: Agent) => entry?.kind !== 'agent')) {
    checks.fail('agents must be a list of agent().');
  }
  const verifier = agents.find(({ spec }) => spec.verifies);
  if (verifier) checks.fail(`agents lists "${verifier.name}", but a verifier needs a flow that holds its author.`);
}
