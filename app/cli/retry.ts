import type { Command } from 'commander';
import type { Client, RetryQuery, RetryReport } from '../../src/api/client.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { shellWord } from '../../src/values/text.ts';
import { requireYes } from './asking.ts';
import { idArgument, withId } from './ids.ts';
import { errorCodeOption, wholeNumber } from './options.ts';
import { connect, type RemoteOptions, remoteCommand } from './remote.ts';
import { print, printError, printTable, show } from './terminal.ts';
import { type Period, periodFor, sinceOption, untilOption } from './time.ts';

type RetryOptions = RemoteOptions & Period & Omit<RetryQuery, 'after' | 'ids' | keyof Period> & { yes?: boolean };

const USUAL_LIMIT = 1000;

export function addRetryCommand(runs: Command): void {
  remoteCommand(runs, 'retry', 'continue a failed run from the step that failed, or every failed run that matches')
    .addArgument(idArgument('run', '[id]'))
    .option('--flow <name>', 'only runs of this flow')
    .addOption(errorCodeOption())
    .option('--subject <subject>', 'only runs about this subject, such as a ticket')
    .option('--tenant <tenant>', 'only runs of this tenant')
    .addOption(sinceOption('only runs that failed'))
    .addOption(untilOption('only runs that failed'))
    .option('--limit <count>', `look at no more than this many runs (default: ${USUAL_LIMIT})`, wholeNumber(1, 100_000))
    .option('--dry-run', 'list what would be retried, and change nothing')
    .option('--yes', 'go ahead without asking')
    .action(async (id: string | undefined, options: RetryOptions) => {
      const { flow, code, subject, tenant, since, until, limit, dryRun } = options;
      if (
        (id === undefined) !==
        [flow, code, subject, tenant, since, until, limit, dryRun].some((value) => value !== undefined)
      )
        throw new BelayError('invalid_usage', "Give either a run's id, or a filter such as --flow or --since.");
      const client = await connect(options);
      if (id !== undefined) return retryOne(client, id, options);
      const period = await periodFor(client, options);
      const report = await retryMatching(client, { flow, code, subject, tenant, limit, dryRun, ...period }, options);
      show(options, report, printReport);
    });
}

async function retryOne(client: Client, given: string, options: RetryOptions): Promise<void> {
  show(options, await withId(client, 'run', given, (id) => client.runs.retry(id)), ({ id }) =>
    print(`Run ${id} is going on. "belay runs follow ${shellWord(id)}" waits for it.`),
  );
}

async function retryMatching(client: Client, query: RetryQuery, options: RetryOptions): Promise<RetryReport> {
  if (query.dryRun || options.yes) return retryAll(client, query);
  const foreseen = await retryAll(client, { ...query, dryRun: true });
  const chosen = foreseen.retried.map(({ runId }) => runId);
  const report: RetryReport = { ...foreseen, dryRun: false, retried: [] };
  if (chosen.length === 0) return report;
  if (!options.json) printReport(foreseen);
  await requireYes(`Retry ${chosen.length} of them?`, options);
  // By id, so that a run which fails during the question is not retried unseen.
  for (let at = 0; at < chosen.length; at += limits.pageItems) {
    const part = await client.runs.retryAll({ ids: chosen.slice(at, at + limits.pageItems) });
    report.retried.push(...part.retried);
    report.skipped.push(...part.skipped);
  }
  return report;
}

async function retryAll(client: Client, { limit = USUAL_LIMIT, ...query }: RetryQuery): Promise<RetryReport> {
  const all: RetryReport = { dryRun: query.dryRun === true, retried: [], skipped: [] };
  for (let left = limit; left > 0; left -= limits.pageItems) {
    const page = await client.runs.retryAll({ ...query, after: all.next, limit: Math.min(left, limits.pageItems) });
    all.retried.push(...page.retried);
    all.skipped.push(...page.skipped);
    all.next = page.next;
    if (!page.next) break;
  }
  return all;
}

function printReport({ dryRun, retried, skipped, next }: RetryReport): void {
  const [going, staying] = dryRun ? ['would be retried', 'would be skipped'] : ['retried', 'skipped'];
  const rows = [
    ...retried.map(({ runId, flow, code }) => [runId, flow, code, going]),
    ...skipped.map(({ runId, flow = '', code = '', error }) => [
      runId,
      flow,
      code,
      `${staying}. ${error.message} ${error.fix}`,
    ]),
  ];
  if (rows.length > 0) printTable(['ID', 'FLOW', 'FAILED WITH', 'OUTCOME'], rows);
  print(`${retried.length} ${going}, ${skipped.length} ${staying}.`);
  if (next) printError('More runs match. Raise --limit to reach them.');
}
