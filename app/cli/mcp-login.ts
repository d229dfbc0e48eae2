// `belay mcp login` and `logout`, for the MCP servers of a config that want a person's consent.
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import type { Database } from '../../runtime/store/database/database.ts';
import type { Login } from '../../src/adapters/mcp/oauth/grants.ts';
import { host } from '../../src/adapters/mcp/oauth/logins.ts';
import type { ProtectedServer } from '../../src/adapters/mcp/oauth/options.ts';
import type { McpServerOptions } from '../../src/adapters/mcp/options.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { loadOptional } from '../../src/files/package.ts';
import { limits } from '../../src/limits.ts';
import { withTimeLimit } from '../../src/time/time-limit.ts';
import { suggest } from '../../src/values/text.ts';
import { DEFAULT_DATA_DIR, findDatabaseUrl } from '../local/dev-access.ts';
import { configOption, jsonOption, wholeNumber } from './options.ts';
import { print, printError, show } from './terminal.ts';

const CALLBACK_PORT = 7421;

interface Options {
  config: string;
  dataDir: string;
  callbackPort: number;
  json?: boolean;
}

export function addLoginCommands(mcp: Command): void {
  const command = (usage: string, description: string, run: typeof login): Command =>
    mcp
      .command(usage)
      .description(description)
      .argument('<server>', 'the name of the MCP server in the config')
      .addOption(configOption())
      .option(
        '--data-dir <dir>',
        `the folder of the "belay dev" whose database is used if DATABASE_URL is not set (default: ${DEFAULT_DATA_DIR} beside the config)`,
      )
      .addOption(jsonOption())
      .action((name: string, _own, self: Command) => {
        // `belay mcp` has options of these names too, and takes them wherever they stand.
        const given = self.optsWithGlobals<Options>();
        return run(name, { ...given, dataDir: given.dataDir ?? join(dirname(given.config), DEFAULT_DATA_DIR) });
      });
  command('login', 'sign in to an MCP server in your browser, so that Belay can use it in your name', login).option(
    '--callback-port <port>',
    'the port on this machine to which your browser returns',
    wholeNumber(0, 65_535),
    CALLBACK_PORT,
  );
  command('logout', 'delete the tokens that "belay mcp login" has stored for an MCP server', logout);
}

async function login(name: string, options: Options): Promise<void> {
  const server = await serverNamed(name, options.config);
  if (!('url' in server) || server.oauth?.grant !== 'authorization_code') {
    const fix = "Give it a url and oauth: { grant: 'authorization_code' }.";
    throw new BelayError('invalid_usage', `The MCP server "${name}" takes no login.`, { fix });
  }
  if (process.env.DATABASE_URL && !process.env.BELAY_SECRET) {
    const fix = 'Make one with "openssl rand -hex 32", and set it here and on every process.';
    const problem = 'BELAY_SECRET is not set, so every dump of the database would give the tokens away.';
    throw new BelayError('invalid_usage', problem, { fix });
  }
  const [{ lendLogins, saveLogin }, { mcpServer }] = await Promise.all([
    import('../../runtime/store/access/mcp-logins.ts'),
    import('../../src/adapters/mcp/server.ts'),
  ]);
  await withDatabase(options.dataDir, async (db) => {
    const made = await inBrowser(server as ProtectedServer, options);
    await saveLogin(db, name, made);
    if (!made.refreshToken) printError('The issuer gave no refresh token, so this login ends with its access token.');
    // This writes the lock file, if it is missing.
    const lent = lendLogins(db);
    await mcpServer(server).finally(() => lent.stop());
  });
  show(options, { server: name, loggedIn: true }, () =>
    print(`Logged in to ${name}. Every run that uses it acts as this account.`),
  );
}

async function logout(name: string, options: Options): Promise<void> {
  const { removeLogin } = await import('../../runtime/store/access/mcp-logins.ts');
  if (!(await withDatabase(options.dataDir, (db) => removeLogin(db, name))))
    throw new BelayError('not_found', `There is no login for "${name}".`, {
      fix: "Give the server's name in the config.",
    });
  show(options, { server: name, loggedIn: false }, () =>
    print(`Logged out of ${name}. To end the tokens in backups too, withdraw the consent at its issuer.`),
  );
}

/** Loads the config only as far as that server, since the rest may need the login. */
async function serverNamed(name: string, config: string): Promise<McpServerOptions> {
  const { importDefault } = await import('../process/load-config.ts');
  const others: string[] = [];
  return new Promise<McpServerOptions>((resolve, reject) => {
    host.onDefined = (options) => {
      if (options.name !== name) return void others.push(options.name);
      resolve(options);
      return new Promise(() => {});
    };
    importDefault(config, 'config').then(() => {
      const fix = others.length > 0 ? suggest(name, others) : 'Define it with mcpServer().';
      reject(new BelayError('invalid_usage', `The config has no MCP server "${name}".`, { fix }));
    }, reject);
  }).finally(() => {
    host.onDefined = undefined;
  });
}

async function inBrowser(server: ProtectedServer, { callbackPort: port, json }: Options): Promise<Login> {
  const load = (): Promise<typeof import('../../src/adapters/mcp/oauth/grants.ts')> =>
    import('../../src/adapters/mcp/oauth/grants.ts');
  const { logIn } = await loadOptional('Using an MCP server', ['@modelcontextprotocol/sdk'], load);
  let awaited: { state: string; resolve(query: URLSearchParams): void } | undefined;
  const listener = createServer((request, response) => {
    const query = new URLSearchParams(request.url?.split('?')[1]);
    response.setHeader('content-type', 'text/plain; charset=utf-8');
    // Any page can send a browser here.
    if (!awaited || query.get('state') !== awaited.state)
      return void response.writeHead(400).end('This is not the awaited login.');
    response.end('You can close this page, and go back to the terminal.', () => awaited?.resolve(query));
  });
  await once(listener.listen(port, '127.0.0.1'), 'listening').catch((cause: unknown) => {
    const fix = 'Pass another --callback-port.';
    throw new BelayError('invalid_usage', `The login cannot listen: ${describeError(cause)}`, { fix });
  });
  const redirectUri = `http://127.0.0.1:${(listener.address() as AddressInfo).port}/callback`;
  return logIn(server, redirectUri, (address, state) => {
    (json ? printError : print)('Open this address in a browser on this machine:', address.href);
    const answer = new Promise<URLSearchParams>((resolve) => {
      awaited = { state, resolve };
    });
    return withTimeLimit({ label: 'The browser', ms: limits.mcpLoginMs }, () => answer);
  }).finally(() => listener.close().closeAllConnections());
}

/** `belay dev` cannot start before the first login has written the lock file, so its database may have to be started here. */
async function withDatabase<T>(dataDir: string, work: (db: Database) => Promise<T>): Promise<T> {
  const [{ openDatabase }, { readSecret, refuseOtherSecret }, { startLocalServers }] = await Promise.all([
    import('../../runtime/store/database/schema.ts'),
    import('../../runtime/store/database/seals.ts'),
    import('../local/servers.ts'),
  ]);
  const url = await findDatabaseUrl(dataDir);
  const local = url ? undefined : await startLocalServers({ dataDir, pglite: 'allowed', progress: printError });
  let db: Database | undefined;
  try {
    db = await openDatabase(url ?? local?.databaseUrl, readSecret(process.env));
    await refuseOtherSecret(db, await db.seal());
    return await work(db);
  } finally {
    await db?.close();
    await local?.stop();
  }
}
