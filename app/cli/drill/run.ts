import { stringify } from 'yaml';
import type { DrillOptions } from '../../../chaos/drill/options.ts';
import type { DrillReport } from '../../../chaos/drill/report.ts';
import { rulesOf, runDrill } from '../../../chaos/drill/run-drill.ts';
import { STAGE_NAMES } from '../../../chaos/reports/coverage.ts';
import { resultsCsv } from '../../../chaos/reports/csv.ts';
import { drillPage } from '../../../chaos/reports/html/drill-page.ts';
import { drillJunit } from '../../../chaos/reports/junit.ts';
import { reportLines } from '../../../chaos/reports/terminal.ts';
import { definedCalls } from '../../../chaos/search/defined-calls.ts';
import type { ClientOptions } from '../../../src/api/client.ts';
import { isOutside } from '../../../src/record/outside.ts';
import { saveDrill } from '../../local/saved-drills.ts';
import { withTemporaryServers } from '../../local/temporary-servers.ts';
import { openRecording, type RecordingChoices, saveRecording } from '../recording.ts';
import { accessTo } from '../remote.ts';
import { checkWritable, progressLine, writeOut } from '../report-output.ts';
import { interruption } from '../signals.ts';
import { print, printError, show } from '../terminal.ts';
import { canGoOn, openCheckpoint } from './checkpoint.ts';
import { type DrillChoices, prepareDrill } from './prepare.ts';
import { saveDrillRecording } from './recording.ts';
import { argumentsOf, writeCase } from './reproduce.ts';

export interface DrillCommand
  extends DrillChoices,
    RecordingChoices,
    Pick<DrillOptions, 'seed' | 'runs' | 'concurrency' | 'replay' | 'budget' | 'search'> {
  expires?: number;
  dataDir: string;
  json?: boolean;
  html?: string;
  junit?: string;
  csv?: string;
  checkpoint?: string;
  /** Where a shrink writes its rules. */
  out?: string;
}

export async function runDrillCommand(command: DrillCommand, { shrink }: { shrink: boolean }): Promise<void> {
  const recording = await openRecording(command, { needsFile: false });
  const { drill, deployment, baseline } = await prepareDrill(command);
  if (command.case !== undefined) return writeCase(command.case, drill, command);
  await checkWritable(command.html, command.junit, command.csv, command.out);
  const { runs = command.rule && drill.inputs.length } = command;
  const { seed, concurrency, replay, threshold: thresholds, expires: expiresInMs, config, dataDir } = command;
  const faults = deployment?.catalog.faults;
  const { own, packed } = rulesOf(drill, faults);
  const flow = command.url || isOutside(drill) ? undefined : deployment?.catalog.flow(drill.flow);
  const defined = flow && definedCalls(flow);
  const checkpoint =
    command.checkpoint === undefined
      ? undefined
      : await openCheckpoint(command.checkpoint, { ...command, drill, drillFile: command.drill, deployment, defined });
  const search = command.search && { ...command.search, defined, checkpoint };
  const signal = interruption();
  const progress = progressLine();
  const run = (target: ClientOptions, servers?: DrillOptions['servers']): ReturnType<typeof runDrill> =>
    runDrill(drill, {
      ...{
        url: target.url,
        token: target.token,
        seed,
        runs,
        concurrency,
        replay,
        shrink,
        search,
        thresholds,
        baseline,
        expiresInMs,
        faults,
        ownWorkers: !command.url,
        recording,
        servers,
        signal,
      },
      budget: command.budget,
      onNotice(notice) {
        progress.end();
        printError(notice);
      },
      // A deployment may run other code than this config holds.
      catalog: command.url ? undefined : deployment?.catalog,
      commandArguments: argumentsOf(command),
      onProgress: ({ phase, done, total, bad }) =>
        progress.show(
          `${PHASES[phase]}: ${done} of ${total}${bad > 0 ? `, ${bad} wrong or stuck` : ''}`,
          done === total,
        ),
    }).finally(() => {
      progress.end();
      return command.only === undefined ? saveDrillRecording(recording, drill) : saveRecording(recording);
    });

  const workerConfig = [...own, ...packed].some(({ fault }) => fault.kills) ? config : undefined;
  const isOwn = deployment && !command.url;
  const { report, record } = isOwn
    ? await withTemporaryServers({ deployment, workerConfig, progress: printError, signal }, ({ access, servers }) =>
        run(access, servers),
      )
    : await run(await accessTo(command));

  show(command, report, () => print(reportLines(report)));
  if (checkpoint && canGoOn(checkpoint, report, search?.depth)) printError('Run the same command again to go on.');
  process.exitCode = report.passed ? 0 : 1;
  await writeOut(command.html, () => drillPage(report));
  await writeOut(command.junit, () => drillJunit(report));
  await writeOut(command.csv, () => resultsCsv(report));
  if (shrink) await writeShrunk(command, report);
  if (isOwn && replay === undefined && !command.rule) await saveDrill(dataDir, record);
}

const PHASES = {
  baseline: 'Baselines',
  faults: 'Runs with faults',
  shrink: 'Tries with fewer faults',
  surveys: 'Looking for points after a first fault',
  findings: 'Reproductions',
  ...STAGE_NAMES,
};

async function writeShrunk(
  { out, replay }: DrillCommand,
  { shrunk, seed, results: [result] }: DrillReport,
): Promise<void> {
  process.exitCode = shrunk ? 0 : 1;
  if (!shrunk || !result) {
    if (!result) return printError(`Run ${replay} did not end, so it cannot be shrunk.`);
    const why = result.verdict === 'recovered' ? 'It recovered this time.' : 'Its faults alone do not break it again.';
    return printError(`Run ${replay} cannot be shrunk. ${why} A seed repeats the faults, and not real timing.`);
  }
  const origin = JSON.stringify(
    `Run ${replay} of seed ${seed} is ${result.verdict} with these, on ${result.input}`,
  ).slice(1, -1);
  await writeOut(out, () => `# ${origin}.\n${stringify(shrunk)}`);
  printError(`${shrunk.length} of its ${result.faults.length} faults are enough to break it. They are in ${out}.`);
}
