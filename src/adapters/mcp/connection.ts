import { BelayError, describeError } from '../../errors/errors.ts';
import { limits } from '../../limits.ts';
import { withTimeLimit } from '../../time/time-limit.ts';
import { Tokens } from './oauth/tokens.ts';
import type { McpServerOptions } from './options.ts';
import { Session } from './session.ts';

/** The session that all calls of this process share. It opens at the first call, and again after it is lost. */
export class Connection {
  readonly label: string;
  readonly #options: McpServerOptions;
  readonly #tokens?: Tokens;
  #session?: Session;
  #checking?: Promise<Session>;

  constructor(options: McpServerOptions) {
    this.label = `MCP server "${options.name}"`;
    this.#options = options;
    if ('url' in options && options.oauth) this.#tokens = new Tokens({ ...options, oauth: options.oauth });
  }

  /** With `fresh`, the server has just listed its tools. So a lost session is found before a write is sent into it. */
  async session({ fresh }: { fresh: boolean }): Promise<Session> {
    if (this.#tokens) await this.#tokens.ready();
    const session = this.#session;
    if (!fresh && session?.isOpen && Date.now() < session.trustedUntil) return session;
    this.#checking ??= this.#check().finally(() => {
      this.#checking = undefined;
    });
    return this.#checking;
  }

  async close(): Promise<void> {
    await this.#checking?.catch(() => {});
    await this.#session?.close();
  }

  async #check(): Promise<Session> {
    const old = this.#session;
    if (old?.isOpen) {
      try {
        await withTimeLimit({ label: this.label, ms: limits.mcpListMs }, (signal) => old.list(signal));
        return old;
      } catch {
        void old.close();
      }
    }
    const session = new Session(this.#options, this.#tokens);
    try {
      await session.open();
    } catch (error) {
      const fix = `Check its ${'url' in this.#options ? 'url and credentials, and that it is up' : 'command, args and env'}.`;
      throw new BelayError('call_failed', `The ${this.label} cannot be reached. ${describeError(error)}`, { fix });
    }
    this.#session = session;
    return session;
  }
}
