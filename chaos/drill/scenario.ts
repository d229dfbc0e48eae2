import { z } from 'zod';
import { type ScriptedEvent, scriptedEventSchema } from '../../src/api/events.ts';
import { DECISIONS, type Decision, type DecisionName, type Review } from '../../src/api/resources.ts';
import type { Actor } from '../../src/define/context.ts';
import { limits } from '../../src/limits.ts';
import { isRecord } from '../../src/values/json.ts';

export interface ScriptedReview extends Omit<Decision, 'standIn'> {
  /** Only for a review of this action or kind, or with this rule among its reasons. */
  on?: string;
}

/** A run's input, and what the people around it do. `{{run}}` in any text stands for a token that no other run has. */
export interface Scenario {
  name?: string;
  input: unknown;
  /** For the world's `setup`: the state that this run needs. */
  given?: unknown;
  actor?: Actor;
  subject?: string;
  readOnly?: boolean;
  /** Each is used once, on the first review that it fits, as by another person. A review that none fits stays open. */
  reviews?: readonly (DecisionName | ScriptedReview)[];
  /** What the user says, each time that the run waits for them. */
  replies?: readonly string[];
  /** Each is used once, on the first wait for its name. A wait that none fits stays open. */
  events?: readonly ScriptedEvent[];
  /** Asks for the run to be undone once it has completed. */
  undo?: boolean;
}

const decision = z.enum(DECISIONS);
const name = z.string().min(1).max(limits.idChars);

export const scenarioSchema = z.strictObject({
  name: name.optional(),
  input: z.unknown().nonoptional('This is required.'),
  given: z.unknown().optional(),
  actor: z
    .strictObject({
      id: name,
      roles: z.array(name).default([]),
      tenant: name.optional(),
      attributes: z.record(z.string(), z.unknown()).optional(),
    })
    .optional(),
  subject: name.optional(),
  readOnly: z.boolean().optional(),
  reviews: z
    .array(
      z.union(
        [
          decision,
          z.strictObject({
            decision,
            on: name.optional(),
            input: z.unknown().optional(),
            output: z.unknown().optional(),
            reason: z.string().optional(),
          }),
        ],
        `Write one of ${DECISIONS.join(', ')}, or { decision, on, input, output, reason }.`,
      ),
    )
    .optional(),
  replies: z.array(z.string().min(1)).optional(),
  events: z.array(scriptedEventSchema).optional(),
  undo: z.boolean().optional(),
});

/** Which reviewer the script plays, where its own token would count as the run's starter, or as one who has approved. */
export function standInFor({ decisions, excluded }: Review, { decision }: Decision): number | undefined {
  const takesAnother = decisions.length + excluded.length > 0 && !['reject', 'send_back'].includes(decision);
  return takesAnother ? decisions.length + 1 : undefined;
}

/** What stands for each `{{name}}` in one run. */
export type Values = Record<string, string | number>;

function mapLeaves(value: unknown, change: (leaf: string | number) => unknown): unknown {
  if (typeof value === 'string' || typeof value === 'number') return change(value);
  if (Array.isArray(value)) return value.map((item) => mapLeaves(item, change));
  return isRecord(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, mapLeaves(item, change)]))
    : value;
}

/** A text that is one placeholder takes its value's type. An unknown one is left as it is. */
export function fillIn<T>(template: T, values: Values): T {
  const known = new Map(Object.entries(values).map(([key, value]) => [`{{${key}}}`, value]));
  return mapLeaves(template, (leaf) =>
    typeof leaf === 'number'
      ? leaf
      : (known.get(leaf) ?? leaf.replace(/\{\{\w+\}\}/g, (found) => String(known.get(found) ?? found))),
  ) as T;
}

/** The reverse, so that what two runs did can be compared. */
export function generalize<T>(record: T, values: Values): T {
  const longestFirst = Object.entries(values).sort(([, a], [, b]) => String(b).length - String(a).length);
  return mapLeaves(record, (leaf) => {
    const whole = longestFirst.find(([, value]) => value === leaf);
    if (whole || typeof leaf === 'number') return whole ? `{{${whole[0]}}}` : leaf;
    return longestFirst.reduce(
      (text, [key, value]) => (typeof value === 'string' && value ? text.replaceAll(value, `{{${key}}}`) : text),
      leaf,
    );
  }) as T;
}
