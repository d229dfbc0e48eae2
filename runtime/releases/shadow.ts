// A shadow run repeats a finished live run on the candidate. The live run has changed the world since, so wherever the
// two ask the same thing, the shadow is given what the live run was.
import { type Candidate, STABLE } from '../../src/define/candidate.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { Sql } from '../../src/memory/statements.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import { type CallResult, type EntryData, entry, ofKind } from '../../src/record/entries.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { draw } from '../../src/values/draw.ts';
import { fingerprint, isRecord, type Json } from '../../src/values/json.ts';
import { openingOf } from '../runs/start.ts';
import type { Runtime } from '../runtime.ts';
import type { Database, Queryable } from '../store/database/database.ts';
import { Locks } from '../store/database/locks.ts';
import { queueFollowUp } from '../store/releases/follow-ups.ts';
import { addMessage, RUN_PLACE, readMessages } from '../store/runs/inbox.ts';
import { append, readKinds } from '../store/runs/journal.ts';
import { wakeStrand } from '../store/runs/outbox.ts';
import { closeRun, insertRun, lockRun, type RunTx } from '../store/runs/runs.ts';
import { actionsOfRun } from '../store/writes/ledger.ts';
import { apply, type Ledger } from '../writes/engine.ts';

export type ShadowRun = RunRow & { shadowOf: string };

export function isShadow(run: RunRow): run is ShadowRun {
  return run.shadowOf !== null;
}

/** What ready-made tools reach Postgres through. A shadow run is shown the live memory, so Postgres refuses its changes. */
export function storeFor(db: Database, run: RunRow): Sql {
  if (!isShadow(run)) return db;
  return {
    rows: (sql, values) =>
      db.transaction(async (tx) => {
        await tx.rows('SET TRANSACTION READ ONLY');
        return tx.rows(sql, values);
      }),
  };
}

export function shadowingCandidate({ candidates }: Catalog, run: RunRow): Candidate | undefined {
  const candidate = candidates.get(run.flow);
  const isDrawn = candidate && draw('shadow', candidate.version, run.id) < (candidate.shadow ?? 0);
  return isDrawn && run.variant === STABLE && !run.cancel ? candidate : undefined;
}

export async function startShadow({ catalog }: Runtime, tx: RunTx, live: RunRow): Promise<void> {
  const candidate = shadowingCandidate(catalog, live);
  if (!candidate) return;
  const id = `shadow-${fingerprint([live.id, candidate.version]).replace(/[-_]/g, '').slice(0, 24)}`;
  // Only what is named here is taken over. The rest of a live run reaches outside it, as its calling workflow does.
  const { flow, input, requestHash, actor, tenant, subject, readOnly, proposedIn } = live;
  const shadow = {
    ...{ flow, input, requestHash, actor, tenant, subject, readOnly, proposedIn },
    id,
    // No token has an empty name, so the live run's starter gets no hold on it.
    startedBy: '',
    variant: candidate.version,
    mode: `shadow:${id}`,
    shadowOf: live.id,
  } as const;
  try {
    // The live run's own input has been through its schema.
    const [opening] = ofKind(await readKinds(tx, live.id, ['message']), 'message');
    await insertRun(tx, await openingOf(catalog, { ...shadow, input: opening?.data.input ?? live.input }));
  } catch (error) {
    if (!(error instanceof BelayError) || error.code !== 'invalid_input') throw error;
    // A candidate that refuses what the stable flow takes differs from it, and has to show in the report.
    const ending = { status: 'failed', error: error.toJSON() } as const;
    if (!(await insertRun(tx, shadow))) return;
    await tx.rows("INSERT INTO belay.strands (run_id, name, state) VALUES ($1, $2, 'ended')", [id, MAIN_STRAND]);
    await append(tx, id, entry(RUN_PLACE, 'end', ending));
    // Nobody else can see this run yet, so its lock has no place in the order.
    await closeRun(await lockRun({ ...tx, locks: new Locks() }, id), ending);
    await queueFollowUp(tx, id);
  }
}

/** What the live run got from the same read. If it made that read several times, the shadow gets them in their order. */
export async function liveRead(
  db: Queryable,
  run: ShadowRun,
  { name, input }: { name: string; input: Json },
): Promise<CallResult | undefined> {
  const sameReads = async (runId: string): Promise<CallResult[]> =>
    ofKind(await readKinds(db, runId, ['call-result']), 'call-result')
      .map(({ data }) => data)
      .filter((result) => result.name === name && result.policy && fingerprint(result.input) === fingerprint(input));
  const [live, own] = await Promise.all([sameReads(run.shadowOf), sameReads(run.id)]);
  return live[own.length] ?? live.at(-1);
}

/** The event that ended the live run's same wait. Undefined if that timed out, or there was none. */
export async function liveWaitEnding(
  db: Queryable,
  run: ShadowRun,
  name: string,
): Promise<EntryData['event'] | undefined> {
  const endingsOf = async (runId: string): Promise<(EntryData['event'] | undefined)[]> =>
    (await readKinds(db, runId, ['event', 'timeout']))
      .filter(({ data }) => 'event' in data && data.event === name)
      .map((ending) => (ending.kind === 'event' ? ending.data : undefined));
  const [live, own] = await Promise.all([endingsOf(run.shadowOf), endingsOf(run.id)]);
  return live[own.length];
}

/** The live run's write of the same action: with the same input, or else on the same thing as far as can be told. */
export async function liveWrite(
  db: Queryable,
  run: ShadowRun,
  { name, input }: { name: string; input: Json },
): Promise<{ row: ActionRow; isSame: boolean } | undefined> {
  const rows = (await actionsOfRun(db, run.shadowOf)).filter((row) => row.kind === 'write' && row.name === name);
  const same = rows.find((row) => fingerprint(row.input) === fingerprint(input));
  const near = rows.find(
    (row) => fingerprint(idsIn(row.input)) === fingerprint(idsIn(input)) && idsIn(input).length > 0,
  );
  const row = same ?? near;
  return row && { row, isSame: row === same };
}

function idsIn(input: Json): unknown[] {
  return isRecord(input)
    ? Object.entries(input)
        .filter(([field]) => /(^i|_i|I)[dD]$/.test(field))
        .sort(([a], [b]) => a.localeCompare(b))
    : [];
}

/** Gives a write that has passed the gate a receipt, and sends nothing. */
export async function simulate(ledger: Ledger, run: ShadowRun, row: ActionRow): Promise<ActionRow> {
  const live = await liveWrite(ledger.tx, run, row);
  const receipt = live?.isSame && isRecord(live.row.result) ? live.row.result : {};
  return apply(ledger, row, { is: 'simulated', result: { ...receipt, simulated: true } });
}

/** Sends a shadow run the live user's next message. False if there is none. */
export async function feedShadow(tx: RunTx, run: ShadowRun): Promise<boolean> {
  const [next] = await readMessages(tx, run.shadowOf, tx.messages);
  if (!next) return false;
  const { number, ...message } = next.data;
  await addMessage(tx, String(number), message);
  await wakeStrand(tx, run.id, MAIN_STRAND);
  return true;
}
