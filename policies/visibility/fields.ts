// What each field of the API's resources and of the journal holds. A field that is in none of these lists is withheld
// from a reader who may not see all of its run, and test/policies/visibility/fields.test.ts fails until it is listed.

import { isRecord } from '../../src/values/json.ts';

const words = (text: string): Set<string> => new Set(text.trim().split(/\s+/));

/** Belay's own names, ids, times and counts, alone or in a list. Every reader sees them. */
const OWN = words(`
  id runId actionId reviewId writeId undoId duplicateOf shadowRunId idempotencyKeys entry keptFrom next seq
  flow variant version mode kind type status waitingFor strand visit turn call on step agent name action
  subject tenant roles startedBy by from to role excluded resolvedBy feedbackBy heldFor verifies
  at createdAt updatedAt closedAt deadline until undoUntil holdUntil waitsUntil retryAt settlesAt readAt
  durationMs undoWithinMs holdMs lingersMs attempt attempts approvals number through resumes confidence compared same
  code class decision allowedDecisions otherwise verdict policy fired causes clears when source origin monitor
  model askedFor prompt finishReason handling maxTokens without doubted rule target fault detail receipt
  tokens cost messages messagesSeen onBehalfOf replyVerdict retries redoes
  actorId undoBy
  branch spentTokens remembers history heard tools
  watched checks
  index length
  point fits
  forgets fate prospect closesReviews
`);

/** Records that hold nothing but counts. */
const COUNTS = words('usage cost tokens leftOut shownChars kinds');

/** Records, or lists of them, whose own fields decide. */
const PARTS = words(`
  items run review actions action skipped related actor error doubt problem reasons held decision decisions escalation claim
  context conversation statements notes basis plan differences data message parts proposed finished entry
  why
  confirmations writes made notMade pending inDoubt undone retried
  outage invalid
  watched outside reads
`);

/** What users, models and their systems wrote. It is filtered and masked. */
const CONTENT = words(`
  input output runInput stepInput payload result lateResult before after expected live shadow values attributes metadata
  text arguments readAs reply feedback title message fix reason quote outdated fields files stack
  latestWrite path conversation
  ~trail ~inputTrail ~item ~parsed ~instructions extras event
`);

export type FieldKind = 'own' | 'parts' | 'content' | 'unlisted';

/** A name that is listed for one shape says nothing of another. */
export function kindOf(key: string, value: unknown): FieldKind {
  const items = listOf(value);
  if (PARTS.has(key) && items.every(isRecord)) return 'parts';
  if (value == null || typeof value === 'boolean') return 'own';
  if (OWN.has(key) && items.every((item) => typeof item !== 'object')) return 'own';
  if (COUNTS.has(key) && isRecord(value) && Object.values(value).every(isCount)) return 'own';
  return CONTENT.has(key) ? 'content' : 'unlisted';
}

/** A page has thousands of fields, for which `[value].flat()` is too slow. */
function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [value];
}

function isCount(value: unknown): boolean {
  return value == null || typeof value === 'number' || typeof value === 'boolean';
}

function* fieldsOf(resource: unknown): Generator<{ key: string; value: unknown; kind: FieldKind }> {
  for (const [key, value] of listOf(resource).filter(isRecord).flatMap(Object.entries)) {
    const kind = kindOf(key, value);
    if (kind === 'parts') yield* fieldsOf(value);
    else yield { key, value, kind };
  }
}

/** Whether there is anything in it that a screen could change. */
export function holdsContent(resource: unknown): boolean {
  for (const { kind } of fieldsOf(resource)) if (kind !== 'own') return true;
  return false;
}

/** The texts under this name, at any depth but not inside users' data. */
export function ownValues(resource: unknown, name: string): string[] {
  return [...fieldsOf(resource)].flatMap(({ key, value }) => (key === name && typeof value === 'string' ? value : []));
}
