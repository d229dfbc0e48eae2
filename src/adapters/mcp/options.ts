import type { z } from 'zod';
import type { Action } from '../../define/action.ts';
import type { ActionOptions } from '../../define/action-options.ts';
import type { DefinitionChecks } from '../../define/checks.ts';
import type { Awaitable } from '../../define/context.ts';
import type { Tool, ToolOptions } from '../../define/tool.ts';
import { isRecord } from '../../values/json.ts';
import { checkOAuth, type OAuthOptions } from './oauth/options.ts';

/** An entry that is undefined is left out. */
type Strings = Record<string, string | undefined>;
export type Arguments = Record<string, unknown>;

export interface StdioOptions {
  /** The program of a server that speaks over stdio. It runs with no shell. */
  command: string;
  /** The program's arguments. */
  args?: readonly string[];
  /**
   * The program's environment. Of Belay's own variables, it gets only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and
   * `USER`.
   */
  env?: Strings;
  /** The program's working directory. */
  cwd?: string;
}

export interface HttpOptions {
  /** The address of a server that speaks streamable HTTP. */
  url: string | URL;
  /** Headers to send to `url`. A function is called for every request, which suits tokens that expire. */
  headers?: Strings | (() => Awaitable<Strings>);
  /** Gets and renews access tokens for `url`. */
  oauth?: OAuthOptions;
}

export type McpServerOptions = (StdioOptions | HttpOptions) & {
  /** The server's name in messages and commands. */
  name: string;
  /**
   * A file that keeps the server's definitions, so that the config loads without the server. Belay writes it if it is
   * missing. A path is relative to the working directory.
   */
  lockFile?: string | URL;
};

export interface Refusals {
  /**
   * Says whether an error from the server is a final refusal, with nothing written. A read is then not retried. By
   * default no error is.
   */
  refusedIf?: (text: string) => boolean;
}

export interface Keyed {
  /** The argument that takes the idempotency key. The model neither sees nor sets it. */
  keyArgument?: string;
}

export interface Overrides<Name, Input> extends Refusals {
  /**
   * The name for the model and the policy. Default: the server's, with `_` for each character that providers refuse.
   */
  name?: Name;
  /** What the model is told. Default: the server's description. */
  description?: string;
  /**
   * A schema that the model sees instead of the server's, and that gives `input` its type. Arguments must pass both.
   */
  inputSchema?: z.ZodType<Input>;
}

type Taken = 'name' | 'description' | 'inputSchema' | 'execute' | 'transactional';

export type McpToolOptions<Input> = Overrides<string, Input> & Omit<ToolOptions<z.ZodType<Input>>, Taken>;

/**
 * The options of a server's `action(name, options)`. Its `tool(name, options)` takes those of `tool` in the same way,
 * and has no `keyArgument`.
 */
export type McpActionOptions<Name extends string, Input, Before> = Overrides<Name, Input> &
  Keyed &
  Omit<ActionOptions<Name, z.ZodType<Input>, Before, unknown, false>, Taken>;

export interface McpServer {
  /** One of the server's tools as a read. It must be safe to repeat, whatever the server's hints say. */
  tool<Input extends Arguments = Arguments>(tool: string, options?: McpToolOptions<Input>): Tool;
  /** One of the server's tools as a write. */
  action<Name extends string = string, Input extends Arguments = Arguments, Before = undefined>(
    tool: string,
    options: McpActionOptions<Name, Input, Before>,
  ): Action<NoInfer<Name>, NoInfer<Input>>;
  /**
   * All of the server's tools but those in `except`, under their own names. Those in `reads` are reads. Every other is a
   * write that cannot be undone, whatever the server's hints say.
   */
  all(options?: { reads?: readonly string[]; except?: readonly string[] }): { tools: Tool[]; actions: Action[] };
  /** Calls a tool from a snapshot, a guard or a look-up. It passes no gate. */
  read<Result = unknown>(tool: string, input: Arguments, options: Refusals & { signal: AbortSignal }): Promise<Result>;
  /** Calls a tool from an undo, or from the `execute` of an action of your own. It passes no gate itself. */
  write(
    tool: string,
    input: Arguments,
    options: Refusals & Keyed & { signal: AbortSignal; idempotencyKey: string },
  ): Promise<unknown>;
  /** Waits for calls in flight, and ends the connection. A later call opens another. A process can exit without it. */
  close(): Promise<void>;
}

export function checkServerOptions(checks: DefinitionChecks, options: McpServerOptions): void {
  if ('url' in options === 'command' in options) checks.fail('give it either a command or a url.');
  const own = 'url' in options ? ['url', 'headers', 'oauth'] : ['command', 'args', 'env', 'cwd'];
  checks.options(options, ['name', 'lockFile', ...own]);
  const { lockFile } = options;
  if (lockFile !== undefined && !isText(lockFile) && !(lockFile instanceof URL))
    checks.fail('lockFile must be a path.');
  if ('url' in options) {
    // The URL may hold a key, so no message repeats it.
    const url = URL.parse(String(options.url));
    if (!url || !/^https?:$/.test(url.protocol)) checks.fail('url must begin with http:// or https://.');
    if (url.username || url.password) checks.fail('url holds a user or a password. Put credentials in headers.');
    if (typeof options.headers !== 'function') checkStrings(checks, 'headers', options.headers);
    if (options.oauth !== undefined) checkOAuth(checks, { ...options, oauth: options.oauth });
    return;
  }
  const { command, args = [], env } = options;
  if (!isText(command)) checks.fail('command must name a program.');
  if (!Array.isArray(args) || args.some((arg) => typeof arg !== 'string')) checks.fail('args must be a list of text.');
  checkStrings(checks, 'env', env);
}

function isText(value: unknown): boolean {
  return typeof value === 'string' && value !== '';
}

function checkStrings(checks: DefinitionChecks, option: string, strings: unknown = {}): void {
  if (!isRecord(strings)) checks.fail(`${option} must be an object.`);
  const wrong = Object.keys(strings).find((key) => !['string', 'undefined'].includes(typeof strings[key]));
  if (wrong) checks.fail(`${option}.${wrong} must be text.`);
}

export function defined(strings: Strings = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(strings).filter((pair): pair is [string, string] => pair[1] !== undefined));
}
