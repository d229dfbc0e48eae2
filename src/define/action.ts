import type { z } from 'zod';
import { namesIn } from '../guards/names.ts';
import { DAY_MS } from '../time/duration.ts';
import { isRecord } from '../values/json.ts';
import type { JsonSchema } from '../values/schema.ts';
import type { ActionOptions, IfUnknown, Transaction, WriteContext } from './action-options.ts';
import { DefinitionChecks } from './checks.ts';
import { type ThrottleSpec, throttleSpec } from './throttle.ts';
import type { ToolClass } from './tool.ts';

export type { Guard, GuardContext, GuardResult, Transaction, WriteContext } from './action-options.ts';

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

/** Defines an action, which writes. Belay checks every call against the policy and the guards, and records it. */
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
