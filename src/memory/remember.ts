import { z } from 'zod';
import { type Action, action } from '../define/action.ts';
import { limits } from '../limits.ts';
import { asText } from '../values/json.ts';
import { encodingOf, packed, requireEncoding } from './embedding.ts';
import { internalsOf, sqlOf } from './internals.ts';
import type { MemorySpec } from './options.ts';
import { reachOf, scopeOf } from './reach.ts';
import { embedFor } from './recorded.ts';
import { claimEncoding, deleteEntry, insertEntry } from './statements.ts';
import { wordsOfEntry } from './words.ts';

/** What `remember` takes. */
export interface Note {
  text: string;
  /** A later note of this name in the same scope replaces this one. */
  name?: string;
  /** Any JSON. It is returned with the entry, and not searched. */
  value?: unknown;
}

const noteSchema: z.ZodType<Note, Note> = z.object({
  text: z.string().trim().min(1).max(limits.memoryTextChars).describe('What to keep. It must make sense by itself.'),
  name: z.string().trim().min(1).max(limits.memoryNameChars).optional().describe('Replaces the note of this name.'),
  value: z
    .unknown()
    .refine((value) => asText(value).length <= limits.memoryTextChars, {
      error: `Too big: expected at most ${limits.memoryTextChars} characters of JSON`,
    })
    .optional()
    .describe('Data to keep with the text.'),
});

/** @internal */
export function rememberAction<Name extends string>(spec: MemorySpec, name: Name, about: string): Action<Name, Note> {
  const { embedding, keepForMs } = spec;
  return action({
    name,
    description: `Keep a note for later runs. ${about}`.trim(),
    inputSchema: noteSchema,
    title: ({ text }) => `Remember: ${text}`,
    // At the gate, so that a plan stops before its first write and not at this one.
    guards: { hasScope: (call) => scopeOf(spec, call) !== '' },
    transactional: true,
    // The transaction stays open while the embedding model answers.
    timeout: '10s',
    attempts: 5,
    async execute(note, context) {
      const { idempotencyKey: actionId, actor, signal } = context;
      const internals = internalsOf(context);
      const reach = reachOf(spec, context, internals);
      const searched = note.name ? `${note.name}: ${note.text}` : note.text;
      const vector =
        embedding && (await embedFor(internals, { memory: spec.name, model: embedding, text: searched, signal }));
      const tx = sqlOf(context.tx);
      const encoding = encodingOf(embedding, vector);
      requireEncoding(spec.name, await claimEncoding(tx, spec.name, encoding), encoding);
      const index = { words: wordsOfEntry(searched), vector: vector && packed(vector) };
      const expiresAt = await insertEntry(tx, reach, { ...note, ...index, actionId, actor: actor.id, keepForMs });
      return { id: actionId, expiresAt: expiresAt.toISOString() };
    },
    undo: { within: keepForMs, execute: ({ result }, { tx }) => deleteEntry(sqlOf(tx), result.id) },
  });
}
