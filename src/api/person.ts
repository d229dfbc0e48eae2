// A review can be for one person. The console reads this too, so it imports nothing.

const PERSON = 'person:';
const ASSIGNEE = 'assignee:';

/** What a review has in the place of a role, if it asks the run's own user to confirm. */
export function personRole(id: string): string {
  return PERSON + id;
}

export function personIn(role: string): string | undefined {
  return role.startsWith(PERSON) ? role.slice(PERSON.length) : undefined;
}

/** The same, if a rule has chosen its reviewer. Letter case does not count in an email address. */
export function assigneeRole(name: string): string {
  return ASSIGNEE + (name.includes('@') ? name.replace(/[A-Z]/g, (letter) => letter.toLowerCase()) : name);
}

export function assigneeIn(role: string): string | undefined {
  return role.startsWith(ASSIGNEE) ? role.slice(ASSIGNEE.length) : undefined;
}
