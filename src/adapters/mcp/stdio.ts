// The SDK's own transport keeps this process alive, and lets a terminal's Ctrl-C end the server amid a write.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import type { Socket } from 'node:net';
import { getDefaultEnvironment } from '@modelcontextprotocol/sdk/client/stdio.js';
import { deserializeMessage, serializeMessage } from '@modelcontextprotocol/sdk/shared/stdio.js';
import type { Transport } from '@modelcontextprotocol/sdk/shared/transport.js';
import type { JSONRPCMessage } from '@modelcontextprotocol/sdk/types.js';
import { limits } from '../../limits.ts';
import { defined, type StdioOptions } from './options.ts';
import { withExactResult } from './result.ts';

const HAS_GROUPS = process.platform !== 'win32';
const STDERR_CHARS = 1000;

const running = new Set<StdioTransport>();
// Not every server ends with its input.
process.on('exit', () => {
  for (const transport of running) transport.signal('SIGTERM');
});

export class StdioTransport implements Transport {
  onclose?: () => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why the process is gone. */
  ending?: string;
  /** The last that it wrote there. */
  stderr = '';
  readonly #options: StdioOptions;
  /** The unfinished line. The SDK's buffer copies all of it for every chunk, which takes seconds for a large reply. */
  #line = { text: '', bytes: 0 };
  #child?: ChildProcessWithoutNullStreams;
  #closed?: Promise<void>;

  constructor(options: StdioOptions) {
    this.#options = options;
  }

  async start(): Promise<void> {
    const { command, args = [], env, cwd } = this.#options;
    // Node would blame the command.
    if (cwd !== undefined && !existsSync(cwd)) throw new Error(`There is no folder ${cwd}`);
    const child = spawn(command, args, {
      cwd,
      env: { ...getDefaultEnvironment(), ...defined(env) },
      detached: HAS_GROUPS,
    });
    await once(child, 'spawn').catch((error: NodeJS.ErrnoException) => {
      throw error.code === 'ENOENT' ? new Error(`There is no program "${command}"`) : error;
    });
    this.#child = child;
    running.add(this);
    child.stdout.setEncoding('utf8').on('data', (text: string) => this.#read(text));
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_CHARS);
    });
    // A broken pipe is reported by `send`, and by the exit.
    for (const part of [child, child.stdin, child.stdout, child.stderr] as Socket[]) part.on('error', () => {}).unref();
    child.on('exit', (code, signal) => {
      this.ending ??= signal ? `Its process was ended by ${signal}` : `Its process exited with code ${code}`;
      // What it started may hold the pipes open.
      this.signal('SIGTERM');
    });
    this.#closed = new Promise((resolve) => {
      child.on('close', () => {
        running.delete(this);
        this.onclose?.();
        resolve();
      });
    });
  }

  send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve, reject) => {
      if (!this.#child) throw new Error('Its process has not started');
      // After a failed write the exit follows, and tells more.
      this.#child.stdin.write(serializeMessage(message), (error) =>
        error ? void this.close().then(() => reject(error)) : resolve(),
      );
    });
  }

  async close(): Promise<void> {
    const child = this.#child;
    child?.stdin.end();
    const timers = [
      setTimeout(() => this.signal('SIGTERM'), limits.mcpExitMs),
      setTimeout(() => {
        this.signal('SIGKILL');
        for (const pipe of [child?.stdout, child?.stderr]) pipe?.destroy();
        child?.ref();
      }, 2 * limits.mcpExitMs),
    ];
    await this.#closed;
    for (const timer of timers) clearTimeout(timer);
  }

  /** Reaches the whole group, since launchers such as npx do not pass signals on. */
  signal(signal: NodeJS.Signals): void {
    const pid = this.#child?.pid;
    try {
      if (pid && running.has(this)) process.kill(HAS_GROUPS ? -pid : pid, signal);
    } catch {
      // It is gone already.
    }
  }

  #read(chunk: string): void {
    for (const piece of chunk.split(/(?<=\n)/)) {
      const line = this.#line;
      line.bytes += Buffer.byteLength(piece);
      if (line.bytes > limits.mcpMessageBytes) {
        this.ending ??= `It sent a message over the limit of ${limits.mcpMessageBytes} bytes`;
        this.#child?.stdout.destroy();
        return void this.close();
      }
      line.text += piece;
      if (!piece.endsWith('\n')) return;
      this.#line = { text: '', bytes: 0 };
      try {
        this.onmessage?.(deserializeMessage(withExactResult(line.text)));
      } catch {
        // Servers print banners and logs between their messages.
      }
    }
  }
}
