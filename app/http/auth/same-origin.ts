// Which requests come from Belay's own pages.
import type { Context } from 'hono';
import { BelayError } from '../../../src/errors/errors.ts';

/** How browsers reach this server. */
export interface Hosting {
  publicUrl?: string;
  /** Whether the server listens on this machine only. */
  onLoopback: boolean;
}

export function isLoopback(host: string): boolean {
  return /^(localhost|127(\.\d{1,3}){3}|::1|\[::1\])$/i.test(host);
}

/** As the browser sees it. Behind a proxy, the request's own scheme and host are those of the last hop. */
export function ownOrigin(hosting: Hosting, { req }: Context): URL {
  return new URL(hosting.publicUrl ?? new URL(req.url).origin);
}

/** Anyone can point a name of theirs at 127.0.0.1, and their page would then count as one of ours. */
export function requireOwnHost({ onLoopback, publicUrl }: Hosting, { req }: Context): void {
  const { hostname } = new URL(req.url);
  if (!onLoopback || isLoopback(hostname) || (publicUrl && hostname === new URL(publicUrl).hostname)) return;
  throw new BelayError('forbidden', `Belay does not serve browsers under the name "${hostname}".`, {
    fix: 'Use the address that Belay printed, or set BELAY_PUBLIC_URL to this one.',
  });
}

/** SameSite is not enough: another port of this host, and a sibling subdomain, are the same site. */
export function requireOwnPage(hosting: Hosting, c: Context): void {
  if (isRead(c)) return;
  const from = c.req.header('sec-fetch-site');
  if (from ? from === 'same-origin' : c.req.header('origin') === ownOrigin(hosting, c).origin) return;
  throw new BelayError('forbidden', "The request did not come from one of Belay's own pages.", {
    fix: 'From a program, send a bearer token. Behind a proxy, set BELAY_PUBLIC_URL.',
  });
}

export function isRead({ req }: Context): boolean {
  return req.method === 'GET' || req.method === 'HEAD';
}

export function isApi({ req }: Context): boolean {
  return req.path === '/mcp' || req.path === '/v1' || req.path.startsWith('/v1/');
}
