// A total is known by what it counts, and not by its name, so that an edit of the policy does not start it from zero.

import { fingerprint } from '../src/values/json.ts';
import type { Total } from './policy.ts';

/** One form that a total has had. The window is no part of it, since a share does not depend on that. */
export interface Measure {
  name: string;
  /** The fingerprint of `actions`, `sum` and `per`. */
  measure: string;
  actions: string[];
  sum: string;
  per: string;
}

export function measureOf({ name, on, sum, per }: Total): Measure {
  const counts = { actions: [...new Set(on)].sort(), sum: sum.source, per: per.source };
  return { name, measure: fingerprint(counts).slice(0, 16), ...counts };
}

/** What the config has now. */
interface Present {
  totals: readonly string[];
  actions: readonly string[];
}

/** The total itself, and every known form that it can be traced to, one edit at a time. */
export function formsOf(total: Measure, known: readonly Measure[], present: Present): Measure[] {
  const forms = [total];
  for (const form of forms) {
    forms.push(...known.filter((other) => !forms.includes(other) && isOneEditFrom(form, other, present)));
  }
  return forms;
}

function isOneEditFrom(form: Measure, other: Measure, { totals, actions }: Present): boolean {
  if (form.name === other.name) return true;
  if (form.sum !== other.sum || form.per !== other.per) return false;
  if (other.actions.some((action) => form.actions.includes(action))) return true;
  // The total and its actions may have been renamed together. A plain count is too common to be recognised so.
  const isGone = !totals.includes(other.name) && !other.actions.some((action) => actions.includes(action));
  return isGone && form.sum !== '1';
}
