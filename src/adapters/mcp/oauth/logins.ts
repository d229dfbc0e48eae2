// What `belay mcp login` leaves for the workers, and how the adapter meets the process that it runs in.
// They meet under a global symbol, since a user's config may load its own copy of this package.
import { BelayError } from '../../../errors/errors.ts';
import type { McpServerOptions } from '../options.ts';

/** It keeps a login whole, and reads nothing of it. */
export interface LoginStore {
  read(server: string): Promise<{ login: object; version: string } | undefined>;
  /**
   * Stores what `refresh` returns. It is not called if the login is past that version, or while another process
   * renews it, since an issuer ends a login whose refresh token is spent twice.
   */
  renew(server: string, version: string, refresh: () => Promise<object>): Promise<object | undefined>;
}

interface Host {
  stores: Set<LoginStore>;
  /** Is awaited for each server that a config defines, before the server is reached. */
  onDefined?: (options: McpServerOptions) => Promise<void> | undefined;
}

const HOST = Symbol.for('belay.mcp.host');

export const host: Host = ((globalThis as { [HOST]?: Host })[HOST] ??= { stores: new Set() });

export function loginStore(server: string): LoginStore {
  const store = [...host.stores].at(-1);
  if (store) return store;
  throw needsLogin(server, 'takes a login, which is at hand only in a running Belay. Its lock file may be missing');
}

/** The message holds the next step too, since a refused write keeps no more than that. */
export function needsLogin(server: string, problem: string): BelayError {
  const fix = `Run "belay mcp login ${server}".`;
  return new BelayError('no_access_token', `The MCP server "${server}" ${problem}. ${fix}`, { fix });
}
