// What the MCP server needs before it starts. The SDK is optional, so this file does not import it.
import type { Client, Identity } from '../../src/api/client.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { loadOptional } from '../../src/files/package.ts';

export interface AgentAccess {
  url: string;
  token: string;
}

/** The Belay that the server stands in front of. */
export interface Gate {
  /** Is asked before every request, since a local Belay may have stopped or moved. `url` is where people find it. */
  connect(): Promise<{ client: Client; url: string }>;
  /** Default: the allow-list that the token is bound to. */
  agent?: string;
  /** How long a call waits for its outcome. */
  waitMs?: number;
  /** Ends those waits. */
  stopping?: AbortSignal;
}

export function withSdk<T>(load: () => Promise<T>): Promise<T> {
  return loadOptional('Serving MCP', ['@modelcontextprotocol/sdk'], load);
}

/**
 * The token stands in a client's settings, where a model with a shell can read it. One that is bound to an agent decides no
 * review, unless it may pass on the answers of other actors.
 */
export function requireAgentsToken({
  name,
  agent,
  permissions,
}: Pick<Identity, 'name' | 'agent' | 'permissions'>): void {
  if (agent !== undefined && !permissions.includes('impersonate')) return;
  const fault = agent === undefined ? 'is not bound to an agent' : 'has the permission "impersonate"';
  throw new BelayError('forbidden', `The token of "${name}" ${fault}, so a model could decide reviews with it.`, {
    fix: 'Give the MCP client a token from "belay token create --name <name> --agent <allow-list>".',
  });
}
