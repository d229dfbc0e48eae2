import type { z } from 'zod';
import { limits } from '../limits.ts';
import type { MemorySpec } from '../memory/options.ts';
import type { Sql } from '../memory/statements.ts';
import type { Duration } from '../time/duration.ts';
import type { JsonSchema } from '../values/schema.ts';
import { DefinitionChecks } from './checks.ts';
import type { Awaitable, CallContext } from './context.ts';
import { type Throttle, type ThrottleSpec, throttleSpec } from './throttle.ts';

export interface ToolOptions<Schema extends z.ZodType> {
  /** The name by which the model calls it and the policy allows it. */
  name: string;
  /** Tells the model what the tool does and when to use it. */
  description: string;
  /** Checks the model's arguments. The model is shown this schema. */
  inputSchema: Schema;
  /**
   * Checks the result. If it does not fit, the call fails, and the model is told which field was wrong but never sees
   * the result. An error's body, such as `{ error }`, does not fit a schema that would keep nothing of it.
   */
  outputSchema?: z.ZodType;
  /** Reads and returns the result. It must be safe to repeat, so define anything that writes as an `action`. */
  execute: (input: z.output<Schema>, context: CallContext) => Awaitable<unknown>;
  /** The time limit of each attempt, up to 1 h. Default: 30 s. */
  timeout?: Duration;
  /**
   * How often a failing call is tried. `Refused`, a time-out and a result that fails `outputSchema` are not retried.
   * Default: 3.
   */
  attempts?: number;
  /** Limits calls across all workers. Every attempt counts, but a cached result does not. */
  throttle?: Throttle;
  /**
   * Set `'execute'` if the tool runs code or commands. Roles in the policy can tell the two apart, and a read-only run
   * may not use such a tool. Default: `'read'`.
   */
  class?: 'read' | 'execute';
  /** Shares results between the runs of one actor. `execute` then cannot read `runId`, `subject` or `runInput`. */
  cache?: {
    /** How long a result is reused. */
    ttl: Duration;
    /**
     * Names the record that was read, as an action's `resource` does. Writes to other records then leave the result in
     * the cache.
     */
    resource?: (input: z.output<Schema>) => string;
  };
  /** Marks a record in the result as stale if its date, in `field`, is missing or older than `staleAfter`. */
  dated?: { field: string; staleAfter: Duration };
  /**
   * Set it if no outsider can write any of the results. Their text may then supply a write's target or numbers, as a
   * person's words do.
   */
  trusted?: boolean;
}

export type ToolClass = 'read' | 'write' | 'execute';

export interface Tool {
  readonly kind: 'tool';
  readonly name: string;
  /** @internal */
  readonly spec: ToolSpec;
}

/** @internal */
export interface ToolSpec extends Omit<ToolOptions<z.ZodType>, 'timeout' | 'class' | 'cache' | 'dated' | 'throttle'> {
  class: ToolClass;
  throttle?: ThrottleSpec;
  cache?: { ttlMs: number; resource?: (input: never) => string };
  dated?: { field: string; staleAfterMs: number };
  shownSchema: JsonSchema;
  timeoutMs: number;
  attempts: number;
  /** A ready-made tool's check of what is stored. A process does not start unless it passes. */
  checkStore?: (db: Sql) => Promise<void>;
  /** Set on a memory's `recall`. */
  memory?: MemorySpec;
}

const OPTIONS = [
  ...['name', 'description', 'inputSchema', 'outputSchema', 'execute'],
  ...['timeout', 'attempts', 'throttle', 'class', 'cache', 'dated', 'trusted'],
];

/** Defines a tool, which reads and changes nothing. */
export function tool<Schema extends z.ZodType>(options: ToolOptions<Schema>): Tool {
  const checks = new DefinitionChecks('Tool', options.name);
  const { cache, dated, outputSchema } = options;
  checks.options(options, OPTIONS);
  checks.options(cache ?? {}, ['ttl', 'resource'], 'cache.');
  checks.options(dated ?? {}, ['field', 'staleAfter'], 'dated.');
  checks.function('execute', options.execute);
  checks.optionalFunctions({ 'cache.resource': cache?.resource });
  const spec: ToolSpec = {
    ...(options as ToolOptions<z.ZodType>),
    shownSchema: checks.callable(options),
    timeoutMs: checks.timeout('timeout', options.timeout ?? '30s'),
    attempts: checks.count('attempts', options.attempts ?? limits.readAttempts),
    trusted: checks.flag('trusted', options.trusted),
    throttle: throttleSpec(checks, options.throttle),
    class: checks.oneOf('class', options.class ?? 'read', ['read', 'execute']),
    cache: cache && { ttlMs: checks.duration('cache.ttl', cache.ttl), resource: cache.resource },
    dated: dated && { field: dated.field, staleAfterMs: checks.duration('dated.staleAfter', dated.staleAfter) },
  };
  if (dated) checks.field('dated.field', dated.field, outputSchema);
  return { kind: 'tool', name: options.name, spec };
}
