import type { Command } from 'commander';
import type { Client } from '../../src/api/client.ts';
import {
  type CandidateState,
  canaryTraffic,
  DIFFERENCE_KINDS,
  type Difference,
  RELEASE_WORDS,
  type ShadowReport,
} from '../../src/api/releases.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { requireYes } from './asking.ts';
import { limitOption } from './options.ts';
import { connect, type RemoteOptions, remoteCommand, showList } from './remote.ts';
import { brief, print, printError, printTable, relativeTime, show } from './terminal.ts';

const WHICH_FLOW = 'the name of the flow (default: the only one that has a candidate)';

export function addReleaseCommands(program: Command): void {
  remoteCommand(
    program,
    'release',
    'say whether each candidate (a new version of a flow) is safe to promote, and why',
  ).action(async (options: RemoteOptions) => {
    const client = await connect(options);
    showList(options, await client.candidates.list(), 'candidates', (items) => items.forEach(printVerdict));
  });

  const shadow = program
    .command('shadow')
    .description('compare live runs with their repeats on a candidate, which write nothing');
  remoteCommand(shadow, 'report', 'list how shadow runs differ from their live runs, the worst first')
    .argument('[flow]', WHICH_FLOW)
    .addOption(limitOption(10, limits.pageItems))
    .action(async (flow: string | undefined, options: RemoteOptions & { limit: number }) => {
      const client = await connect(options);
      show(
        options,
        await client.candidates.shadowReport(flow ?? (await onlyFlow(client)), { limit: options.limit }),
        printShadowReport,
      );
    });

  const canary = program
    .command('canary')
    .description('follow or roll back a candidate that takes a share of live runs');
  remoteCommand(canary, 'status', "compare each candidate's live runs with those of the stable version").action(
    async (options: RemoteOptions) => {
      const client = await connect(options);
      showList(options, await client.candidates.list(), 'candidates', (items) => items.forEach(printCanary));
    },
  );
  remoteCommand(canary, 'rollback', 'send all new runs to the stable version, after saying what that will mean')
    .argument('[flow]', WHICH_FLOW)
    .option('--reason <text>', 'your reason, which is recorded with your name')
    .option('--dry-run', 'say what a rollback would mean, and change nothing')
    .option('--yes', 'go ahead without asking. Without a terminal, it never asks')
    .action(rollBack);

  remoteCommand(
    program.command('monitors').description('show what your checks of finished runs have found'),
    'list',
    'count how many runs each monitor has checked, and in how many it found something',
  ).action(async (options: RemoteOptions) => {
    const client = await connect(options);
    showList(options, await client.monitors.list(), 'checks so far', (items) =>
      printTable(
        ['MONITOR', 'FLOW', 'VARIANT', 'CHECKED', 'HITS', 'ERRORS'],
        items.map(({ monitor, flow, variant, checked, hits, errors }) =>
          [monitor, flow, variant, checked, hits, errors].map(String),
        ),
      ),
    );
  });
}

type RollbackOptions = RemoteOptions & { reason?: string; dryRun?: boolean; yes?: boolean };

async function rollBack(named: string | undefined, options: RollbackOptions): Promise<void> {
  const client = await connect(options);
  const preview = await client.candidates.previewRollback(named ?? (await onlyFlow(client)));
  const { flow, version, consequences } = preview;
  const lines = [`To roll back ${flow} ${version} means:`, ...consequences.map((consequence) => `- ${consequence}`)];
  if (options.dryRun) return show(options, preview, () => print(lines));
  printError(...lines);
  // A rollback is the safe direction, so a script needs no --yes.
  if (process.stdin.isTTY) await requireYes('Roll it back?', { yes: options.yes });
  show(options, await client.candidates.rollBack(flow, { version, reason: options.reason }), printCanary);
}

function printVerdict({ flow, version, verdict }: CandidateState): void {
  print(`${flow} ${version}: ${RELEASE_WORDS[verdict.status]}.`, `  ${verdict.reason}`);
}

async function onlyFlow(client: Client): Promise<string> {
  const flows = (await client.candidates.list()).items.map(({ flow }) => flow);
  if (flows.length === 1) return flows[0] as string;
  const [problem, fix] =
    flows.length === 0
      ? ['No flow has a candidate.', 'List one under "candidates" in the config.']
      : [`${flows.length} flows have a candidate.`, `Name one of: ${flows.join(', ')}.`];
  throw new BelayError('invalid_usage', problem, { fix });
}

function printShadowReport({ flow, version, compared, same, kinds, items }: ShadowReport): void {
  const counts = DIFFERENCE_KINDS.flatMap((kind) => (kinds[kind] ? [`${kind} ${kinds[kind]}`] : []));
  print(`${flow} ${version}: ${same} of ${compared} shadow runs did the same as their live run.`);
  if (counts.length > 0) print(`Runs by difference: ${counts.join(', ')}.`);
  for (const { runId, shadowRunId, differences } of items)
    print('', `Run ${runId}, and ${shadowRunId}`, differences.flatMap(describe));
}

function describe({ kind, name, fields = [], live, shadow }: Difference): string[] {
  return [
    `  ${kind}${name ? ` ${name}` : ''}${fields.length > 0 ? ` (${fields.join(', ')})` : ''}`,
    ...(live === undefined ? [] : [`    live    ${brief(live)}`]),
    ...(shadow === undefined ? [] : [`    shadow  ${brief(shadow)}`]),
  ];
}

function printCanary({ flow, version, canary, figures, rolledBack }: CandidateState): void {
  const state = rolledBack
    ? `rolled back ${relativeTime(rolledBack.at)}. ${rolledBack.reason}`
    : `takes ${Number((canary * 100).toFixed(2))}% of new runs.`;
  print(`${flow} ${version}: ${state}`);
  if (figures.length === 0) return;
  const share = ({ count, of }: { count: number; of: number }): string => `${count} of ${of}`;
  printTable(
    ['METRIC', 'STABLE', 'CANDIDATE', 'EVIDENCE'],
    figures.map(({ metric, stable, candidate, evidence }) => [
      metric,
      share(stable),
      share(candidate),
      evidence > 1000 ? 'over 1000' : String(evidence),
    ]),
  );
  print(canaryTraffic(figures));
}
