// Names, ids and actors, as every way of starting a run checks them.

import { z } from 'zod';
import { limits } from '../limits.ts';
import type { Permission } from './resources.ts';

export const nameSchema = z.string().min(1).max(limits.idChars);
// It has to survive as one segment of a URL, and to print on one line.
export const idSchema = nameSchema.regex(
  /^(?!\.{1,2}$)\P{Cc}+$/u,
  'It must hold no control characters, and be more than dots',
);

export const actorSchema = z.strictObject({
  id: nameSchema,
  roles: z.array(nameSchema).max(100).default([]),
  tenant: nameSchema.optional(),
  attributes: z.record(z.string(), z.unknown()).optional(),
});

/** Whoever holds a token or has signed in. */
export interface Caller {
  name: string;
  roles: string[];
  /** Permissions given to it directly, besides those that its roles bring. */
  can?: Permission[];
  /** Its roles and permissions hold in this tenant alone. Without one, they hold in all. */
  tenant?: string;
  /** The one allow-list under which it may call tools and actions. */
  agent?: string;
}

/** What a list is narrowed to. A field that is left out narrows nothing. */
export interface Reader {
  /** The runs that this caller started, and those with a review for one of these roles. */
  name?: string;
  roles?: string[];
  tenant?: string;
}
