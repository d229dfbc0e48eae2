import type { Command } from 'commander';
import { UNSEALED } from '../../runtime/store/database/seals.ts';
import type { ErasureReport, KeepReason } from '../../src/api/erasure.ts';
import { count } from '../../src/values/text.ts';
import { connect, type RemoteOptions, remoteCommand } from './remote.ts';
import { print, printTable, relativeTime, show } from './terminal.ts';

const REASONS: Record<KeepReason, string> = {
  open_run: 'the run is open: let it end, or cancel it',
  open_review: 'a review is open: decide it',
  unknown_outcome: 'the outcome of a write is unknown',
  open_write: 'a write or an undo is held or under way',
  undo_window: 'a write can still be undone',
  on_expire: "an action's onExpire has yet to run",
  follow_up: 'a monitor or a shadow run has yet to finish',
  committed_plan: 'a later run that is still kept has committed its plan',
  drill: 'its drill is running',
  recent_write: 'a repeat of its write has to be known for a day',
  webhook: 'a webhook has yet to be delivered',
};

export function addEraseCommand(program: Command): void {
  remoteCommand(program, 'erase', 'delete the record of every run about a subject, for good')
    .argument('<subject>', 'the whole subject, exactly as its runs have it. A prefix matches nothing')
    .option('--tenant <tenant>', 'the tenant that the subject belongs to')
    .action(async (subject: string, options: RemoteOptions & { tenant?: string }) => {
      const { tenant } = options;
      const client = await connect(options);
      show(options, await client.subjects.erase(subject, { tenant }), (report) => printReport(report, tenant));
    });
}

function printReport({ erased, kept, confirmable, pending }: ErasureReport, tenant: string | undefined): void {
  if (erased.runs + pending.runs === 0) {
    const where = tenant ? `in the tenant "${tenant}".` : 'outside a tenant. If it has one, name it with --tenant.';
    return print(`No run on that subject is stored ${where}`);
  }
  print(`Erased ${count(erased.runs, 'run')} and ${count(erased.memoryEntries, 'note')} in memory.`);
  if (kept.runIds > 0) {
    const hashes = [
      count(kept.runIds, 'run id'),
      count(kept.businessKeys, 'business key'),
      count(kept.shares, 'share'),
    ];
    print(`Kept as hashes, so that nothing is done twice and no total is passed: ${hashes.join(', ')}.`);
  }
  if (pending.runs > 0) printPending(pending);
  if (!confirmable || kept.runIds + pending.runs === 0) return;
  print(UNSEALED.message);
  print(UNSEALED.fix);
}

function printPending(pending: ErasureReport['pending']): void {
  print(`A worker will erase ${count(pending.runs, 'more run')}, each as soon as nothing needs it.`);
  if (pending.reasons.length === 0) return;
  printTable(
    ['RUN', 'KEPT BECAUSE', 'ENDS'],
    pending.reasons.map(({ runId, reason, until }) => [runId, REASONS[reason] ?? reason, relativeTime(until)]),
  );
}
