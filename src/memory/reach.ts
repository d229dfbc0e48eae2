// Decides which entries a run can get at. It reads only what was fixed when the run started.

import type { RunContext } from '../define/context.ts';
import { BelayError, describeError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import { withLazyField } from '../values/lazy.ts';
import { cleanText } from '../values/text.ts';
import type { MemorySpec } from './options.ts';
import type { Reach } from './statements.ts';

/** @internal */
export function reachOf(spec: MemorySpec, run: RunContext, { tenant, mode }: Pick<Reach, 'tenant' | 'mode'>): Reach {
  const { roles } = run.actor;
  const readsAllRoles = roles.some((role) => role === '*' || spec.sharedWith.includes(role));
  return { memory: spec.name, tenant, mode, scope: scopeOf(spec, run), roles, readsAllRoles };
}

/** @internal Throws for a run that has none, since all such runs would otherwise share one. */
export function scopeOf({ name, scope }: MemorySpec, context: RunContext): string {
  const { runId, actor, subject } = context;
  if (scope === 'tenant') return 'tenant';
  if (scope === 'actor') return `actor:${actor.id}`;
  if (scope === 'subject') {
    if (subject) return `subject:${subject}`;
    const fix = 'Start the run with a subject.';
    throw new BelayError('invalid_input', `Memory "${name}" is kept by subject, and this run has none.`, { fix });
  }

  let key: unknown;
  try {
    key = scope(withLazyField({ runId, actor, subject }, 'runInput', () => context.runInput));
  } catch (error) {
    throw new BelayError('invalid_definition', `The scope of memory "${name}" failed: ${describeError(error)}`);
  }
  // Cutting or cleaning it would make two scopes one.
  if (typeof key === 'string' && key !== '' && key.length <= limits.memoryScopeChars && cleanText(key) === key) {
    return `key:${key}`;
  }
  const wanted = `well-formed text of 1 to ${limits.memoryScopeChars} characters`;
  throw new BelayError('invalid_definition', `The scope of memory "${name}" must return ${wanted}.`);
}
