// What the API takes and returns for the events that runs wait for.
import { z } from 'zod';
import { isRecord } from '../values/json.ts';
import { idSchema, nameSchema } from './identity.ts';

export interface SendEvent {
  /** The `event` of a `to.wait`. */
  name: string;
  /** Default `{}`. */
  payload?: unknown;
  /** Makes the request safe to repeat. */
  id?: string;
  /** It reaches only the runs of this tenant. Without one, it reaches only runs that have none. */
  tenant?: string;
  /** Erasing this subject also erases the event, if no run has taken it. */
  subject?: string;
}

export interface SentEvent {
  id: string;
  /** How many runs have been given it so far. */
  runs: number;
}

/** How one wait of a drill's run ends: with this event, or with its time-out. */
export type ScriptedEvent = { name: string; payload?: unknown } | { name: string; timedOut: true };

const payload = z
  .unknown()
  .refine(
    (given) => !(isRecord(given) && 'timedOut' in given),
    'It cannot have the field "timedOut", by which a step knows that no event came',
  )
  .optional();

/** @internal */
export const eventSchema = z.strictObject({
  name: idSchema,
  payload,
  id: idSchema.optional(),
  tenant: nameSchema.optional(),
  subject: idSchema.optional(),
});

/** @internal */
export const scriptedEventSchema = z.union(
  [z.strictObject({ name: idSchema, payload }), z.strictObject({ name: idSchema, timedOut: z.literal(true) })],
  'Write { name, payload }, or { name, timedOut: true }.',
);
