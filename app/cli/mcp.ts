import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { createClient } from '../../src/api/client.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { formatDuration } from '../../src/time/duration.ts';
import type { Project } from '../local/background.ts';
import { DEFAULT_DATA_DIR, DEFAULT_PORT } from '../local/dev-access.ts';
import { type AgentAccess, type Gate, requireAgentsToken, withSdk } from '../mcp/access.ts';
import { addLoginCommands } from './mcp-login.ts';
import { configOption, positiveDuration, wholeNumber } from './options.ts';
import { interruption } from './signals.ts';
import { printError, printJson } from './terminal.ts';

interface Options {
  config: string;
  agent?: string;
  url?: string;
  dataDir?: string;
  wait?: number;
  http?: boolean;
  port?: number;
  stop?: boolean;
}

export function addMcpCommand(program: Command): void {
  const port = new Option(
    '--port <port>',
    `the port of the "belay dev" that this command starts if none is running (default: ${DEFAULT_PORT} if it is free)`,
  );
  const wait = `how long a call waits for a write's outcome (default: ${formatDuration(limits.mcpWaitMs)})`;
  const command = program
    .command('mcp')
    .description('offer your tools and actions to an MCP client, over standard input and output')
    .addOption(configOption())
    .option(
      '--agent <name>',
      "the policy's allow-list that says what is offered (default: that of the token, or the only one)",
    )
    .option(
      '--url <url>',
      'the address of a running Belay, whose token is in BELAY_TOKEN (default: BELAY_URL, or else that of "belay dev")',
    )
    .option(
      '--data-dir <dir>',
      `the folder in which "belay dev" keeps its data (default: ${DEFAULT_DATA_DIR} beside the config)`,
    )
    .addOption(port.argParser(wholeNumber(0, 65_535)))
    .option('--wait <duration>', wait, positiveDuration)
    .option('--http', "print a client's settings for Streamable HTTP instead, and keep Belay running until Ctrl-C")
    .option('--stop', 'stop the "belay dev" that this has started in the background')
    .action(mcp);
  addLoginCommands(command);
}

/** This process never loads the config, so nothing that the config prints can reach the client. */
async function mcp(options: Options): Promise<void> {
  const { agent, url = process.env.BELAY_URL, wait: waitMs } = options;
  const config = resolve(options.config);
  const dataDir = resolve(options.dataDir ?? join(dirname(config), DEFAULT_DATA_DIR));
  if (options.stop) {
    const { stopBackground } = await import('../local/background.ts');
    return printError((await stopBackground(dataDir)) ? 'Stopped.' : `None is running on ${dataDir}.`);
  }

  const { serveStdio } = await withSdk(() => import('../mcp/stdio.ts'));
  const find = url ? deployed(url) : await local({ config, dataDir, port: options.port }, agent);
  const connect: Gate['connect'] = async () => {
    const access = await find();
    return { client: createClient(access), url: access.url };
  };
  // A deployment that is down for the moment is no reason to end: clients do not start a server again.
  const checked = connect()
    .then(async ({ client, url: consoleUrl }) => {
      requireAgentsToken(await client.me());
      const offer = await client.tools({ agent });
      printError(`Offering the allow-list "${offer.agent}". Reviews are at ${consoleUrl}`);
      if (!url) printError(`"belay sign-in", run in ${dirname(dataDir)}, prints a link that signs you in.`);
    })
    .catch((error: BelayError) => {
      if (options.http || error.code !== 'unavailable') throw error;
      printError(error.message);
    });

  if (!options.http) {
    // The client is answered at once, while Belay may still be starting.
    const served = serveStdio({ connect, agent, waitMs });
    return Promise.race([served, checked.then(() => served)]);
  }
  await checked;
  const access = await find();
  const query = waitMs === undefined ? '' : `?wait=${waitMs}ms`;
  printJson({ type: 'http', url: `${access.url}/mcp${query}`, headers: { Authorization: `Bearer ${access.token}` } });
  if (url) return;
  setInterval(() => {}, limits.backgroundIdleMs);
  await once(interruption(), 'abort');
}

function deployed(url: string): () => Promise<AgentAccess> {
  const token = process.env.BELAY_TOKEN;
  if (token) return async () => ({ url: url.replace(/\/+$/, ''), token });
  const fix = 'Set it to a token from "belay token create --name <name> --agent <allow-list>".';
  throw new BelayError('invalid_usage', 'BELAY_TOKEN is not set.', { fix });
}

async function local(project: Project, agent: string | undefined): Promise<() => Promise<AgentAccess>> {
  const { isClaimed } = await import('../local/data-dir.ts');
  if (!existsSync(project.config) && !isClaimed(project.dataDir)) {
    const fix = 'Give --config its whole path, since a client may start this in any folder. Or set BELAY_URL.';
    throw new BelayError('invalid_config', `There is no config at ${project.config}.`, { fix });
  }
  const { localAccess } = await import('../mcp/local.ts');
  return localAccess(project, { agent, token: process.env.BELAY_TOKEN, progress: printError });
}
