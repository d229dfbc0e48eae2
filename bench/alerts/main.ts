import { availableParallelism, loadavg } from 'node:os';
import { parseArgs } from 'node:util';
import { BelayError } from 'belay-agents';
import { startLocal } from 'belay-agents/testing';
import { fail } from '../../examples/alerts/fail.ts';
import { alertsConfig } from '../../examples/alerts/flows.ts';
import { connectSources } from '../../examples/alerts/sources/connect.ts';
import { LIMIT_MS, runBurst } from './benchmark.ts';
import { startFleet } from './fleet.ts';

const USAGE = `Usage: npm run --silent bench:alerts -- [--groups 300] [--alerts-per-group 4] [--json]
See docs/benchmarks/alerts.md.`;

const OPTIONS = {
  groups: { type: 'string', default: '300' },
  'alerts-per-group': { type: 'string', default: '4' },
  json: { type: 'boolean' },
  help: { type: 'boolean', short: 'h' },
} as const;

const LONE_ALERTS = 5;
const LONE_LIMIT_SECONDS = 5;

function count(flag: string, text: string, max: number): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= max) return Number(text);
  throw new BelayError('invalid_usage', `--${flag} must be a whole number from 1 to ${max}.`, { fix: USAGE });
}

async function main(): Promise<number> {
  const { values } = parseArgs({ options: OPTIONS });
  if (values.help) {
    console.log(USAGE);
    return 0;
  }
  const groups = count('groups', values.groups, 2000);
  const alertsPerGroup = count('alerts-per-group', values['alerts-per-group'], 20);
  const [loadBefore = 0] = loadavg();
  const faultAt = new Date();
  const fleet = await startFleet(groups + LONE_ALERTS, faultAt);
  const { settings } = fleet;
  const config = alertsConfig({ sources: connectSources(settings) });
  const results = await startLocal({ config, progress: console.error })
    .then((local) => {
      const servers = { belay: local.client, databaseUrl: local.databaseUrl, settings, faultAt };
      return runBurst({ ...servers, groups, alertsPerGroup, loneAlerts: LONE_ALERTS }).finally(() => local.stop());
    })
    .finally(() => fleet.stop());

  const { undiagnosed, twice, wrong, loneSeconds, diagnosedSeconds } = results;
  const machine = { cores: availableParallelism(), loadBefore, loadAfter: loadavg()[0] ?? 0 };
  const summary = `Lone alerts, from the webhook to the diagnosis: ${loneSeconds.map((time) => `${time.toFixed(2)} s`).join(', ')}
Burst: ${groups * alertsPerGroup} alerts in ${groups} groups, each sent twice
  accepted in      ${results.acceptedSeconds.toFixed(1)} s, after ${results.turnedAway} answers of 503
  diagnosed in     ${diagnosedSeconds.toFixed(1)} s, ${results.quick} of the groups at less depth
  not diagnosed    ${undiagnosed}
  diagnosed twice  ${twice}
  wrong cause      ${wrong}
${machine.cores} cores, with a load average of ${loadBefore.toFixed(1)} before and ${machine.loadAfter.toFixed(1)} after`;
  console.log(values.json ? JSON.stringify({ groups, alertsPerGroup, ...results, ...machine }) : summary);

  const isInTime = diagnosedSeconds * 1000 < LIMIT_MS && Math.max(...loneSeconds) < LONE_LIMIT_SECONDS;
  if (!isInTime) console.error(`Too slow: a lone alert may take ${LONE_LIMIT_SECONDS} s, and the burst ten minutes.`);
  return isInTime && undiagnosed + twice + wrong === 0 ? 0 : 1;
}

process.exitCode = await main().catch(fail);
