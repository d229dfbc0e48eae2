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
import type { Tool } from './tool.ts';
import { type Webhook, webhookSpecs } from './webhook.ts';

export interface Config {
  /** The flows that can be started. You may leave them out if you give `tools`, `actions` or `agents`. */
  flows: readonly Flow[];
  /**
   * The path of the policy file, relative to the config file, or its content as an object. Without a policy, no agent
   * may use any tool.
   */
  policy?: string | object;
  /** Tools for agents that do not run on Belay. */
  tools?: readonly Tool[];
  /**
   * Actions that no agent lists: those for agents that do not run on Belay, those that your code proposes, and retired
   * ones.
   */
  actions?: readonly Action[];
  /** The prices, throttles and circuit breakers of models. */
  models?: readonly ModelOptions[];
  /**
   * Agents that your own Temporal workflows may run. Any list, even an empty one, also lets those workflows call
   * `commit` and `askHuman`.
   */
  agents?: readonly Agent[];
  /** Next versions of flows, to try on live traffic. */
  candidates?: readonly Candidate[];
  /** Checks of finished runs. */
  monitors?: readonly Monitor[];
  /** Flows that start by themselves, at set times. */
  schedules?: readonly Schedule[];
  /** Where workers send news of reviews and runs. */
  webhooks?: readonly Webhook[];
  /** Your own faults for drills, from `defineFault`. */
  faults?: readonly Fault[];
  /**
   * Deletes a run's record this long after it closed, as in `{ runs: '90d' }`, or later if it is still needed. Default:
   * never.
   */
  retention?: { runs: Duration };
}

/** Defines what a deployment runs. Make it the default export of `belay.config.ts`. */
export function defineConfig(config: Partial<Pick<Config, 'flows'>> & Omit<Config, 'flows'>): Config {
  const checks = new DefinitionChecks('Call', 'defineConfig');
  checks.options(config, [
    'flows',
    'policy',
    'tools',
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
  const { flows = [], tools = [], actions = [], agents } = config;
  if (!Array.isArray(tools) || !Array.isArray(actions)) checks.fail('tools and actions must be lists.');
  const hasWork = tools.length + actions.length > 0 || agents;
  if (
    !Array.isArray(flows) ||
    (flows.length === 0 && !hasWork) ||
    flows.some((entry: Flow) => entry?.kind !== 'flow')
  ) {
    checks.fail('flows must be a list of one or more flow(), unless there are tools or actions for outside agents.');
  }
  if (tools.some((entry) => entry?.kind !== 'tool'))
    checks.fail('every entry of tools must be a tool(). Actions go under actions.');
  if (actions.some((entry) => entry?.kind !== 'action')) checks.fail('every entry of actions must be an action().');
  if (agents) checkAgents(checks, agents);
  checkCandidates(config.candidates ?? [], flows);
  checkMonitors(config.monitors ?? [], flows);
  scheduleSpecs(config.schedules ?? [], flows);
  webhookSpecs(config.webhooks);
  retentionOf(config);
  return { ...config, flows };
}

/** @internal In milliseconds. */
export function retentionOf({ retention }: Pick<Config, 'retention'>): number | undefined {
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
