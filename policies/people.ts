// Whether two names are two people. One person can hold several tokens and an account at the issuer, so a doubt counts as
// one person where two are asked for, and as a stranger where one is.

import type { Caller } from '../src/api/identity.ts';

/** Begins every name that comes from an OIDC issuer and no token's, so that neither can pass for the other. */
export const SSO_PREFIX = 'sso:';

/** A name, with what the tokens of that name say of who is behind it. */
export interface Party {
  name: string;
  /** Whose its tokens are said to be. */
  holders: string[];
  /** A token's name is free text. With no holder, it says nothing of the accounts that the same person has. */
  isToken: boolean;
}

/** `unknown`: a token and an account, with nothing to tell whether one person has both. */
export type Likeness = 'same' | 'different' | 'unknown';

const ADDRESS = /^([^@\s+]+)(?:\+[^@\s]*)?@([^@\s]+)$/;

/** Whether the caller is surely this person. Letter case does not count in an email address. */
export function isPerson({ name }: Pick<Caller, 'name'>, person: string): boolean {
  const lower = (text: string): string => text.replace(/[A-Z]/g, (letter) => letter.toLowerCase());
  return name === person || (ADDRESS.test(name) && lower(name) === lower(person));
}

export function likeness(one: Party, other: Party): Likeness {
  const [names, otherNames] = [namesOf(one), namesOf(other)];
  if (names.some((name) => otherNames.some((otherName) => areAlike(name, otherName)))) return 'same';
  const [token, account] = one.isToken ? [one, other] : [other, one];
  if (!token.isToken || token.holders.length > 0 || !account.name.startsWith(SSO_PREFIX)) return 'different';
  // Two mailboxes of one domain are named in one scheme, so they can be compared.
  const [domain, otherDomain] = [token, account].map(({ name }) => spelling(name).domain);
  return domain !== undefined && domain === otherDomain ? 'different' : 'unknown';
}

interface Spelling {
  user: string;
  domain?: string;
}

function namesOf({ name, holders }: Party): Spelling[] {
  return [name, ...holders].map(spelling);
}

/** Without what one person's names differ in: the prefix, letter case, invisible characters and an address's "+tag". */
function spelling(name: string): Spelling {
  const folded = name
    .normalize('NFKC')
    .replace(/\p{Default_Ignorable_Code_Point}/gu, '')
    .trim()
    .toLowerCase();
  const bare = folded.startsWith(SSO_PREFIX) ? folded.slice(SSO_PREFIX.length) : folded;
  const [, user = bare, domain] = ADDRESS.exec(bare) ?? [];
  return { user, domain };
}

/** "clerk" is like "clerk@example.com", which is not like "clerk@example.org". */
function areAlike(one: Spelling, other: Spelling): boolean {
  return one.user === other.user && (!one.domain || !other.domain || one.domain === other.domain);
}
