import { DefinitionChecks } from '../../define/checks.ts';
import { loadOptional } from '../../files/package.ts';
import { suggest } from '../../values/text.ts';
import { actionOf, toolOf } from './definitions.ts';
import { type Listed, lockedTools } from './lock-file.ts';
import { host } from './oauth/logins.ts';
import { checkServerOptions, type McpServer, type McpServerOptions } from './options.ts';
import { RemoteTool } from './remote-tool.ts';
import { valueOf } from './result.ts';

const SDK = '@modelcontextprotocol/sdk';

/**
 * Connects to an MCP server, by either `command` or `url`, and reads its definitions. It leaves no connection open.
 * Agents get only the tools that you then take with `tool`, `action` or `all`.
 */
export async function mcpServer(options: McpServerOptions): Promise<McpServer> {
  const checks: DefinitionChecks = new DefinitionChecks('MCP server', options?.name);
  checkServerOptions(checks, options);
  await host.onDefined?.(options);
  // The SDK is optional, so only `connection.ts` and what it imports may load it.
  const { Connection } = await loadOptional('Using an MCP server', [SDK], () => import('./connection.ts'));
  const connection = new Connection(options);
  async function list(): Promise<Listed[]> {
    const { tools } = await connection.session({ fresh: true });
    await connection.close();
    return tools;
  }
  const { lockFile } = options;
  const tools = await (lockFile === undefined ? list() : lockedTools(lockFile, list));

  const names = tools.map((tool) => tool.name);
  function definitionOf(name: string): Listed {
    const listed = tools.find((tool) => tool.name === name);
    if (listed) return listed;
    const hint = lockFile === undefined ? '' : ' If it is new, delete the lock file.';
    return checks.fail(`there is no tool ${JSON.stringify(name)}. ${suggest(String(name), names)}${hint}`);
  }
  const remotes = new Map<string, RemoteTool>();
  function remote(name: string): RemoteTool {
    const found = remotes.get(name) ?? new RemoteTool(connection, definitionOf(name));
    remotes.set(name, found);
    return found;
  }
  function given(call: string, context: object | undefined, field: string): void {
    if (!(context && field in context)) checks.fail(`${call}() needs ${field}. Pass it the callback's context.`);
  }

  return {
    tool: (name, toolOptions) => toolOf(remote(name), toolOptions as never),
    action: (name, actionOptions) => actionOf(remote(name), actionOptions as never) as never,
    all(chosen = {}) {
      checks.options(chosen, ['reads', 'except']);
      const { reads = [], except = [] } = chosen;
      checks.lists({ reads, except });
      for (const name of [...reads, ...except]) definitionOf(name);
      const taken = names.filter((name) => !except.includes(name));
      return {
        tools: taken.filter((name) => reads.includes(name)).map((name) => toolOf(remote(name))),
        actions: taken.filter((name) => !reads.includes(name)).map((name) => actionOf(remote(name), { undo: 'never' })),
      };
    },
    async read(name, input, context) {
      given('read', context, 'signal');
      return valueOf(await remote(name).read(input, context)) as never;
    },
    async write(name, input, context) {
      for (const field of ['signal', 'idempotencyKey']) given('write', context, field);
      return valueOf(await remote(name).write(input, context));
    },
    close: () => connection.close(),
  };
}
