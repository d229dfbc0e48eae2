// An answer that is stored under an Idempotency-Key has to go when what it tells of is erased.
import { ownValues } from '../../policies/visibility/fields.ts';
import type { About } from '../../runtime/store/runs/requests.ts';
import type { Endpoint } from './endpoint.ts';

/** Their answers tell of no run. A drill's report does, and is found by the drill's id. */
const ABOUT_NO_RUN = new Set(['startDrill', 'renewDrill', 'endDrill', 'rollBackCanary']);

/** Undefined if no erasure would find the answer, which is then not stored. Every POST is safe to repeat without it. */
export function whatItTellsOf(
  { name, route }: Pick<Endpoint, 'name' | 'route'>,
  id: string,
  answer: unknown,
): About | undefined {
  // Its key would be all that is left of the subject, and its repeat has to say how far the erasure has come.
  if (name === 'eraseSubject') return undefined;
  const own = route.startsWith('POST /runs/') ? id : route.endsWith('/runs') && (answer as { id: string }).id;
  const runIds = [...new Set([...(own ? [own] : []), ...ownValues(answer, 'runId')])];
  const subject = route.startsWith('POST /subjects/') ? id : undefined;
  return runIds.length > 0 || subject || ABOUT_NO_RUN.has(name) ? { runIds, subject } : undefined;
}
