// A live update changes rows where they stand and adds rows at the end. Rows move only when the reviewer does something.
import type { Page, Review } from '../../../src/api/resources.ts';

/** A tab that is left open all day stops growing here. */
const MOST_ROWS = 200;

export interface Rows {
  shown: Review[];
  /** The page as the server has it now. */
  fresh: Page<Review>;
  /** The ids that were there when the page was first read. Any other has arrived since. */
  first: string[];
}

export function tidy(fresh: Page<Review>, first = fresh.items.map(({ id }) => id)): Rows {
  return { shown: fresh.items, fresh, first };
}

/** `departed`: how the reviews that are no longer on the page stand now. */
export function updated({ shown, first }: Rows, fresh: Page<Review>, departed: Review[]): Rows {
  const latest = new Map([...departed, ...fresh.items].map((review) => [review.id, review]));
  const isShown = ({ id }: Review): boolean => shown.some((review) => review.id === id);
  const atTheEnd = fresh.items.slice(fresh.items.findLastIndex(isShown) + 1);
  const inPlace = shown.map((review) => latest.get(review.id) ?? review);
  return { shown: [...inPlace, ...atTheEnd].slice(0, MOST_ROWS), fresh, first };
}

/** What is still to come after this review, in the server's order: the rows below it, and arrivals that were never opened. */
export function ahead({ shown, fresh, first }: Rows, currentId: string, opened: Set<string>): Review[] {
  const below = shown.slice(shown.findIndex(({ id }) => id === currentId) + 1);
  const isNew = (id: string): boolean => !first.includes(id) && !opened.has(id);
  return fresh.items.filter(({ id }) => id !== currentId && (isNew(id) || below.some((review) => review.id === id)));
}

export function missingFrom(others: Review[], reviews: Review[]): Review[] {
  const ids = new Set(others.map(({ id }) => id));
  return reviews.filter(({ id }) => !ids.has(id));
}
