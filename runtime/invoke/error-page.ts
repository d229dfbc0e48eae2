// `fetch` does not throw on a 502, so code that returns the body as text hands a proxy's error page on as data.

/** Its whole title or heading is the status, so an article about such errors is none. A 404 may well be the answer. */
const ERROR_PAGE =
  /^\s*<(?:!doctype html|html)[\s\S]*?<(?:title|h1)>\s*(?:\S+ \| )?((?:429|5\d\d):? (?:too many requests|internal server error|bad gateway|service (?:temporarily )?unavailable|gateway time-?out))\s*</i;

const SEARCHED_CHARS = 2000;

/** Throws a plain error, so that the call is made again. */
export function refuseErrorPage(returned: unknown): void {
  const status = typeof returned === 'string' && ERROR_PAGE.exec(returned.slice(0, SEARCHED_CHARS))?.[1];
  if (status) throw new Error(`It returned a server's error page: ${status}.`);
}
