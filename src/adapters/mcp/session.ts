import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import type { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import {
  type CallToolRequest,
  CallToolResultSchema,
  ErrorCode,
  ListToolsResultSchema,
  McpError,
  ToolListChangedNotificationSchema,
} from '@modelcontextprotocol/sdk/types.js';
import { describeError, isRefused } from '../../errors/errors.ts';
import { packageInfo } from '../../files/package.ts';
import { limits } from '../../limits.ts';
import { HOUR_MS } from '../../time/duration.ts';
import { withTimeLimit } from '../../time/time-limit.ts';
import { toJson } from '../../values/json.ts';
import { httpTransport } from './http.ts';
import { type Listed, listedSchema } from './lock-file.ts';
import type { Tokens } from './oauth/tokens.ts';
import { defined, type McpServerOptions } from './options.ts';
import { errorText, type Reply } from './result.ts';
import { withoutSecrets } from './secrets.ts';
import { StdioTransport } from './stdio.ts';

const { version } = packageInfo();
/** Error codes that the SDK's client raises itself. They do not mean that the server refused. */
const NO_ANSWER: number[] = [ErrorCode.ConnectionClosed, ErrorCode.RequestTimeout];
/** A call in flight may carry a token that has been replaced since. */
const OLD_SECRETS_KEPT = 20;

/** One process, or one HTTP session. It declares no capabilities, so a server cannot ask for a model or a person. */
export class Session {
  /** The server's tools as last listed, and until when a read may rely on that. */
  tools: Listed[] = [];
  trustedUntil = 0;
  isOpen = true;
  readonly #client = new Client({ name: 'belay', version });
  readonly #transport: StdioTransport | StreamableHTTPClientTransport;
  readonly #calls = new Set<Promise<unknown>>();
  #secrets: string[] = [];

  constructor(options: McpServerOptions, tokens?: Tokens) {
    const keep = (values: string[]): void => {
      this.#secrets = [...new Set([...values, ...this.#secrets.slice(0, OLD_SECRETS_KEPT)])];
    };
    if ('command' in options) keep(Object.values(defined(options.env)));
    this.#transport = 'url' in options ? httpTransport(options, keep, tokens) : new StdioTransport(options);
    this.#client.onclose = () => {
      this.isOpen = false;
    };
    this.#client.setNotificationHandler(ToolListChangedNotificationSchema, () => {
      this.trustedUntil = 0;
    });
  }

  async open(): Promise<void> {
    try {
      await withTimeLimit({ label: 'It', ms: limits.mcpConnectMs }, async (signal) => {
        await this.#client.connect(this.#transport, { signal });
        await this.list(signal);
      });
    } catch (error) {
      const stderr = 'stderr' in this.#transport ? this.#withoutSecrets(this.#transport.stderr.trim()) : '';
      const problem = `${this.#explain(error)}.${stderr && ` It wrote: ${stderr}`}`;
      void this.close();
      throw new Error(problem);
    }
  }

  async list(signal: AbortSignal): Promise<void> {
    const tools: Listed[] = [];
    let cursor: string | undefined;
    do {
      const request = { method: 'tools/list', params: { cursor } };
      const page = await this.#client.request(request, ListToolsResultSchema, { signal: AbortSignal.any([signal]) });
      tools.push(...page.tools.map((tool) => listedSchema.parse(toJson(tool, `The tool "${tool.name}"`))));
      if (tools.length > limits.mcpTools) throw new Error(`It lists more than ${limits.mcpTools} tools`);
      cursor = page.nextCursor;
    } while (cursor);
    this.tools = tools;
    this.trustedUntil = Date.now() + limits.mcpListKeptMs;
  }

  /** Sends once. Returns what the server answered, and throws if it did not. */
  async call(params: CallToolRequest['params'], signal: AbortSignal): Promise<Reply | { error: string }> {
    // The SDK never stops listening, and would cancel a finished request if the caller's signal fired later.
    const cancel = new AbortController();
    const passOn = (): void => cancel.abort(signal.reason);
    signal.throwIfAborted();
    signal.addEventListener('abort', passOn);
    const terms = { signal: cancel.signal, timeout: HOUR_MS };
    const call = this.#client.request({ method: 'tools/call', params }, CallToolResultSchema, terms);
    this.#calls.add(call);
    try {
      const reply = await call;
      const { content, structuredContent } = reply;
      return reply.isError ? { error: this.#withoutSecrets(errorText(reply)) } : { content, structuredContent };
    } catch (error) {
      this.trustedUntil = 0;
      signal.throwIfAborted();
      if (isRefused(error)) throw error;
      if (error instanceof McpError && !NO_ANSWER.includes(error.code)) return { error: this.#explain(error) };
      throw new Error(this.#explain(error));
    } finally {
      this.#calls.delete(call);
      signal.removeEventListener('abort', passOn);
    }
  }

  /** Calls in flight end first: cutting one off would put a write in doubt. Never throws. */
  async close(): Promise<void> {
    this.isOpen = false;
    await Promise.allSettled(this.#calls);
    const transport = this.#transport;
    if ('terminateSession' in transport) {
      await withTimeLimit({ label: 'It', ms: limits.mcpExitMs }, () => transport.terminateSession()).catch(() => {});
    }
    await transport.close();
  }

  #explain(error: unknown): string {
    const ending = 'ending' in this.#transport ? this.#transport.ending : undefined;
    const isMalformed = error instanceof Error && error.name.endsWith('ZodError');
    const text = isMalformed ? 'Its reply does not follow the protocol' : (ending ?? describeError(error));
    return this.#withoutSecrets(text.replace(/^MCP error -32000: |\.$/g, ''));
  }

  #withoutSecrets(text: string): string {
    return withoutSecrets(this.#secrets, text);
  }
}
