// The official MCP clients, behind one way to make a call.
import { execFile, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { onTestFinished } from 'vitest';
import { installOnce } from '../../../app/local/install.ts';
import { packageFile } from '../../../src/files/package.ts';

const PYTHON_MCP = '2.4.1';

/** A client's settings for `belay mcp`. */
export function command(args: string[], env: Record<string, string> = {}) {
  return { command: process.execPath, args: [packageFile('dist/app/cli/main.js'), 'mcp', ...args], env };
}

export async function typescript(settings) {
  const client = new Client({ name: 'test', version: '1' });
  /** Such as a line on the server's output that is no message. */
  const errors: Error[] = [];
  client.onerror = (error) => errors.push(error);
  const transport = settings.url
    ? new StreamableHTTPClientTransport(new URL(settings.url), { requestInit: settings, fetch: settings.fetch })
    : new StdioClientTransport({ ...settings, stderr: 'ignore' });
  await client.connect(transport);
  onTestFinished(() => client.close());
  const call = (name: string, input: object, options?) =>
    client.callTool({ name, arguments: { ...input } }, undefined, options);
  return { client, call, errors };
}

const probe = spawnSync('python3', ['-c', 'import ensurepip, sys; assert sys.version_info >= (3, 11)']);
export const lacksPython = probe.status !== 0 && !process.env.BELAY_REQUIRE_PYTHON;
export const NO_PYTHON = 'The MCP client in Python needs python3, 3.11 or later, with its module venv.';

async function install(prefix: string) {
  const run = promisify(execFile);
  await run('python3', ['-m', 'venv', prefix]);
  await run(join(prefix, 'bin/python'), ['-m', 'pip', 'install', '--quiet', `mcp==${PYTHON_MCP}`]);
}

export async function python(settings) {
  const name = `python-mcp-${PYTHON_MCP.replaceAll('.', '-')}`;
  const context = { env: process.env, progress: console.error, signal: new AbortController().signal };
  const venv = await installOnce({ name, label: 'the MCP client in Python', install }, context);
  const args = [packageFile('test/clients/mcp/client.py'), JSON.stringify(settings)];
  const child = spawn(join(venv, 'bin/python'), args);
  const ended = once(child, 'exit');
  onTestFinished(async () => {
    child.stdin.end();
    await ended;
  });
  let stderr = '';
  child.stderr.on('data', (chunk) => (stderr += chunk));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  async function call(tool: string, input: object) {
    child.stdin.write(`${JSON.stringify({ name: tool, arguments: input })}\n`);
    const { value, done } = await lines.next();
    if (done) throw new Error(`The client has ended: ${stderr}`);
    return JSON.parse(value);
  }
  return { call };
}

export const textOf = ({ content }) => content.flatMap((part) => part.text ?? []).join('\n');
export const statusOf = ({ _meta }) => _meta?.['belay/status'];
