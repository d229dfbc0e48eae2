// What became of a review that is no longer open.
import type { Review } from '../../../src/api/resources.ts';
import { plainTitle } from '../text/values.ts';

export function editOf({ status, decisions }: Review): Review['decisions'][number] | undefined {
  const last = decisions.at(-1);
  return status === 'decided' && last?.decision === 'edit' ? last : undefined;
}

/** A review that was edited goes by what the reviewer made of it. */
export function titleAsDecided(review: Review): string {
  const edit = editOf(review);
  return edit ? titleOfEdit(review, edit) : plainTitle(review);
}

/** Only a write has a title of its own. */
export function titleOfEdit({ action, step }: Review, { title, input }: { title?: string; input?: unknown }): string {
  const fields = typeof input === 'object' && input !== null ? input : [String(input)];
  return plainTitle({ title: title ?? `${action ?? step?.split('.').at(-1)} ${JSON.stringify(fields)}`, input });
}

export function wasEditRefused({ status, decisions }: Review): boolean {
  return status === 'superseded' && decisions.at(-1)?.decision === 'edit';
}

export function causeOf(review: Review): string {
  const { status, otherwise, decisions } = review;
  if (status === 'decided') return `Already decided by ${decisions.at(-1)?.by}.`;
  if (status === 'expired')
    return `Nobody decided in time, so it ${otherwise === 'approve' ? 'went ahead' : 'was rejected'}.`;
  if (wasEditRefused(review)) return `The edit by ${decisions.at(-1)?.by} was not sent.`;
  return status === 'cancelled' ? 'Its run or plan has stopped.' : 'What this review showed is no longer so.';
}
