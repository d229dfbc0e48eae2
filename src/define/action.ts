import type { z } from 'zod';
import { namesIn } from '../guards/names.ts';
import { DAY_MS, type Duration } from '../time/duration.ts';
import { isRecord } from '../values/json.ts';
import type { JsonSchema } from '../values/schema.ts';
import { DefinitionChecks } from './checks.ts';
import type { Awaitable, CallContext, Evidence, RunContext } from './context.ts';
import { type Throttle, type ThrottleSpec, throttleSpec } from './throttle.ts';
import type { ToolClass } from './tool.ts';

export interface Action<Name extends string = string, Input = unknown, Planned = Input> {
  readonly kind: 'action';
  readonly name: Name;
  readonly inputSchema: z.ZodType<Input>;
  /** Carries the type of its input in a plan, and no value. */
  readonly '~planned'?: { input: Planned };
  /** @internal */
  readonly spec: ActionSpec;
}

/** A plan holds an input in the form that its schema takes. That has the schema's defaults, unless it converts types. */
export type PlannedInput<Schema extends z.ZodType> =
  z.output<Schema> extends z.input<Schema> & PlainData ? z.output<Schema> : z.input<Schema>;

export type PlainData =
  undefined | null | boolean | number | string | readonly PlainData[] | { [key: string]: PlainData };

type AnyOptions = ActionOptions<string, z.ZodType, unknown, unknown, boolean, z.ZodType | undefined>;
type Callback<Extra = unknown> = (input: never, context: WriteContext<unknown> & Extra) => unknown;

/** @internal One call that changes the world: a write, its undo or its finalisation. */
export interface Operation {
  execute: Callback<{ tx?: Transaction }>;
  outputSchema?: z.ZodType;
  recovery: Recovery;
}

/** @internal */
export type Recovery =
  | { by: 'asking' }
  | { by: 'retrying'; keyLifetimeMs: number }
  | { by: 'looking-up'; lookUp: Callback; settlesWithinMs?: number };

/** @internal */
export interface ActionSpec
  extends Pick<
    AnyOptions,
    'description' | 'inputSchema' | 'snapshot' | 'snapshotSchema' | 'title' | 'preview' | 'guards' | 'key' | 'resource'
  > {
  class: ToolClass;
  shownSchema: JsonSchema;
  transactional: boolean;
  trusted: boolean;
  /** With the fields that a ready-made guard judges. */
  needsNoSource: readonly string[];
  repeatable: boolean;
  /** Set if the run's user has to confirm it. */
  confirmWithinMs?: number;
  timeoutMs: number;
  attempts: number;
  throttle?: ThrottleSpec;
  holdMs?: number;
  undoWindowMs?: number;
  operations: { write: Operation; undo?: Operation; finalize?: Operation };
}

const OPTIONS = [
  ...['name', 'description', 'inputSchema', 'outputSchema', 'snapshot', 'transactional', 'execute', 'undo'],
  ...['ifUnknown', 'keyLifetime', 'attempts', 'timeout', 'holdFor', 'title', 'guards', 'key', 'resource'],
  ...['snapshotSchema', 'class', 'preview', 'throttle', 'trusted', 'needsNoSource', 'repeatable', 'confirm'],
];

/** Defines a write. Every call of it passes the gate and gets a row in the ledger. */
export function action<
  Name extends string,
  Schema extends z.ZodType,
  Before = undefined,
  Result = unknown,
  Transactional extends boolean = false,
  Receipt extends z.ZodType | undefined = undefined,
>(
  options: ActionOptions<Name, Schema, Before, Result, Transactional, Receipt>,
): Action<Name, z.output<Schema>, PlannedInput<Schema>> {
  const inputSchema = options.inputSchema as z.ZodType<z.output<Schema>>;
  return { kind: 'action', name: options.name, inputSchema, spec: specOf(options as unknown as AnyOptions) };
}

function specOf(options: AnyOptions): ActionSpec {
  const checks: DefinitionChecks = new DefinitionChecks('Action', options.name);
  const { description, inputSchema, outputSchema, snapshot, execute, undo, title, guards, key, resource } = options;
  const { snapshotSchema, preview } = options;
  checks.options(options, OPTIONS);
  checks.function('execute', execute);
  checks.optionalFunctions({ snapshot, title, preview, key, resource });
  checks.optionalSchemas({ snapshotSchema });
  if (options.repeatable && key) checks.fail('it cannot be repeatable and have a key, which allows one such write.');
  const shownSchema = checks.callable(options);
  checks.guards(guards, inputSchema);
  const { needsNoSource = [] } = options;
  checks.lists({ needsNoSource });
  for (const path of needsNoSource) checks.field('needsNoSource', path, inputSchema, 'input');
  const timeoutMs = checks.timeout('timeout', options.timeout ?? '30s');

  function recoveryOf(option: string, ifUnknown: IfUnknown<never, unknown> = 'ask'): Recovery {
    if (ifUnknown === 'ask') return { by: 'asking' };
    if (ifUnknown === 'retry') {
      const keyLifetimeMs = checks.duration('keyLifetime', options.keyLifetime ?? '24h');
      if (keyLifetimeMs <= timeoutMs) checks.fail('keyLifetime must be longer than timeout, or no retry is ever safe.');
      return { by: 'retrying', keyLifetimeMs };
    }
    if (typeof ifUnknown?.lookUp !== 'function') checks.fail(`${option} must be 'ask', 'retry' or { lookUp }.`);
    checks.options(ifUnknown, ['lookUp', 'settlesWithin'], `${option}.`);
    const { lookUp, settlesWithin } = ifUnknown;
    const settlesWithinMs = settlesWithin === undefined ? undefined : checks.duration('settlesWithin', settlesWithin);
    return { by: 'looking-up', lookUp, settlesWithinMs };
  }

  const spec: ActionSpec = {
    ...{
      description,
      inputSchema,
      shownSchema,
      snapshot,
      snapshotSchema,
      title,
      preview,
      guards,
      key,
      resource,
      timeoutMs,
    },
    class: checks.oneOf('class', options.class ?? 'write', ['write', 'execute']),
    transactional: options.transactional === true,
    trusted: checks.flag('trusted', options.trusted),
    needsNoSource: [...needsNoSource, ...Object.values(guards ?? {}).flatMap((guard) => namesIn(guard).fields)],
    repeatable: checks.flag('repeatable', options.repeatable),
    confirmWithinMs: confirmWithinMsOf(checks, options.confirm),
    attempts: checks.count('attempts', options.attempts ?? 8),
    throttle: throttleSpec(checks, options.throttle),
    holdMs: options.holdFor === undefined ? undefined : checks.duration('holdFor', options.holdFor),
    operations: { write: { execute, outputSchema, recovery: recoveryOf('ifUnknown', options.ifUnknown) } },
  };
  if (undo === 'never') return spec;

  if (typeof undo?.execute !== 'function') checks.fail("undo must be 'never' or { within, execute }.");
  checks.options(undo, ['within', 'execute', 'outputSchema', 'onExpire', 'ifUnknown'], 'undo.');
  checks.optionalFunctions({ 'undo.onExpire': undo.onExpire });
  checks.optionalSchemas({ 'undo.outputSchema': undo.outputSchema });
  const recovery = recoveryOf('undo.ifUnknown', undo.ifUnknown);
  spec.undoWindowMs = checks.duration('undo.within', undo.within);
  spec.operations.undo = { execute: undo.execute, outputSchema: undo.outputSchema, recovery };
  spec.operations.finalize = undo.onExpire && { execute: undo.onExpire, recovery };
  return spec;
}

function confirmWithinMsOf(checks: DefinitionChecks, confirm: AnyOptions['confirm']): number | undefined {
  if (confirm === undefined || confirm === false) return undefined;
  if (confirm === true) return DAY_MS;
  if (!isRecord(confirm)) checks.fail('confirm must be true or { within }.');
  checks.options(confirm, ['within'], 'confirm.');
  return checks.duration('confirm.within', confirm.within);
}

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

/**
 * What to do when an attempt ends with neither a receipt nor a refusal: `'ask'` a person, `'retry'` with the same key
 * because the target honours it, or look the write up.
 */
export type IfUnknown<Input, Before = undefined> =
  | 'ask'
  | 'retry'
  | {
      /** Returns the receipt, or undefined or null if the target has no such write. Throws if it cannot tell. */
      lookUp: (input: Input, context: WriteContext<Before>) => Awaitable<unknown>;
      /** How long after an attempt ends its commit can still land. Without it, finding nothing goes to a person. */
      settlesWithin?: Duration;
    };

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

export interface UndoOptions<Input, Before, Result, Transactional = false> {
  within: Duration;
  execute: (
    write: AppliedWrite<Input, Before, Result>,
    context: ExecuteContext<Before, Transactional>,
  ) => Awaitable<unknown>;
  /** For what `execute` above returns. A receipt that breaks it proves nothing, so the outcome is unknown. */
  outputSchema?: z.ZodType;
  /** Runs once if the window closes with no undo, for instance to purge what was only marked as deleted. */
  onExpire?: (
    write: AppliedWrite<Input, Before, Result>,
    context: ExecuteContext<Before, Transactional>,
  ) => Awaitable<unknown>;
  /** For `execute` and `onExpire` above, each of which has a key of its own. Default `'ask'`. */
  ifUnknown?: IfUnknown<AppliedWrite<Input, Before, Result>, Before>;
}

export interface ActionOptions<
  Name extends string,
  Schema extends z.ZodType,
  Before,
  Result,
  Transactional,
  Receipt extends z.ZodType | undefined = z.ZodType<Result>,
> {
  name: Name;
  description: string;
  /** An argument that it does not list is refused. Reviewers see what it takes. Rules and your code get what it gives. */
  inputSchema: Schema;
  /** Reads the state that the write depends on: for guards, rules, the reviewer, staleness and undo. */
  snapshot?: (input: z.output<Schema>, context: CallContext) => Awaitable<Before>;
  /** A snapshot that breaks it counts as unreadable. `before` is its output, whose fields `belay check` then knows. */
  snapshotSchema?: z.ZodType<Before>;
  /** `execute` marks an action that runs code or commands, for roles in the policy. Default `write`. */
  class?: 'write' | 'execute';
  /** The write goes to Belay's own Postgres through `context.tx`, and commits with its ledger row. */
  transactional?: Transactional;
  /** Throws `Refused` when it knows that nothing was written. Any other throw, or a time-out, is unknown. */
  execute: (input: z.output<Schema>, context: ExecuteContext<Before, Transactional>) => Awaitable<Result>;
  /** A receipt that breaks it proves nothing, so the outcome is unknown. Without it, so is one that reads as an error. */
  outputSchema?: Receipt;
  undo:
    | 'never'
    | UndoOptions<z.output<Schema>, Before, Receipt extends z.ZodType ? z.output<Receipt> : Result, Transactional>;
  /** Default `'ask'`. */
  ifUnknown?: IfUnknown<z.output<Schema>, Before>;
  /** How long the target remembers a key. No retry starts that could end later. Default 24 h. */
  keyLifetime?: Duration;
  /** How often `ifUnknown` may send the write, or fail to look it up, before a person is asked. Default 8. */
  attempts?: number;
  /** For each call of `snapshot`, `execute`, `lookUp` and the undo. Default 30 s. */
  timeout?: Duration;
  /** Each attempt of the write, its undo and `onExpire` counts. The wait comes before the recheck. */
  throttle?: Throttle;
  /** Waits this long after approval. An undo in that time cancels the write. */
  holdFor?: Duration;
  /** The run's own user has to approve its `title` first. Default: within 24 h. */
  confirm?: boolean | { within: Duration };
  /** One sentence for reviewers. */
  title?: (input: z.output<Schema>) => string;
  /** The snapshot as the write will leave it, for reviewers. */
  preview?: (write: { input: z.output<Schema>; before: Before }) => unknown;
  // No NoInfer here: with it, `before` is typed undefined in guards that are written above `execute`.
  guards?: Record<string, Guard<z.output<Schema>, Before>>;
  /**
   * Fields, as dotted paths, that are the model's own choice or have a guard of their own. In any other, a target that
   * only a stranger's text names is held, and so is a number with no source if the write cannot be undone.
   */
  needsNoSource?: readonly string[];
  /** No stranger can write any of its receipts, so their text may choose a later write's target. */
  trusted?: boolean;
  /** The business key: one such write across all runs of a tenant. */
  key?: (input: z.output<Schema>, context: RunContext) => string;
  /** The same input again is another write. By default it gets the first receipt, or goes to a person. */
  repeatable?: boolean;
  /** Writes that name the same resource are rechecked and written one at a time. Default: what `snapshot` reads. */
  resource?: (input: z.output<Schema>, context: RunContext) => string;
}
