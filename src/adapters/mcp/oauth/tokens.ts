import { setTimeout as sleep } from 'node:timers/promises';
import { BelayError } from '../../../errors/errors.ts';
import { limits } from '../../../limits.ts';
import { withTimeLimit } from '../../../time/time-limit.ts';
import { clientCredentials, type Login, purposeOf, refresh, type Token } from './grants.ts';
import { loginStore, needsLogin } from './logins.ts';
import type { ProtectedServer } from './options.ts';

const POLL_MS = 100;

/** The access token of one server. A client's own stays in this process, and a person's is shared through Postgres. */
export class Tokens {
  readonly #server: ProtectedServer;
  #held?: Token;
  #refused?: string;
  #getting?: Promise<void>;

  constructor(server: ProtectedServer) {
    this.#server = server;
  }

  /** What `ready` has left. Sending waits for no issuer, so a write cannot go out after its caller has given up. */
  get value(): string {
    return this.#held?.value ?? '';
  }

  /** The server has answered 401 to it. */
  refuse(value: string): void {
    if (value === this.value) this.#refused = value;
  }

  /** Throws `no_access_token` if a person has to act, and `call_failed` if trying again may help. */
  async ready(): Promise<void> {
    // It goes on when the wait ends: a refresh that is cut off loses the next refresh token.
    const getting = (this.#getting ??= this.#get().finally(() => {
      this.#getting = undefined;
    }));
    try {
      const label = `The issuer of the MCP server "${this.#server.name}"`;
      await withTimeLimit({ label, ms: limits.mcpTokenWaitMs }, () => getting);
    } catch (error) {
      const { code, message, fix } = error as BelayError;
      if (code === 'no_access_token') throw new BelayError(code, message, { fix });
      // A token is renewed early, so a short outage costs nothing.
      if (!this.#lasts(this.#held, 'expiresAt')) throw new BelayError('call_failed', message, { fix });
    }
  }

  /** What to do when the server wants a scope that the token lacks. */
  toWiden(): string {
    const { name, oauth } = this.#server;
    return `Add it to oauth.scope${oauth.grant === 'authorization_code' ? `, and run "belay mcp login ${name}"` : ''}`;
  }

  async #get(): Promise<void> {
    if (this.#server.oauth.grant === 'authorization_code') await this.#fromLogin();
    else if (!this.#lasts(this.#held, 'renewAt')) this.#hold(await clientCredentials(this.#server));
  }

  /** Reads the login for every call, so that a new one, or a logout, holds at once. */
  async #fromLogin(): Promise<void> {
    const { name } = this.#server;
    const store = loginStore(name);
    for (const deadline = Date.now() + limits.mcpTokenWaitMs; Date.now() < deadline; await sleep(POLL_MS)) {
      const stored = await store.read(name);
      if (!stored) throw needsLogin(name, 'has no login');
      const login = stored.login as Login;
      if (login.madeFor !== purposeOf(this.#server)) throw needsLogin(name, 'has a login for another url or client');
      const { token, refreshToken } = login;
      this.#held = token;
      if (this.#lasts(token, refreshToken ? 'renewAt' : 'expiresAt')) return;
      if (!refreshToken) throw needsLogin(name, 'has a token that has ended, and its issuer gave no refresh token');
      const renewed = await store.renew(name, stored.version, () => refresh(this.#server, login, refreshToken));
      if (renewed) return this.#hold((renewed as Login).token);
    }
    throw new BelayError('call_failed', `Another process is still renewing the login of the MCP server "${name}".`);
  }

  /** Some issuers hand out the same token again. */
  #hold(token: Token): void {
    this.#held = token;
    this.#refused = undefined;
  }

  #lasts(token: Token | undefined, until: 'renewAt' | 'expiresAt'): boolean {
    return token !== undefined && token.value !== this.#refused && Date.now() < (token[until] ?? Infinity);
  }
}
