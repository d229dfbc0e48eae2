// A browser's tabs share one cookie, so a tab that was opened for one person would go on as whoever signed in next. The
// console therefore says whom its page is shown to, and the server answers nobody else.

export const SHOWN_TO_HEADER = 'belay-shown-to';

export function shownTo({ name, tenant = '' }: { name: string; tenant?: string }): string {
  return new URLSearchParams({ name, tenant }).toString();
}
