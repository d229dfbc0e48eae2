// Gathers an activity's testimony while it runs. It travels with what goes to Temporal anyway, so it costs no request.
import { AsyncLocalStorage } from 'node:async_hooks';
import type { Testimony } from '../../src/protocol/testimony.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import type { Seal } from '../store/database/seals.ts';
import type { Fact } from '../store/telemetry/facts.ts';
import { asUuid } from '../store/writes/keys.ts';

/** About 250 KB. Temporal refuses a payload of 2 MB. */
const MOST_ATTEMPTS = 1000;

const current = new AsyncLocalStorage<Witness>();

interface ActivityAttempt {
  attempt: number;
  scheduledTimestampMs: number;
  /** What the attempt before it last sent. */
  heartbeatDetails: unknown;
}

/** One attempt at an activity. It takes over the testimony of those before it. */
export class Witness {
  readonly testimony: Testimony;
  readonly #info: ActivityAttempt;

  constructor(runId: string | undefined, info: ActivityAttempt) {
    const { through = 0, ...earlier } = (info.heartbeatDetails ?? {}) as Testimony;
    this.#info = info;
    this.testimony = { runId, ...earlier };
    if (through < info.attempt - 1) this.noteGap();
  }

  watch<T>(work: () => Promise<T>): Promise<T> {
    return current.run(this, work);
  }

  /** For a heartbeat. Unless one with `isLast` arrives, the next attempt knows that this one was cut off. */
  details({ isLast = false } = {}): Testimony {
    return { ...this.testimony, through: this.#info.attempt - Number(!isLast) };
  }

  noteGap(): void {
    this.testimony.gap = { fromMs: this.#info.scheduledTimestampMs, toMs: Date.now() };
  }
}

/** Of the activity that is running here, which Temporal has yet to hear in full. */
export function testimonySoFar(): Testimony | undefined {
  return current.getStore()?.testimony;
}

/** Facts follow commits, so the record holds all that is noted here unless it goes back in time. */
export function witnessFact(fact: Fact): void {
  const testimony = testimonySoFar();
  if (!testimony || fact.run.mode !== 'live' || fact.run.runId !== testimony.runId) return;
  if (fact.is === 'run-closed') testimony.ended = true;
  const last = fact.is === 'journalled' ? fact.entries.at(-1) : undefined;
  if (last) testimony.reached = [last.strand, last.visit, last.turn, last.kind];
}

/** Call it once the attempt is stored, and before the target hears of it. */
export function witnessAttempt(seal: Seal, run: RunRow, row: ActionRow, businessKey: string | undefined): void {
  const witness = current.getStore();
  if (!witness || run.mode !== 'live') return;
  const { id, name, kind, writeId, attempts, keyChanges } = row;
  const { testimony } = witness;
  const others = testimony.sent?.filter((sent) => sent.id !== id) ?? [];
  if (others.length >= MOST_ATTEMPTS) return witness.noteGap();
  const earlier = testimony.sent?.find((sent) => sent.id === id);
  testimony.runId = run.id;
  testimony.sent = others.concat({
    ...{ id, name, kind, attempts, writeId: writeId ?? undefined },
    keyChanges: keyChanges.length > 0 ? keyChanges : undefined,
    firstAttemptAtMs: Number(row.firstAttemptAt),
    endsAtMs: Number(row.attemptEndsAt),
    input: inputHash(seal, row.id, row.input),
    alike: writeId ? undefined : (earlier?.alike ?? alikeHash(seal, run, row, businessKey)),
  });
}

export function inputHash(seal: Seal, id: string, input: Json): string {
  return sealed(seal, [id, input]);
}

/** Two writes are alike if they have one business key, or else are the same call about the same person. */
export function alikeHash(
  seal: Seal,
  { tenant, subject, actor }: RunRow,
  { name, input }: Pick<ActionRow, 'name' | 'input'>,
  businessKey: string | undefined,
): string {
  return sealed(seal, businessKey ?? [tenant, subject ?? actor.id, name, input]);
}

function sealed(seal: Seal, value: unknown): string {
  return asUuid(seal.forOutsiders(fingerprint(value))).slice(-17);
}
