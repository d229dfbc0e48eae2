// What users write in an action: its options, and what their callbacks are given.
import type { z } from 'zod';
import type { Duration } from '../time/duration.ts';
import type { Awaitable, CallContext, Evidence, RunContext } from './context.ts';
import type { Throttle } from './throttle.ts';

export interface ActionOptions<
  Name extends string,
  Schema extends z.ZodType,
  Before,
  Result,
  Transactional,
  Receipt extends z.ZodType | undefined = z.ZodType<Result>,
> {
  /** The name by which the model calls it and the policy allows it. */
  name: Name;
  /** Tells the model what the action does and when to use it. */
  description: string;
  /**
   * Checks the model's arguments, and refuses any that it does not list. Reviewers see the arguments as written, while
   * rules and your code get the parsed value.
   */
  inputSchema: Schema;
  /**
   * Reads the state that the write depends on. Guards, rules, reviewers and the undo get it as `before`, and Belay
   * reads it again just before writing.
   */
  snapshot?: (input: z.output<Schema>, context: CallContext) => Awaitable<Before>;
  /**
   * Checks the snapshot, which counts as unreadable if it does not fit. It also lets `belay check` verify the fields
   * that rules read from `before`.
   */
  snapshotSchema?: z.ZodType<Before>;
  /** Set `'execute'` if the action runs code or commands, so that roles in the policy can tell. Default: `'write'`. */
  class?: 'write' | 'execute';
  /**
   * Set it if `execute` writes only to Belay's own Postgres, through `context.tx`. The write then commits together with
   * Belay's record of it, exactly once.
   */
  transactional?: Transactional;
  /**
   * Makes the write and returns a receipt. Throw `Refused` if you know that nothing was written. Any other throw, or a
   * time-out, leaves the outcome unknown.
   */
  execute: (input: z.output<Schema>, context: ExecuteContext<Before, Transactional>) => Awaitable<Result>;
  /**
   * Checks the receipt. If it does not fit, the outcome is unknown. The same goes for a receipt that looks like
   * an error, unless the schema takes some part of it.
   */
  outputSchema?: Receipt;
  /** How to take the write back, or `'never'` if that is impossible. */
  undo:
    | 'never'
    | UndoOptions<z.output<Schema>, Before, Receipt extends z.ZodType ? z.output<Receipt> : Result, Transactional>;
  /** How to settle a write whose outcome is unknown. Default: `'ask'`. */
  ifUnknown?: IfUnknown<z.output<Schema>, Before>;
  /**
   * How long the target remembers an idempotency key, from its first use. Belay starts no retry that could end later.
   * Default: 24 h.
   */
  keyLifetime?: Duration;
  /**
   * How often `ifUnknown` may send the write, or fail to look it up, before a person is asked. Pauses double from 250
   * ms to a minute. Default: 8.
   */
  attempts?: number;
  /**
   * The time limit of each call of `snapshot`, `execute`, `lookUp` and the undo, up to 1 h. It aborts `context.signal`.
   * Default: 30 s.
   */
  timeout?: Duration;
  /**
   * Limits calls across all workers. Every attempt of the write, its undo and `onExpire` counts. A write waits before
   * its last check.
   */
  throttle?: Throttle;
  /** Delays the write by this long after it is approved. An undo in that time cancels it. */
  holdFor?: Duration;
  /** Has the run's own user approve the `title` first. With `true`, they have 24 h to answer. */
  confirm?: boolean | { within: Duration };
  /** Describes the write to reviewers, in one sentence. */
  title?: (input: z.output<Schema>) => string;
  /** Shows reviewers the snapshot as it will be after the write. */
  preview?: (write: { input: z.output<Schema>; before: Before }) => unknown;
  // No NoInfer here: with it, `before` is typed undefined in guards that are written above `execute`.
  /**
   * Your checks of each write, by name. A guard returns `true` to pass, a reason to deny, or `{ review }` to ask a
   * person.
   */
  guards?: Record<string, Guard<z.output<Schema>, Before>>;
  /**
   * Fields, as dotted paths, that the model may fill freely. In other fields, a target that only an outsider's text
   * names goes to review, as does a number with no source if the write cannot be undone.
   */
  needsNoSource?: readonly string[];
  /** Set it if no outsider can write any of the receipts. Their text may then supply a later write's target. */
  trusted?: boolean;
  /**
   * Returns a business key, such as an order's id. Across all runs of a tenant, a repeat gets the first receipt. The same
   * key with other input goes to a person, who can approve a second write unless a guard denies it.
   */
  key?: (input: z.output<Schema>, context: RunContext) => string;
  /**
   * Makes a second call with the same input a new write. Otherwise it gets the first receipt, or goes to a person. It
   * cannot be combined with `key`.
   */
  repeatable?: boolean;
  /**
   * Names the record that the write changes. Writes to one record are checked and made one at a time. Default: the
   * values that `snapshot` reads.
   */
  resource?: (input: z.output<Schema>, context: RunContext) => string;
}

export interface UndoOptions<Input, Before, Result, Transactional = false> {
  /** How long after the write it can be undone. */
  within: Duration;
  /** Takes the write back. It gets the write's `input`, its snapshot as `before`, and its receipt as `result`. */
  execute: (
    write: AppliedWrite<Input, Before, Result>,
    context: ExecuteContext<Before, Transactional>,
  ) => Awaitable<unknown>;
  /** Checks the undo's receipt. If it does not fit, the undo's outcome is unknown. */
  outputSchema?: z.ZodType;
  /** Runs once if the time passes with no undo, for instance to purge what was only marked as deleted. */
  onExpire?: (
    write: AppliedWrite<Input, Before, Result>,
    context: ExecuteContext<Before, Transactional>,
  ) => Awaitable<unknown>;
  /**
   * How to settle an unknown outcome of the undo or of `onExpire`. Each has its own idempotency key. Default: `'ask'`.
   */
  ifUnknown?: IfUnknown<AppliedWrite<Input, Before, Result>, Before>;
}

/**
 * What to do when an attempt ends with neither a receipt nor a refusal. `'ask'` asks a person. `'retry'` sends the
 * write again with the same idempotency key, which the target must honour. An object looks the write up.
 */
export type IfUnknown<Input, Before = undefined> =
  | 'ask'
  | 'retry'
  | {
      /**
       * Finds the write in the target. It returns the receipt, or `undefined` or `null` if there is none, and throws if
       * it cannot tell.
       */
      lookUp: (input: Input, context: WriteContext<Before>) => Awaitable<unknown>;
      /**
       * How long after an attempt ends its write can still appear. If it is absent after that, Belay sends it again.
       * Without this option, finding nothing goes to a person.
       */
      settlesWithin?: Duration;
    };

/** A connection to Belay's Postgres, inside the transaction that records the write. Do not commit or roll back. */
export interface Transaction {
  query<Row extends object = Record<string, unknown>>(
    sql: string,
    values?: unknown[],
  ): Promise<{ rows: Row[]; rowCount: number | null }>;
}

export interface WriteContext<Before = undefined> extends CallContext {
  /**
   * Pass it to the target. No other write has it, and every attempt of this one does, with one exception: once a failure
   * that the target may have saved for the key is shown not to have landed, the write takes a new key.
   */
  idempotencyKey: string;
  /** The snapshot on which the write was allowed. */
  before: Before;
}

export type ExecuteContext<Before, Transactional> = WriteContext<Before> &
  (Transactional extends true ? { tx: Transaction } : unknown);

/** `true` passes, text denies with that reason, and `{ review }` asks a person. Anything else denies. */
export type GuardResult = boolean | string | { review: string; by?: string };

export interface GuardContext extends CallContext {
  /** What the run knew when the write was proposed, and what people have said since. Oldest first. */
  evidence: readonly Evidence[];
  /** A write's guards run again before it is sent, which may be long after `proposedAt`. */
  now: Date;
  proposedAt: Date;
}

export type Guard<Input, Before = undefined> = (
  call: GuardContext & { input: Input; before: Before },
) => Awaitable<GuardResult>;

export interface AppliedWrite<Input, Before, Result> {
  input: Input;
  before: Before;
  /** The receipt. It is null if a person settled the write as applied and gave none. */
  result: Result;
}
