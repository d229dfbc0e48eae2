import type { z } from 'zod';
import { schemaLabels } from '../callbacks/callback.ts';
import { BelayError, describeError } from '../errors/errors.ts';
import { namesIn } from '../guards/names.ts';
import { DURATION_HINT, type Duration, HOUR_MS, parseDuration } from '../time/duration.ts';
import { whyNoField } from '../values/field-path.ts';
import { type JsonSchema, jsonSchemaOf } from '../values/schema.ts';
import { suggest } from '../values/text.ts';

/** The tools that the runtime gives to agents. */
export const BUILT_IN_TOOLS: readonly string[] = ['finish', 'escalate', 'discardPlan'];

/** Checks one definition as it is made. Configs are loaded without a type check, so types alone would catch nothing. */
export class DefinitionChecks {
  readonly #label: string;

  constructor(kind: string, name: unknown, { anyName = false } = {}) {
    this.#label = `${kind} ${JSON.stringify(name)}`;
    if (!anyName) this.name(name);
  }

  fail(problem: string): never {
    throw new BelayError('invalid_definition', `${this.#label}: ${problem}`);
  }

  name(name: unknown): void {
    // The strictest provider's rule for tool names.
    if (typeof name === 'string' && /^[A-Za-z_][\w-]{0,63}$/.test(name)) return;
    this.fail(`${JSON.stringify(name)} is no name. Use up to 64 letters, digits, "_" or "-", and start with a letter.`);
  }

  /** A misspelt option would otherwise switch a safeguard off in silence. */
  options(options: object, known: readonly string[], prefix = ''): void {
    const unknown = Object.keys(options).find((key) => !known.includes(key));
    if (unknown) this.fail(`there is no option "${prefix}${unknown}". ${suggest(unknown, known)}`);
  }

  /** For a wrapper, which sets these itself. */
  notOptions(options: object, taken: readonly string[]): void {
    const given = taken.find((option) => option in options);
    if (given) this.fail(`there is no option "${given}" for a tool that is wrapped.`);
  }

  function(option: string, value: unknown): void {
    if (typeof value !== 'function') this.fail(`${option} must be a function.`);
  }

  optionalFunctions(options: Record<string, unknown>): void {
    for (const [option, value] of Object.entries(options)) if (value !== undefined) this.function(option, value);
  }

  flag(option: string, value = false): boolean {
    return typeof value === 'boolean' ? value : this.fail(`${option} must be true or false.`);
  }

  count(option: string, value: number): number {
    return Number.isSafeInteger(value) && value >= 1 ? value : this.fail(`${option} must be a whole number from 1 up.`);
  }

  share(option: string, value: number, most = 1): number {
    const isShare = typeof value === 'number' && value >= 0 && value <= most;
    return isShare ? value : this.fail(`${option} must be a share from 0 to ${most}, such as 0.05.`);
  }

  oneOf<T extends string>(option: string, value: T, choices: readonly T[]): T {
    return choices.includes(value)
      ? value
      : this.fail(`${option} is ${JSON.stringify(value)}. ${suggest(`${value}`, choices)}`);
  }

  lists(options: Record<string, unknown>): void {
    for (const [option, value = []] of Object.entries(options)) {
      const isList = Array.isArray(value) && value.every((item) => typeof item === 'string');
      if (!isList) this.fail(`${option} must be a list of names.`);
    }
  }

  field(option: string, path: unknown, schema: z.ZodType | undefined, io: 'input' | 'output' = 'output'): void {
    if (typeof path !== 'string' || path === '') this.fail(`${option} must name a field.`);
    const problem = schema && whyNoField(jsonSchemaOf(schema, io), path);
    if (problem) this.fail(`${option} names "${path}". ${problem}`);
  }

  /** A ready-made guard that names a field which is not there would pass everything. */
  guards(guards: Record<string, unknown> = {}, judged: z.ZodType | undefined): void {
    for (const [name, guard] of Object.entries(guards)) {
      this.function(`guards.${name}`, guard);
      const { fields, otherFields } = namesIn(guard);
      for (const path of [...fields, ...otherFields]) this.field(`guards.${name}`, path, judged);
    }
  }

  duration(option: string, value: Duration): number {
    return parseDuration(value) ?? this.fail(`${option} is ${JSON.stringify(value)}. ${DURATION_HINT}`);
  }

  timeout(option: string, value: Duration): number {
    const ms = this.duration(option, value);
    return ms > 0 && ms <= HOUR_MS ? ms : this.fail(`${option} must be between 1ms and 1h.`);
  }

  optionalSchemas(options: Record<string, unknown>): void {
    for (const [option, value] of Object.entries(options)) {
      if (value === undefined) continue;
      if (!(typeof value === 'object' && value !== null && '_zod' in value)) {
        this.fail(`${option} must be a zod 4 schema.`);
      }
      schemaLabels.set(value, `The ${option} of ${this.#label.replace(/^./, (first) => first.toLowerCase())}`);
    }
  }

  /** Checks what tools and actions share, and returns the schema that a model is shown. */
  callable(options: { name: string; description: string; inputSchema: z.ZodType; outputSchema?: unknown }): JsonSchema {
    const { name, description, inputSchema, outputSchema } = options;
    if (BUILT_IN_TOOLS.includes(name)) this.fail('that name belongs to a built-in tool.');
    if (typeof description !== 'string') this.fail('description must be text.');
    this.optionalSchemas({ inputSchema: inputSchema ?? null, outputSchema });
    let shown: JsonSchema;
    try {
      shown = jsonSchemaOf(inputSchema);
    } catch (error) {
      this.fail(`inputSchema cannot be shown to a model: ${describeError(error)}`);
    }
    return shown.type === 'object' ? shown : this.fail('inputSchema must be a z.object(), as providers require.');
  }
}
