/** What a review's reason adds to its title. An escalation's title is its reason, or the start of a long one. */
export function beyondTitle(title: string, reason: string): string {
  if (reason === title) return '';
  const start = title.slice(0, -1);
  return title.endsWith('…') && reason.startsWith(start) ? `…${reason.slice(start.length)}` : reason;
}
