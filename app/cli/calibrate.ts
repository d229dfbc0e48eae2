import { type Command, InvalidArgumentError } from 'commander';
import type { ConfidenceGate, Policy } from '../../policies/policy.ts';
import { calibrate, countHeld, type Target } from '../../policies/statistics/calibration.ts';
import type { Deployment } from '../../runtime/runtime.ts';
import type { Queryable } from '../../runtime/store/database/database.ts';
import { readObservations } from '../../runtime/store/reviews/observations.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../../src/time/duration.ts';
import { suggest } from '../../src/values/text.ts';
import { type GateReport, printGate } from './calibration-report.ts';
import { configOption, jsonOption } from './options.ts';
import { readRecord, storedDataOption } from './stored.ts';
import { printJson } from './terminal.ts';
import { databaseNow, type Moment, sinceOption, timeOf } from './time.ts';

interface Options extends Target {
  on?: string;
  agent?: string;
  since?: Moment;
  config: string;
  dataDir: string;
  json?: boolean;
}

export function addCalibrateCommand(program: Command): void {
  program
    .command('calibrate')
    .description("work out confidence thresholds from your reviewers' past decisions")
    .requiredOption(
      '--max-error <share>',
      'the share of unreviewed calls that may be wrong, such as 0.02 or 2%',
      shareAbove(0),
    )
    .option('--on <name>', 'only the confidence gates on this tool, action or agent')
    .option('--agent <name>', "only this agent's calls")
    .option(
      '--confidence-level <share>',
      'how certain it must be that errors stay under --max-error',
      shareAbove(0.5),
      0.95,
    )
    .addOption(sinceOption('only calls made'))
    .addOption(configOption())
    .addOption(storedDataOption())
    .addOption(jsonOption())
    .action(run);
}

function shareAbove(least: number): (text: string) => number {
  return (text) => {
    const share = text.endsWith('%') ? Number(`${text.slice(0, -1)}e-2`) : Number(text);
    if (share > least && share < 1) return share;
    throw new InvalidArgumentError(`It must be above ${least} and below 1, or a percentage with its % sign.`);
  };
}

async function run(options: Options): Promise<void> {
  const { maxError, confidenceLevel } = options;
  const { loadDeployment } = await import('../process/load-config.ts');
  const deployment = await loadDeployment(options.config);
  const selected = selectGates(deployment, options);
  const gates = await readRecord(options.dataDir, async (db) => {
    const reports: GateReport[] = [];
    for (const gate of selected) reports.push(await reportOn(db, deployment.policy, gate, options));
    return reports;
  });
  if (options.json) printJson({ maxError, confidenceLevel, gates });
  else for (const [index, gate] of gates.entries()) printGate(gate, options, index);
  if (gates.some(({ status }) => status !== 'calibrated')) process.exitCode = 1;
}

/** With `agent`, a general gate stands for the gate of its own that the agent could be given. */
function selectGates({ policy, catalog }: Deployment, { on, agent }: Options): ConfidenceGate[] {
  const fail = (message: string): never => {
    const fix = 'Add one under "confidence" in the policy, with an "audit" rate, and let it run for a while.';
    throw new BelayError('invalid_usage', message, { fix });
  };
  if (policy.confidence.length === 0) fail('The policy has no confidence gate.');
  const gates = policy.confidence.filter((gate) => (on ?? gate.on) === gate.on);
  const names = [...new Set(policy.confidence.map((gate) => gate.on))];
  if (gates.length === 0) fail(`There is no gate on "${on}". ${suggest(`${on}`, names)}`);
  if (agent === undefined) return gates;

  if (!catalog.authors.includes(agent)) {
    throw new BelayError('invalid_usage', `There is no agent "${agent}". ${suggest(agent, catalog.authors)}`);
  }
  const hasOwn = (name: string): boolean => gates.some((gate) => gate.on === name && gate.agent === agent);
  const canMeet = (name: string): boolean => name === agent || policy.allowed.get(agent)?.includes(name) === true;
  const met = gates.filter((gate) => (gate.agent ? gate.agent === agent : !hasOwn(gate.on) && canMeet(gate.on)));
  return met.length > 0 ? met.map((gate) => ({ ...gate, agent })) : fail(`"${agent}" meets no such gate.`);
}

async function reportOn(db: Queryable, policy: Policy, gate: ConfidenceGate, options: Options): Promise<GateReport> {
  const { on, agent, threshold, by, auditRate: audit } = gate;
  const except = agent ? [] : policy.confidence.flatMap((other) => (other.on === on && other.agent) || []);
  const since = options.since && timeOf(options.since, await databaseNow(db));
  const observations = await readObservations(db, { name: on, agent, except, since });
  const calibration = calibrate(observations, options);
  const report = { on, agent, present: { threshold, held: countHeld(observations, threshold), audit }, ...calibration };
  if (calibration.status !== 'calibrated') return report;

  const { stringify } = await import('yaml');
  const withinMs = policy.rules.find(({ id }) => id === gate.ruleId)?.review?.withinMs ?? limits.reviewMs;
  const within = withinMs === limits.reviewMs ? undefined : exactDuration(withinMs);
  const entry = { on, agent, threshold: calibration.chosen.threshold, by, within, audit };
  return { ...report, yaml: `- ${stringify(entry, { collectionStyle: 'flow', lineWidth: 0 }).trim()}` };
}

/** `formatDuration` rounds, and pasting must change nothing but the threshold. */
function exactDuration(ms: number): string {
  const units = Object.entries({ d: DAY_MS, h: HOUR_MS, m: MINUTE_MS, s: SECOND_MS });
  const [unit, size] = units.find(([, unitMs]) => ms % unitMs === 0) ?? ['ms', 1];
  return `${ms / size}${unit}`;
}
