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
  name: string;
  description: string;
  inputSchema: Schema;
  /** A result that breaks it is a failed call, and the model never sees it. */
  outputSchema?: z.ZodType;
  /** Must be safe to repeat. Anything that writes is an `action`. */
  execute: (input: z.output<Schema>, context: CallContext) => Awaitable<unknown>;
  /** For each attempt. Default 30 s. */
  timeout?: Duration;
  /** Default 3. `Refused`, a time-out and a result that breaks `outputSchema` are not tried again. */
  attempts?: number;
  /** Each attempt counts, and a result from the cache does not. */
  throttle?: Throttle;
  /** `execute` marks a tool that runs code or commands, which a read-only run may not use. Default `read`. */
  class?: 'read' | 'execute';
  /** Shares results between the runs of one actor. `execute` then cannot read `runId`, `subject` or `runInput`. */
  cache?: {
    ttl: Duration;
    /** As an action's `resource`. Writes to other resources then leave the result in the cache. */
    resource?: (input: z.output<Schema>) => string;
  };
  /** Marks each record whose date, in `field`, is older than `staleAfter` or is missing. */
  dated?: { field: string; staleAfter: Duration };
  /** No stranger can write any of its results, so their text may choose a write's target or give it a number. */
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

/** Defines a read. */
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
