import { Argument, type Command, Option } from 'commander';
import {
  BULK_DECISIONS,
  type BulkDecisionName,
  type BulkReport,
  DECIDE_ALONE,
  whyNotInBulk,
} from '../../src/api/bulk.ts';
import type { ReviewQuery } from '../../src/api/client.ts';
import { REVIEW_KINDS } from '../../src/api/resources.ts';
import { BelayError, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { requireYes } from './asking.ts';
import { wholeNumber } from './options.ts';
import { collect, connect, type RemoteOptions, remoteCommand } from './remote.ts';
import { brief, print, printError, printTable, show } from './terminal.ts';

type Options = RemoteOptions & ReviewQuery & { reason?: string; yes?: boolean };

export function addDecideAllCommand(reviews: Command): void {
  remoteCommand(
    reviews,
    'decide-all',
    'give one decision to all open reviews that match, after listing them and asking you',
  )
    .addArgument(new Argument('<decision>', 'the decision for all of them').choices(BULK_DECISIONS))
    .option('--cause <code>', 'only reviews that this rule, guard or error code opened. "outage" stands for any outage')
    .option('--flow <name>', 'only reviews in runs of this flow')
    .option('--action <name>', 'only reviews about this action')
    .addOption(new Option('--kind <kind>', 'only reviews of this kind').choices(REVIEW_KINDS))
    .option('--reason <text>', 'your reason, for the record. With "send_back", it is what each agent is told')
    .option('--limit <count>', 'decide at most this many', wholeNumber(1, 100_000), 1000)
    .option('--yes', 'go ahead without asking')
    .action(decideAll);
}

async function decideAll(decision: BulkDecisionName, options: Options): Promise<void> {
  const { cause, flow, action, kind, reason, limit } = options;
  if (!(cause ?? flow ?? action ?? kind))
    throw new BelayError('invalid_usage', 'Narrow the reviews by --cause, --flow, --action or --kind.');
  if (decision !== 'retry' && !reason?.trim()) throw new BelayError('invalid_usage', `"${decision}" needs --reason.`);
  const client = await connect(options);
  const filter = { cause, flow, action, kind, status: 'open' } as const;
  const { items, next } = await collect((page) => client.reviews.list({ ...page, ...filter }), limit);
  const { name } = await client.me();
  const left = new Map(items.map((review) => [review.id, whyNotInBulk(review, decision, name)]));
  if (!options.json && items.length > 0) {
    const rows = items.map(({ id, title }) => [id, brief(title, 80), left.get(id) ?? '']);
    printTable(['REVIEW', 'TITLE', 'LEFT OUT BECAUSE'], rows);
  }
  if (next) printError('More reviews match. Raise --limit to reach them.');

  // By id, so that a review which opens during the question is not decided unseen.
  const chosen = items.flatMap(({ id }) => (left.get(id) ? [] : id));
  if (chosen.length > 0) await requireYes(`Decide "${decision}" on ${chosen.length} of them?`, options);
  const report: BulkReport = {
    decided: [],
    skipped: [...left].flatMap(([reviewId, obstacle]) =>
      obstacle ? { reviewId, error: failure('invalid_decision', obstacle, DECIDE_ALONE) } : [],
    ),
  };
  for (let at = 0; at < chosen.length; at += limits.pageItems) {
    const part = await client.reviews.decideAll({ ids: chosen.slice(at, at + limits.pageItems), decision, reason });
    report.decided.push(...part.decided);
    report.skipped.push(...part.skipped);
  }
  show(options, report, ({ decided, skipped }) => {
    print(skipped.map(({ reviewId, error }) => `Skipped ${reviewId}: ${error.message}`));
    print(`${decided.length} decided, ${skipped.length} skipped.`);
  });
}
