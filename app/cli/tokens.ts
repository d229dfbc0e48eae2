import { type Command, InvalidArgumentError } from 'commander';
import { SSO_PREFIX } from '../../policies/people.ts';
import { closeSessionsOf } from '../../runtime/store/access/sessions.ts';
import {
  assignTokens,
  findToken,
  listTokens,
  newToken,
  revokeTokens,
  type StoredToken,
  saveToken,
  tenantsOfName,
} from '../../runtime/store/access/tokens.ts';
import type { Queryable } from '../../runtime/store/database/database.ts';
import { PERMISSIONS, type Permission } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { suggest } from '../../src/values/text.ts';
import { readDevAccess, signInLink } from '../local/dev-access.ts';
import { chooseId, OR_PREFIX } from './ids.ts';
import { dataDirOption, durationArgument, jsonOption } from './options.ts';
import { inDatabase, readRecord, storedDataOption } from './stored.ts';
import { print, printError, printJson, printTable, relativeTime, show } from './terminal.ts';

interface Options {
  dataDir: string;
  json?: boolean;
}

interface TokenView
  extends Pick<StoredToken, 'id' | 'name' | 'roles' | 'status'>,
    Partial<Record<'holder' | 'tenant' | 'agent' | 'expiresAt' | 'lastUsedAt', string>> {
  can: Permission[];
  createdAt: string;
}

export function addTokenCommands(program: Command): void {
  const token = program
    .command('token')
    .description('create, list and revoke the tokens with which callers use the API');
  const command = (name: string, description: string): Command =>
    token.command(name).description(description).addOption(storedDataOption()).addOption(jsonOption());

  command('create', 'make a token, and print it this one time')
    .requiredOption('--name <name>', 'the name under which its runs and decisions are recorded', callerName)
    .option('--holder <name>', 'who holds it: the name under which that person signs in, or that of a program', word)
    .option('--tenant <tenant>', 'limit it to this tenant (default: it reaches all tenants)', word)
    .option('--agent <name>', 'make it an outside agent\'s token, which has this allow-list and may "propose"', word)
    .option('--role <role>', 'a role that it holds; may be repeated. "*" is every role', listOf(word))
    .option('--can <permissions>', `what it may do, with commas between: ${PERMISSIONS.join(', ')}`, listOf(permission))
    .option('--expires <duration>', 'how long it lasts, such as 90d (default: for ever)', lifetime)
    .action(create);
  command('list', 'list the tokens, without their secrets').action(list);
  const byName = (name: string, description: string): Command =>
    command(name, description)
      .option('--tenant <tenant>', 'only tokens that are limited to this tenant', word)
      .option('--no-tenant', 'only tokens that are not limited to a tenant');
  byName('assign', 'record who holds the tokens of one name')
    .argument('<name>', 'the name of the tokens')
    .argument('<holder>', 'the name under which that person signs in, or that of a program', word)
    .action(assign);
  byName('revoke', 'end a token, or all tokens of one name, and their browser sessions')
    .argument('<id-or-name>', `a name, or a token's id: ${OR_PREFIX}`)
    .action(revoke);
  program
    .command('sign-in')
    .description('print a new link that signs you in to the console of "belay dev"')
    .addOption(dataDirOption())
    .addOption(jsonOption())
    .action(signIn);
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
      fix: 'Give a reviewer a role, such as "--role finance", and a program permissions, such as "--can start". For a person whom rules choose by name, "--role public" is enough.',
    });
  }
  const token = newToken();
  const stored = await withDatabase(options, async (db) => {
    await saveToken(db, token, { name, holder, tenant, agent, roles, can }, expires);
    return findToken(db, token);
  });
  show(options, { token, ...(stored && viewOf(stored)) }, () => print(token));
}

function viewOf({ id, name, holder, tenant, agent, roles, can, status, ...times }: StoredToken): TokenView {
  return {
    ...{ id, name, holder: holder ?? undefined, tenant: tenant ?? undefined, agent: agent ?? undefined },
    ...{ roles, can: can ?? [], status },
    createdAt: times.createdAt.toISOString(),
    expiresAt: times.expiresAt?.toISOString(),
    lastUsedAt: times.lastUsedAt?.toISOString(),
  };
}

async function list(options: Options): Promise<void> {
  const items = (await withDatabase(options, listTokens)).map(viewOf);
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
  const tokens = await withDatabase(options, async (db) =>
    assignTokens(db, name, holder, await tenantMeant(db, name, options)),
  );
  if (tokens.length === 0)
    throw new BelayError('not_found', 'No token has that name.', { fix: 'Run "belay token list".' });
  show(options, { items: tokens.map(viewOf) }, () => print(`The tokens named ${name} are held by ${holder}.`));
}

async function revoke(given: string, options: ByName): Promise<void> {
  const [tokens, sessions] = await withDatabase(options, async (db) => {
    const tenant = await tenantMeant(db, given, options);
    const end = async (idOrName: string): Promise<[StoredToken[], number]> => [
      await revokeTokens(db, idOrName, tenant),
      await closeSessionsOf(db, idOrName, tenant),
    ];
    const [named, signedOut] = await end(given);
    const id = named.length + signedOut === 0 ? await idBeginningWith(db, given, tenant) : undefined;
    return id === undefined ? ([named, signedOut] as const) : end(id);
  });
  // What was typed is not repeated, since it may be the token itself.
  if (tokens.length + sessions === 0)
    throw new BelayError('not_found', 'No token or session has that id or name.', { fix: 'Run "belay token list".' });
  show(options, { items: tokens.map(viewOf), sessions }, () => {
    if (tokens.length > 0) print(tokens.map(({ id, name }) => `Revoked ${id} (${name}).`));
    else print(`Signed ${given} out. Only the issuer can stop them from signing in again.`);
  });
}

async function idBeginningWith(db: Queryable, prefix: string, tenant?: string): Promise<string | undefined> {
  const items = (await listTokens(db))
    .filter(({ id }) => prefix !== '' && id.startsWith(prefix.toLowerCase()))
    .filter((token) => tenant === undefined || (token.tenant ?? '') === tenant);
  return chooseId('token', prefix, { items: items.map(viewOf), hasMore: false });
}

async function signIn(options: Options): Promise<void> {
  const dev = await readDevAccess(options.dataDir);
  if (!dev) {
    const fix = 'Start it in this folder. It prints a link of its own.';
    throw new BelayError('invalid_usage', `No "belay dev" is running on ${options.dataDir}.`, { fix });
  }
  const signInUrl = await inDatabase(dev.databaseUrl, (db) => signInLink(db, dev));
  show(options, { signInUrl }, () => print(signInUrl));
}

/** It migrates, since a deployment's first token may be made before any process has started. */
async function withDatabase<T>({ dataDir }: Options, work: (db: Queryable) => Promise<T>): Promise<T> {
  const { bringUpToDate } = await import('../../runtime/store/database/schema.ts');
  return readRecord(dataDir, async (db) => {
    await bringUpToDate(db);
    return work(db);
  });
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
