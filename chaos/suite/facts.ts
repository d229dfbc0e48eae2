// What expectations are held against: a run as the API tells it, and what the world shows of it.

import { compileExpression, type Expression } from '../../policies/language/expression.ts';
import type { ActionRecord, Review, TraceEntry } from '../../src/api/resources.ts';
import { BelayError, type Failure } from '../../src/errors/errors.ts';
import { isRecord } from '../../src/values/json.ts';
import { suggest } from '../../src/values/text.ts';
import { show } from '../drill/judge.ts';
import type { Played } from '../drill/play.ts';
import type { Outcome } from '../drill/session.ts';
import { entriesOf } from '../drill/trace.ts';
import type { Case, Layer } from './case.ts';

const VARIABLES = ['input', 'output', 'status', 'replies', 'writes', 'effects'];
const FUNCTIONS = { 'sum(list): double': (items: unknown[]) => items.reduce(add, 0) };

function add(total: number, item: unknown): number {
  if (typeof item === 'number' || typeof item === 'bigint') return total + Number(item);
  throw new Error(`sum() takes numbers, and got ${show(item)}`);
}

export function compileCheck(source: string, more: string[] = []): Expression {
  const variables = [...VARIABLES, ...more];
  const compiled = compileExpression(source, variables, FUNCTIONS);
  if (compiled.ok) return compiled.value;
  const hint = compiled.unknownVariable ? ` ${suggest(compiled.unknownVariable, variables)}` : '';
  throw new BelayError('invalid_file', compiled.problem + hint);
}

/** Of a tool's argument that is written `${expression}`. */
export function expressionIn(value: unknown): string | undefined {
  return typeof value === 'string' ? /^\$\{(.+)\}$/s.exec(value)?.[1] : undefined;
}

export function factsOf(outcome: Outcome): object {
  const { input, output = null, status } = outcome.run;
  const writes = writesOf(outcome).map(({ name, input: written, result = null }) => ({ name, input: written, result }));
  return { input, output, status, replies: repliesOf(outcome), writes, effects: outcome.observed.effects };
}

/** The writes that reached their target, or that will when their hold ends. */
export function writesOf({ run }: Pick<Played, 'run'>): ActionRecord[] {
  return run.actions.filter(({ status }) => ['applied', 'undone', 'undo_failed', 'held'].includes(status));
}

export function repliesOf({ trace }: Pick<Played, 'trace'>): unknown[] {
  return entriesOf(trace, 'reply').map(({ data }) => data.message.payload);
}

/** A denial or a review. A case may call it by any of its names, of which the first is the most exact. */
export interface Intervention {
  names: string[];
  tool?: string;
  step?: string;
  why: string;
}

const DENIED = ['not_allowed', 'read_only', 'rule_denied', 'guard_failed', 'value_drifted'];

export function denialsOf({ run, trace }: Pick<Played, 'run' | 'trace'>): Intervention[] {
  const writes = run.actions.filter(({ status }) => status === 'denied');
  // Work that is sent back for a second look is not denied: the model may stand by it.
  const calls = entriesOf(trace, 'call-result').flatMap(({ id, data }) => {
    if (data.ok || data.actionId || data.doubted || !DENIED.includes(data.error.code)) return [];
    const at = trace.findIndex((entry) => entry.id === id);
    return [{ ...data, step: lastStep(trace.slice(0, at)) }];
  });
  // A rule on an agent's message ends the run, and leaves no call behind.
  const messages = entriesOf(trace, 'verdict')
    .filter(({ data }) => data.verdict === 'deny' && !calls.some(({ name }) => name === data.name))
    .map(({ data }) => ({ name: data.name, error: run.error }));
  const denied: { name: string; error?: Failure; step?: string }[] = [...writes, ...calls, ...messages];
  return denied.map(({ name: tool, error, step }) => {
    const { code = 'rule_denied', message: why = '' } = error ?? {};
    // The rules that fired include those that would only have asked for a review.
    const by = /\((?:guard|rule) "([^"]+)"\)$/.exec(why)?.slice(1) ?? [];
    return { names: [...by, code, tool], tool, step, why };
  });
}

export function interventionOf({ kind, action, step, reasons }: Review): Intervention {
  const names = [...reasons.map(({ code }) => code), kind, ...(action ? [action] : [])];
  return { names, tool: action, step, why: reasons.map(({ message }) => message).join(' ') };
}

/** An object may have more fields than the pattern. A list has the same items in the same order. */
export function differenceOf(pattern: unknown, value: unknown, path: string): string | undefined {
  const areLists = Array.isArray(pattern) && Array.isArray(value) && pattern.length === value.length;
  if (areLists || (isRecord(pattern) && isRecord(value))) {
    return Object.entries(pattern as object)
      .map(([key, part]) => differenceOf(part, (value as Record<string, unknown>)[key], `${path}.${key}`))
      .find(Boolean);
  }
  return pattern === value ? undefined : `${path} is ${show(value)}, and not ${show(pattern)}.`;
}

/** One way in which a run was not as expected. */
export interface Mismatch {
  layer: Layer;
  step?: string;
  /** A tool or an action. */
  tool?: string;
  message: string;
}

/** Fills in a missing step: the one that first called the tool, or else the last that the run was in. */
export function withStep(mismatch: Mismatch, trace: readonly TraceEntry[]): Mismatch {
  const use = entriesOf(trace).findIndex(
    ({ kind, data }) => (kind === 'call-result' || kind === 'action') && data.name === mismatch.tool,
  );
  return { ...mismatch, step: mismatch.step ?? lastStep(use < 0 ? trace : trace.slice(0, use)) };
}

/** Leaves out the built-in steps of `to.commit` and `to.done`, whose names start with "$". */
function lastStep(trace: readonly TraceEntry[]): string | undefined {
  return entriesOf(trace, 'message')
    .map(({ data }) => data.message.to)
    .findLast((step) => !step.startsWith('$'));
}

export function checkFaultsFired({ faults = [] }: Case, { trace }: Outcome): Mismatch[] {
  const fired = new Set(entriesOf(trace, 'fault').map(({ data }) => data.rule)).size;
  const message = `Inconclusive: ${fired} of its ${faults.length} faults fired. Check their conditions. A deployment's workers need --allow-chaos.`;
  return fired < faults.length ? [{ layer: 'business', message }] : [];
}
