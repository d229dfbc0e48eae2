// How a strand uses the write engine: it proposes writes, and brings them to an end before it leaves them.
import { randomUUID } from 'node:crypto';
import { type Inspection, inspect } from '../../runtime/gate/inspect.ts';
import { titleOf } from '../../runtime/gate/values.ts';
import { giveVerdicts } from '../../runtime/gate/verdict.ts';
import { isShadow, liveWrite, type ShadowRun, simulate } from '../../runtime/releases/shadow.ts';
import { standingWrites, withdraw } from '../../runtime/runs/cancel.ts';
import { type ActionDraft, actionsWithin } from '../../runtime/store/writes/ledger.ts';
import { inSpan } from '../../runtime/telemetry/spans.ts';
import type { Ledger, UndoOutcome } from '../../runtime/writes/engine.ts';
import { type Need, needOf, planIsCleared } from '../../runtime/writes/next.ts';
import { undoWrites } from '../../runtime/writes/undo.ts';
import type { Failure } from '../../src/errors/errors.ts';
import { earliest, type Pause } from '../../src/protocol/pause.ts';
import { type ActionRow, isOpen } from '../../src/record/action-row.ts';
import { branchName } from '../../src/record/branches.ts';
import type { Place, ProposedWrite } from '../../src/record/entries.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import { type Halt, messagesReadIn, type Strand } from './strand.ts';

export function draftOf({ run, entries }: Strand, place: Place, write: ProposedWrite): ActionDraft {
  const { action: name, input, agent, confidence } = write;
  const title = titleOf(name, input);
  // A plan is the only thing that writes outside an agent's turn.
  const inPlan = place.turn === 0;
  return {
    ...place,
    id: randomUUID(),
    runId: run.id,
    kind: 'write',
    writeId: null,
    inPlan,
    name,
    input,
    title,
    agent,
    confidence,
    messagesRead: messagesReadIn(entries),
  };
}

/** The same call twice in one turn or plan is one write, unless its action may repeat. */
export function isRepeatable({ runtime, run }: Strand, action: string): boolean {
  return runtime.catalog.find(run, 'action', action)?.spec.repeatable === true;
}

export function distinctWrites<Write extends { action: string; input: Json }>(
  strand: Strand,
  writes: Write[],
): Write[] {
  const keyOf = ({ action, input }: Write, index: number): unknown =>
    isRepeatable(strand, action) ? index : fingerprint([action, input]);
  return [...new Map(writes.map((write, index) => [keyOf(write, index), write])).values()];
}

/** Gates new writes, and those of the same turn or plan that are waiting for the gate. Returns them all, in order. */
export async function gateWrites(strand: Strand, stored: ActionRow[], drafts: ActionDraft[]): Promise<ActionRow[]> {
  const { runtime, run, now } = strand;
  const due = stored.filter((row) => needOf(row, now)?.do === 'gate');
  const writes = [...due, ...drafts];
  const [first] = writes;
  if (!first) return stored;
  const siblings = stored.filter((row) => !due.includes(row));
  const span = () => ({ name: 'gate', attributes: { 'belay.gate.writes': writes.length } });
  const ruled = await inSpan(span, async () => {
    const inspections = await Promise.all(writes.map((write) => inspectAs(strand, write)));
    return strand.transaction(async (tx) => {
      const ledger = { ...runtime, tx };
      const rows = await giveVerdicts(ledger, { run, siblings }, inspections);
      return isShadow(run) ? simulateAll(ledger, run, [...siblings, ...rows]) : [...siblings, ...rows];
    });
  });
  await runtime.atPoint?.('verdict-stored', { runId: run.id, place: first });
  return ruled.sort((a, b) => a.call - b.call);
}

async function inspectAs(strand: Strand, write: Inspection['write']): Promise<Inspection> {
  const { runtime, run, now } = strand;
  const seen = isShadow(run) ? (await liveWrite(runtime.db, run, write))?.row : undefined;
  return inspect(strand, write, { now, before: seen?.before == null ? undefined : seen });
}

/** With the verdict, so that no write of a shadow run ever reaches `act`. A plan is simulated whole or not at all. */
async function simulateAll(ledger: Ledger, run: ShadowRun, rows: ActionRow[]): Promise<ActionRow[]> {
  if (rows.some(({ inPlan }) => inPlan) && !planIsCleared(rows, ledger.tx.now)) return rows;
  const simulated: ActionRow[] = [];
  for (const row of rows) simulated.push(row.status === 'approved' ? await simulate(ledger, run, row) : row);
  return simulated;
}

interface Unwinding {
  covers: (place: Place) => boolean;
  /** Why the writes that have not been sent are cancelled. */
  error: Failure;
  /** Also undo what was applied, in this name. */
  undoBy?: string;
  /** Do not wait for a person to settle an unknown outcome. Its review outlives the run. */
  leavesDoubt?: boolean;
}

export function inCurrentVisit(strand: Strand): Unwinding['covers'] {
  const here = strand.place();
  const branches = branchName(here.strand, here.visit, '');
  return (place) => (place.strand === here.strand ? place.visit === here.visit : place.strand.startsWith(branches));
}

/** Brings the writes at some places to rest, so that the run can leave them. Safe to repeat until it stops halting. */
export function unwind(
  strand: Strand,
  { covers, error, undoBy, leavesDoubt }: Unwinding,
): Promise<Halt | { undos: UndoOutcome[] }> {
  return strand.transaction(async (tx) => {
    await withdraw({ ...strand.runtime, tx }, covers, error, strand.row.name);
    const writes = (await actionsWithin(tx, tx.runId, strand.row.name)).filter(
      (row) => row.kind === 'write' && covers(row),
    );
    const halt = haltFor(leavesDoubt ? writes.filter(({ reviewId }) => !reviewId) : writes, tx.now);
    if (halt) return halt;

    const undos = undoBy === undefined ? [] : await undoWrites(strand.runtime, tx, standingWrites(writes), undoBy);
    const underWay = undos.flatMap(({ undo }) => (undo && isOpen(undo) ? [undo] : []));
    // An undo wakes the strand when it ends or goes to a person. In that case the run has nothing left to wait for.
    return underWay.length > 0 && !underWay.some(({ reviewId }) => reviewId) ? { do: 'pause' } : { undos };
  });
}

/** For rows that do not depend on each other: any that can be acted on, or else the first end of a wait. */
export function haltFor(rows: ActionRow[], now: Date): Halt | undefined {
  const steps = rows.flatMap((row) => needOf(row, now) ?? []);
  if (steps.length === 0) return undefined;
  // A row that has come due for the gate since it was last tried needs only another `think`.
  const pauseOf = (step: Need): Pause => (step.do === 'pause' ? step : { do: 'pause', until: now });
  return steps.find((step) => step.do === 'act') ?? earliest(steps.map(pauseOf));
}
