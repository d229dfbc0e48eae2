import { randomUUID } from 'node:crypto';
import { compileThresholds } from '../../../chaos/drill/thresholds.ts';
import { compileRules } from '../../../chaos/rules/compile.ts';
import { checkLeaks, type LeakCheck, type Sample, sampleProcess } from '../../../chaos/suite/leaks.ts';
import { buildReport, type CaseResult, type SuiteReport, THRESHOLD_FIELDS } from '../../../chaos/suite/report.ts';
import { runCases, type SuiteOptions } from '../../../chaos/suite/run-cases.ts';
import { watchingOf } from '../../../policies/watching.ts';
import { send } from '../../../runtime/webhooks/send.ts';
import { allWatching, trialNotice, type Watching } from '../../../src/api/watching.ts';
import type { WebhookSpec } from '../../../src/define/webhook.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { DEFAULT_DATA_DIR } from '../../local/dev-access.ts';
import { withTemporaryServers } from '../../local/temporary-servers.ts';
import { openRecording, type RecordingChoices, saveRecording } from '../recording.ts';
import { accessTo, connect } from '../remote.ts';
import { checkWritable, progressLine, writeOut } from '../report-output.ts';
import { interruption } from '../signals.ts';
import { print, printError, printJson, show } from '../terminal.ts';
import { suitePage } from './page.ts';
import { type PreparedSuite, prepareSuites, type SuiteChoices } from './prepare.ts';
import { goneCases, requireApartFromCases } from './recording.ts';
import { suiteJunit, suiteLines } from './reports.ts';

export interface TestCommand
  extends SuiteChoices,
    RecordingChoices,
    Pick<SuiteOptions, 'k' | 'rounds' | 'concurrency' | 'budget'> {
  threshold?: string[];
  liveModels?: boolean;
  url?: string;
  list?: boolean;
  json?: boolean;
  junit?: string;
  html?: string;
  notify?: boolean;
}

const FAILED_CASES_NAMED = 5;

export async function runTestCommand(paths: string[], command: TestCommand): Promise<void> {
  const { k, rounds, concurrency, budget, liveModels, candidate } = command;
  const thresholds = compileThresholds(command.threshold ?? [], THRESHOLD_FIELDS);
  requireApartFromCases(command.recording, paths);
  const recording = await openRecording(command, { needsFile: true });
  const suites = await prepareSuites(paths, command);
  const listeners = command.notify ? listenersOf(suites) : [];
  const cases = suites.flatMap((suite) => suite.cases);
  if (command.list && command.json) return printJson({ items: cases.map(({ made: _made, ...test }) => test) });
  if (command.list) return print(cases.map((test) => `${test.file}  ${test.class}  ${test.name}`));
  await checkWritable(command.junit, command.html);

  const progress = progressLine();
  const total = cases.length * rounds;
  let [done, failed] = [0, 0];
  function afterCase(passed: boolean): void {
    if (!passed) failed++;
    progress.show(`Cases: ${++done} of ${total}${failed > 0 ? `, ${failed} failed` : ''}`, done === total);
  }
  const signal = interruption();
  const options = { k, rounds, concurrency, budget, trial: { liveModels, candidate }, recording, signal, afterCase };
  const [results, growth]: [CaseResult[], LeakCheck[]] = [[], []];
  try {
    for (const suite of suites) {
      const samples: Sample[] = [];
      results.push(...(await runSuite(suite, command.url, options, samples)));
      growth.push(...checkLeaks(suite.config, samples));
    }
  } catch (error) {
    await saveRecording(recording);
    throw signal.aborted ? new BelayError('cancelled', 'The suite was interrupted.', { fix: 'Run it again.' }) : error;
  } finally {
    progress.end();
  }

  await saveRecording(recording, goneCases(command.recording ?? '', cases, command));
  const report = buildReport(results, { k, rounds, growth, thresholds, replies: recording?.counts });
  const watching = await watchingIn(suites, command.url);
  if (watching) report.watch_notice = trialNotice(watching);
  show(command, report, () => print(suiteLines(report)));
  process.exitCode = report.passed ? 0 : 1;
  if (!report.passed) await notify(listeners, report);
  await writeOut(command.junit, () => suiteJunit(report));
  await writeOut(command.html, () => suitePage(report));
}

async function watchingIn(suites: PreparedSuite[], url: string | undefined): Promise<Watching | undefined> {
  if (url) return (await (await connect({ url, dataDir: DEFAULT_DATA_DIR })).me()).watching;
  return allWatching(suites.flatMap(({ deployment }) => watchingOf(deployment.policy) ?? []));
}

async function runSuite(
  suite: PreparedSuite,
  url: string | undefined,
  options: SuiteOptions & { signal: AbortSignal },
  samples: Sample[],
): Promise<CaseResult[]> {
  if (url) return runCases(suite, await accessTo({ url, dataDir: DEFAULT_DATA_DIR }), options);
  const rules = suite.cases.flatMap(({ faults }) => (faults ? compileRules(faults, suite.catalog.faults) : []));
  const kills = rules.some(({ fault }) => fault.kills);
  const concurrency = rules.some(({ fault }) => fault.hitsAll) ? 1 : options.concurrency;
  const isSampled = !kills && options.rounds > 1;
  async function afterRound(): Promise<void> {
    if (isSampled) samples.push(await sampleProcess());
  }
  // A script answers the reviews, so no webhook should notify a person.
  const deployment = { ...suite.deployment, webhooks: [] };
  return withTemporaryServers(
    { deployment, workerConfig: kills ? suite.config : undefined, progress: printError, signal: options.signal },
    ({ access, servers }) => runCases(suite, { ...access, servers }, { ...options, concurrency, afterRound }),
  );
}

function listenersOf(suites: PreparedSuite[]): WebhookSpec[] {
  const listeners = suites
    .flatMap(({ deployment }) => deployment.webhooks)
    .filter(({ events }) => events.includes('suite.failed'));
  if (listeners.length > 0) return [...new Map(listeners.map((webhook) => [webhook.url, webhook])).values()];
  throw new BelayError('invalid_usage', 'With --notify, nobody would be told.', {
    fix: 'Give the config a webhook whose events include "suite.failed".',
  });
}

/** The payload names the failed cases, and holds no data from their runs. */
async function notify(
  listeners: WebhookSpec[],
  { failures, cases, failed, pass_k, results }: SuiteReport,
): Promise<void> {
  const failing = results.filter(({ passed }) => !passed).slice(0, FAILED_CASES_NAMED);
  const first_failed = failing.map(({ name, failed_layers: layers }) => ({ name, layers }));
  const data = { details: { failures, cases, failed, pass_k, first_failed } };
  const payload = { type: 'suite.failed', timestamp: new Date().toISOString(), data } as const;
  for (const webhook of listeners) {
    const attempt = await send(webhook, { id: randomUUID(), payload });
    printError(attempt.ok ? `Told "${webhook.name}".` : `"${webhook.name}" could not be told. ${attempt.error}.`);
  }
}
