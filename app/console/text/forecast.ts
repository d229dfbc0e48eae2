// What will follow, in words.
import type { Deed, Fate, Forecast } from '../../../src/api/forecast.ts';
import { type Status, statusFrom } from './statuses.ts';

const FATES: Record<Fate, Status> = {
  withdrawn: ['Will not be sent', 'plain'],
  undone: ['Will be undone', 'accent'],
  undone_if_confirmed: ['Undone, once a person confirms', 'accent'],
  stands: ['Stays in effect', 'warn'],
  reviewed_again: ['Goes back for review', 'accent'],
  asked_again: ['Will be asked for again', 'accent'],
  stands_if_landed: ['Stays, if it went through', 'warn'],
  undone_if_landed: ['Undone, if it went through', 'accent'],
};

export const fateStatus = (fate: string): Status => statusFrom(FATES, fate);

/** What the person may not expect, since they have not asked for it. */
export function warningOf({ prospect }: Forecast): string | undefined {
  if (prospect === 'fails')
    return 'This is a step of a plan that is still open. Undoing it stops the plan, and the run fails and cannot be retried.';
  return prospect === 'ends_retries' ? 'After this, the run cannot be retried.' : undefined;
}

export function sentencesOf(deed: Deed, { prospect, writes, closesReviews }: Forecast): string[] {
  const has = (fate: Fate): boolean => writes.some((write) => write.fate === fate);
  const reviews = closesReviews === 1 ? 'One open review closes' : `${closesReviews} open reviews close`;
  return [
    prospect === 'is_cancelled' && 'The run ends, and cannot be started again.',
    prospect === 'is_cancelled' && writes.length === 0 && 'Nothing has been written that is still in effect.',
    deed === 'retry' && 'The run goes on from the step that failed. Nothing that is in effect is sent again.',
    has('asked_again') && 'What is asked for again meets the rules again, and needs any approval anew.',
    deed === 'undo' && prospect === 'goes_on' && 'The run goes on.',
    deed === 'undo' &&
      prospect === 'goes_on' &&
      writes.some(({ fate }) => fate.startsWith('undone')) &&
      'Its agents may still take this for done.',
    closesReviews > 0 && `${reviews} undecided.`,
    has('undone_if_confirmed') && 'Where Belay cannot rule out a later change, a person has to confirm the undo.',
    (has('undone') || has('undone_if_landed')) &&
      'If an undo fails, or may overwrite a later change, a person is asked.',
  ].filter((sentence) => sentence !== false);
}

export function refusalOf({ code, message }: { code: string; message: string }): string {
  if (code === 'undo_window_closed') return 'The time in which this could be undone has run out.';
  return code === 'unavailable' ? `${message} It is safe to ask again.` : message;
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
