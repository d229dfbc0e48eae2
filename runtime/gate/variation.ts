// A model that is refused 6,000 tries 3,000, and one whose email is rejected rewords it.
import { leavesOf } from '../../src/values/field-path.ts';
import { fingerprint } from '../../src/values/json.ts';

/** Whether two inputs name the same things, and so differ at most in their numbers, flags and sentences. */
export function isVariation(one: unknown, other: unknown): boolean {
  return fingerprint(namesIn(one)) === fingerprint(namesIn(other));
}

function namesIn(input: unknown): string[] {
  const isName = (leaf: unknown, key: string): boolean =>
    /(?:^id|_id|Id|ID)s?$/.test(key) || (typeof leaf === 'string' && /^\S*[^\s.!?]$/.test(leaf));
  return [...leavesOf(input)].flatMap(([leaf, key]) => (isName(leaf, key) ? [`${key}=${leaf}`] : [])).sort();
}
