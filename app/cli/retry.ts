import type { Command } from 'commander';
import type { Client, RetryQuery, RetryReport } from '../../src/api/client.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { parseDuration } from '../../src/time/duration.ts';
import { requireYes } from './asking.ts';
import { wholeNumber } from './options.ts';
import { connect, type RemoteOptions, remoteCommand, show } from './remote.ts';
import { print, printError, printTable } from './terminal.ts';

type RetryOptions = RemoteOptions & Omit<RetryQuery, 'after' | 'ids'> & { yes?: boolean };

const USUAL_LIMIT = 1000;

export function addRetryCommand(runs: Command): void {
  remoteCommand(runs, 'retry [id]', 'let a failed run go on from the step that failed, or every run that matches')
    .option('--flow <name>')
    .option('--code <code>', "of the run's error")
    .option('--subject <subject>')
    .option('--tenant <tenant>')
    .option('--since <time>', 'failed at or after an ISO time, or within a duration such as 12h', timeArgument)
    .option('--until <time>', 'failed before it', timeArgument)
    .option('--limit <count>', `how many to look at (default: ${USUAL_LIMIT})`, wholeNumber(1, 100_000))
    .option('--dry-run', 'only say what would be retried')
    .option('--yes', 'do not ask')
    .action(async (id: string | undefined, options: RetryOptions) => {
      const { flow, code, subject, tenant, since, until, limit, dryRun } = options;
      const query = { flow, code, subject, tenant, since, until, limit, dryRun };
      if ((id === undefined) !== Object.values(query).some((value) => value !== undefined))
        throw new BelayError('invalid_usage', "Give either a run's id, or a filter such as --flow or --since.");
      const client = await connect(options);
      if (id === undefined) show(options, await retryMatching(client, query, options), printReport);
      else show(options, await client.runs.retry(id), () => print(`Going on. "belay runs follow ${id}" waits for it.`));
    });
}

function timeArgument(text: string): string {
  const agoMs = parseDuration(text);
  return agoMs === undefined ? text : new Date(Date.now() - agoMs).toISOString();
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
