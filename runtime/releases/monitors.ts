import type { Catalog } from '../../src/define/catalog.ts';
import { describeError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { Monitor } from '../../src/monitors/monitor.ts';
import { stands } from '../../src/record/action-row.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { draw } from '../../src/values/draw.ts';
import { clip } from '../../src/values/text.ts';
import { evidenceAt } from '../gate/guards.ts';
import { invoke } from '../invoke/invoke.ts';
import { actionView, relatedView } from '../runs/views.ts';
import type { Runtime } from '../runtime.ts';
import { countCheck } from '../store/releases/follow-ups.ts';
import { openReview } from '../store/reviews/reviews.ts';
import { RUN_PLACE } from '../store/runs/inbox.ts';
import { contextOf, type RunTx } from '../store/runs/runs.ts';
import { observed } from '../store/telemetry/facts.ts';
import { publish } from '../store/webhooks/events.ts';
import { actionsOfRun } from '../store/writes/ledger.ts';
import { knownCode, logsErrorText } from '../telemetry/error-text.ts';
import { runFields } from '../telemetry/logs.ts';

export type Checked = { monitor: Monitor } & ({ outcome: 'pass' } | { outcome: 'hit' | 'error'; message: string });

/** A shadow run is sampled as its live run was, so that the two can be compared. */
export function monitorsOf({ monitors }: Catalog, run: RunRow): Monitor[] {
  return monitors.filter(
    ({ name, flows, sample = 1 }) =>
      (flows?.includes(run.flow) ?? true) && draw('monitor', name, run.shadowOf ?? run.id) < sample,
  );
}

export async function runMonitors(runtime: Runtime, run: RunRow): Promise<Checked[]> {
  const { db, catalog, log } = runtime;
  const monitors = monitorsOf(catalog, run);
  if (monitors.length === 0) return [];
  const [evidence, rows] = await Promise.all([evidenceAt({ runtime, run }, RUN_PLACE), actionsOfRun(db, run.id)]);
  const actions = rows.filter(({ kind }) => kind === 'write').map(actionView);
  const { flow, status, output, closedAt } = run;
  const finished = { ...contextOf(run), flow, status, output, actions, evidence, closedAt: closedAt ?? run.now };

  async function ask(monitor: Monitor): Promise<Checked> {
    const answer = await invoke(
      { runtime, run },
      {
        kind: 'monitor',
        label: `Monitor "${monitor.name}"`,
        timeoutMs: limits.monitorTimeoutMs,
        code: (signal) => monitor.check({ ...structuredClone(finished), signal }),
      },
    );
    if (!answer.ok) {
      const error = logsErrorText() ? answer.error.message : knownCode(answer.error.code);
      log.warn({ ...runFields(observed(run)), monitor: monitor.name, error }, 'A monitor could not check a run');
      return { monitor, outcome: 'error', message: answer.error.message };
    }
    if (answer.value === true) return { monitor, outcome: 'pass' };
    return {
      monitor,
      outcome: 'hit',
      message: typeof answer.value === 'string' && answer.value ? describeError(answer.value) : 'It did not pass.',
    };
  }
  return Promise.all(monitors.map(ask));
}

/** Counts each check. A hit opens an audit that shows what can still be undone, and is published. */
export async function recordChecks({ policy }: Runtime, tx: RunTx, run: RunRow, checks: Checked[]): Promise<void> {
  for (const checked of checks) {
    const { name, by = policy.escalations.by } = checked.monitor;
    await countCheck(tx, run, name, checked.outcome);
    if (checked.outcome !== 'hit') continue;
    const writes = (await actionsOfRun(tx, run.id)).filter((row) => row.kind === 'write' && stands(row));
    const { id: reviewId } = await openReview(tx, RUN_PLACE, {
      kind: 'audit',
      topic: { on: 'run', monitor: name },
      role: by,
      title: clip(checked.message, 300),
      input: run.output,
      reasons: [
        { code: name, message: checked.message, fix: 'Undo what is wrong, and decide whether the run was correct.' },
      ],
      details: { related: writes.map(relatedView) },
      allowed: ['correct', 'incorrect'],
      policy: policy.version,
    });
    await publish(tx, 'monitor.hit', { runId: run.id, reviewId, data: { monitor: name } });
  }
}
