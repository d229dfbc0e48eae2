import { type Command, InvalidArgumentError } from 'commander';
import { SSO_PREFIX } from '../../policies/people.ts';
import { closeSessionsOf } from '../../runtime/store/access/sessions.ts';
import {
  assignTokens,
  listTokens,
  newToken,
  revokeTokens,
  saveToken,
  tenantsOfName,
} from '../../runtime/store/access/tokens.ts';
import type { Queryable } from '../../runtime/store/database/database.ts';
import { PERMISSIONS, type Permission } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { suggest } from '../../src/values/text.ts';
import { findDatabaseUrl, readDevAccess, signInLink } from '../local/dev-access.ts';
import { dataDirOption, durationArgument } from './options.ts';
import { print, printError, printJson, printTable, relativeTime } from './terminal.ts';

interface Options {
  dataDir: string;
}

export function addTokenCommands(program: Command): void {
  const command = (parent: Command, usage: string, description: string): Command =>
    parent.command(usage).description(description).addOption(dataDirOption());
  const token = program
    .command('token')
    .description('manage the bearer tokens in DATABASE_URL, or else in the running "belay dev"');

  command(token, 'create', 'print a new token')
    .requiredOption('--name <name>', 'what decisions and runs will call its caller', callerName)
    .option('--holder <name>', 'whose it is: the name under which they sign in, or that of a program', word)
    .option('--tenant <tenant>', 'the one tenant that it reaches (default: all)', word)
    .option('--agent <name>', 'the one allow-list under which it calls tools and actions; brings "propose"', word)
    .option('--role <role>', 'may be repeated; "*" is every role', listOf(word))
    .option('--can <permissions>', `any of ${PERMISSIONS.join(',')}`, listOf(permission))
    .option('--expires <duration>', 'such as 90d (default: never)', lifetime)
    .action(create);
  command(token, 'list', 'list the tokens, without their secrets').option('--json', 'print JSON').action(list);
  const byName = (usage: string, description: string): Command =>
    command(token, usage, description)
      .option('--tenant <tenant>', 'only those of this tenant', word)
      .option('--no-tenant', 'only those that are bound to none');
  byName('assign <name> <holder>', 'say whose the tokens of one name are').action(assign);
  byName('revoke <id-or-name>', 'end a token, or all of one name, and their browser sessions').action(revoke);
  command(program, 'sign-in', 'print a new link that signs in to the running "belay dev"').action(signIn);
}

async function create(
  options: Options & {
    name: string;
    holder?: string;
    tenant?: string;
    agent?: string;
    role?: string[];
    can?: Permission[];
    expires?: number;
  },
): Promise<void> {
  const { name, holder, tenant, agent, role: roles = [], expires } = options;
  const can = agent ? [...new Set([...(options.can ?? []), 'propose' as const])] : options.can;
  if (roles.length === 0 && !can) {
    throw new BelayError('invalid_usage', 'A token needs --role, --can or --agent.', {
      fix: 'Give a reviewer a role, such as "--role finance", and a program permissions, such as "--can start".',
    });
  }
  const token = newToken();
  await withDatabase(await findDatabaseUrl(options.dataDir), (db) =>
    saveToken(db, token, { name, holder, tenant, agent, roles, can }, expires),
  );
  print(token);
}

async function list(options: Options & { json?: boolean }): Promise<void> {
  const tokens = await withDatabase(await findDatabaseUrl(options.dataDir), listTokens);
  const items = tokens.map(
    ({ id, name, holder, tenant, agent, roles, can, status, createdAt, expiresAt, lastUsedAt }) => ({
      ...{
        id,
        name,
        holder: holder ?? undefined,
        tenant: tenant ?? undefined,
        agent: agent ?? undefined,
        roles,
        can: can ?? [],
        status,
      },
      createdAt: createdAt.toISOString(),
      expiresAt: expiresAt?.toISOString(),
      lastUsedAt: lastUsedAt?.toISOString(),
    }),
  );
  if (options.json) return printJson({ items });
  if (items.length === 0) return printError('No tokens.');
  const ifBound = (cell: string): string[] => (items.some(({ tenant }) => tenant) ? [cell] : []);
  printTable(
    ['ID', 'NAME', ...ifBound('TENANT'), 'ROLES', 'CAN', 'STATUS', 'CREATED', 'EXPIRES', 'LAST USED'],
    items.map(({ id, name, holder, tenant, agent, roles, can, status, createdAt, expiresAt, lastUsedAt }) => [
      ...[id, holder ? `${name} (${holder})` : name, ...ifBound(tenant ?? '(all)')],
      ...[roles.join(',') || '-', (can.join(',') || '-') + (agent ? ` as ${agent}` : ''), status],
      ...[createdAt, expiresAt, lastUsedAt].map((time) => relativeTime(time) || 'never'),
    ]),
  );
}

type ByName = Options & { tenant?: string | false };

/** Callers of one name in two tenants have nothing to do with each other, so a command has to say which it means. */
async function tenantMeant(db: Queryable, name: string, { tenant }: ByName): Promise<string | undefined> {
  if (tenant !== undefined) return tenant || '';
  const tenants = await tenantsOfName(db, name);
  if (tenants.length < 2) return tenants[0];
  const options = tenants.map((one) => (one ? `--tenant ${JSON.stringify(one)}` : '--no-tenant'));
  throw new BelayError('invalid_usage', 'Callers in several tenants have that name.', {
    fix: `Add one of: ${options.join(', ')}.`,
  });
}

async function assign(name: string, holder: string, options: ByName): Promise<void> {
  const whose = word(holder);
  const tokens = await withDatabase(await findDatabaseUrl(options.dataDir), async (db) =>
    assignTokens(db, name, whose, await tenantMeant(db, name, options)),
  );
  if (tokens.length === 0)
    throw new BelayError('not_found', 'No token has that name.', { fix: 'Run "belay token list".' });
  print(`The tokens named ${name} are held by ${whose}.`);
}

async function revoke(idOrName: string, options: ByName): Promise<void> {
  const [tokens, sessions] = await withDatabase(await findDatabaseUrl(options.dataDir), async (db) => {
    const tenant = await tenantMeant(db, idOrName, options);
    return [await revokeTokens(db, idOrName, tenant), await closeSessionsOf(db, idOrName, tenant)] as const;
  });
  if (tokens.length > 0) return print(...tokens.map(({ id, name }) => `Revoked ${id} (${name}).`));
  if (sessions > 0) return print(`Signed ${idOrName} out. Only the issuer can stop them from signing in again.`);
  // What was typed is not repeated, since it may be the token itself.
  throw new BelayError('not_found', 'No token or session has that id or name.', { fix: 'Run "belay token list".' });
}

async function signIn({ dataDir }: Options): Promise<void> {
  const dev = await readDevAccess(dataDir);
  if (!dev) throw new BelayError('invalid_usage', `No "belay dev" is running on ${dataDir}.`, { fix: 'Start it.' });
  print(await withDatabase(dev.databaseUrl, (db) => signInLink(db, dev)));
}

async function withDatabase<T>(url: string | undefined, work: (db: Queryable) => Promise<T>): Promise<T> {
  const { openDatabase } = await import('../../runtime/store/database/schema.ts');
  const db = await openDatabase(url);
  return work(db).finally(() => db.close());
}

function listOf<T>(parse: (text: string) => T): (text: string, earlier?: T[]) => T[] {
  return (text, earlier = []) => [...new Set([...earlier, ...text.split(',').map(parse)])];
}

function word(text: string): string {
  const trimmed = text.trim();
  if (trimmed && trimmed.length <= limits.idChars) return trimmed;
  throw new InvalidArgumentError(`It must have 1 to ${limits.idChars} characters.`);
}

function callerName(text: string): string {
  const name = word(text);
  if (!name.toLowerCase().startsWith(SSO_PREFIX)) return name;
  throw new InvalidArgumentError(`Names that begin with "${SSO_PREFIX}" are kept for single sign-on.`);
}

function permission(text: string): Permission {
  const found = PERMISSIONS.find((known) => known === text.trim());
  if (found) return found;
  throw new InvalidArgumentError(`"${text}" is no permission. ${suggest(text, PERMISSIONS)}`);
}

function lifetime(text: string): number {
  const ms = durationArgument(text);
  if (ms > 0) return ms;
  throw new InvalidArgumentError('It must be more than 0. Leave it out for a token that never expires.');
}
