// A review can be for one person. The console reads this too, so it imports nothing.

const PERSON = 'person:';

/** What a review has in the place of a role, if it is for this one person. */
export function personRole(id: string): string {
  return PERSON + id;
}

export function personIn(role: string): string | undefined {
  return role.startsWith(PERSON) ? role.slice(PERSON.length) : undefined;
}
