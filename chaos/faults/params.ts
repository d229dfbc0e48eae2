// Parameters and targets that several faults share.
import { z } from 'zod';
import { HOUR_MS } from '../../src/time/duration.ts';

/** Every target at which JSON passes. */
export const DATA_TARGETS = [
  ...(['llm_output', 'tool_execution', 'memory_retrieval', 'agent_message'] as const),
  ...(['snapshot', 'look_up', 'step', 'sub_agent', 'event'] as const),
] as const;

/** Where users' code asks a system and returns what it said. */
export const READING_TARGETS = ['tool_execution', 'snapshot', 'look_up', 'step'] as const;

/** Where users' code runs, and can throw or hang. */
export const CODE_TARGETS = [...READING_TARGETS, 'memory_retrieval', 'guard', 'route'] as const;

export const latency = z.number().min(0).max(HOUR_MS);

/** Which side of a model's reply. Default: its arguments if it makes a call, and else its text. */
export const onSide = z.strictObject({ on: z.enum(['text', 'arguments']).optional() });

/** A field's name, at any depth, or the end of its dotted path. Default: one is drawn. */
export const inField = z.strictObject({ field: z.string().min(1).optional() });
