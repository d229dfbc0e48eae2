// The `.env` beside a config. It often belongs to another application too, or names production, so the variables that
// would send Belay to other servers are taken only by a caller that asks for them.
import { existsSync, statSync } from 'node:fs';
import { relative, resolve } from 'node:path';
import { parseEnv } from 'node:util';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { readTextFile } from '../../src/files/text-file.ts';

export type Variables = Record<string, string>;

/** A deployment's API, or its Postgres and Temporal. */
export type Reach = 'api' | 'servers';

export interface EnvFile {
  /** Relative to the working directory. */
  path: string;
  taken: Variables;
  /** Those that it would have set, had they not led out of the caller's reach. */
  leftOut: string[];
  /** The variable that is set to another server than the file's. */
  overruledBy?: string;
}

const API = /^BELAY_(URL|TOKEN)$/;
const SERVERS = /^(DATABASE_URL$|PG[A-Z]+$|TEMPORAL_|OTEL_)/;
/** These fit one deployment only, so they go with its servers if the file names those. */
const SETTINGS = /^BELAY_(SECRET$|PUBLIC_URL$|TASK_QUEUE$|OIDC_)/;

/** Takes in the no-break spaces of pasted text, and the byte-order mark of a file that was appended. */
const SPACE = /[^\S\n]/.source;
const NAME = String.raw`(?:export${SPACE}+)?(?<name>[\w.-]+)`;
const VALUE = /(?<quoted>"[^"]*"|'[^']*'|`[^`]*`)|(?<escaped>"(?:\\["\\n]|[^"\\\n])*")|(?<bare>.*)/.source;
const ASSIGNMENT = new RegExp(`^${SPACE}*${NAME}${SPACE}*(?:=|: )${SPACE}*(?:${VALUE})${SPACE}*(?:#.*)?$`, 'gm');

/** Which file has set each variable of this process. */
const origins = new Map<string, string>();
const loaded = new Map<string, EnvFile>();

export const envFileIn = (dir: string): string => resolve(dir, '.env');

/** An empty value counts as one that is yet to be filled in. Throws where quotes do not pair up, and shows no value. */
export function parseEnvFile(text: string): Variables {
  const entries = [...text.matchAll(ASSIGNMENT)].map(({ groups = {}, index }) => {
    const { name = '', quoted, escaped, bare = '' } = groups;
    // Node would end the value at its first \".
    if (escaped)
      return [name, escaped.slice(1, -1).replace(/\\(.)/g, (_, next) => (next === 'n' ? '\n' : next))] as const;
    if (/^["'`“”„‘]/.test(bare)) {
      const line = text.slice(0, index).split('\n').length;
      throw new Error(`the quotes of ${name}, on line ${line}, are curly or do not enclose its whole value`);
    }
    // One at a time, since Node 20 joins a line of spaces, or any stray line, to the name that follows it.
    return [name, parseEnv(`X=${quoted ?? bare.trim()}\n`).X ?? ''] as const;
  });
  return Object.fromEntries([...new Map(entries)].filter(([, value]) => value !== ''));
}

/** What a caller with this reach takes from a file. A variable of `env` always wins. */
export function chooseVariables(file: Variables, env: NodeJS.ProcessEnv, reach: Reach[]): Omit<EnvFile, 'path'> {
  const { DATABASE_URL, TEMPORAL_ADDRESS } = { ...file, ...env };
  // Nearly every application has a DATABASE_URL, and Belay would make its tables there.
  const isForeign = Boolean(DATABASE_URL && !env.DATABASE_URL && !TEMPORAL_ADDRESS);
  // A worker with one deployment's Postgres and another's Temporal would take work that it has no record of.
  const overruledBy = ['DATABASE_URL', 'TEMPORAL_ADDRESS'].find(
    (name) => env[name] && file[name] && placeOf(env[name]) !== placeOf(file[name]),
  );
  // A token goes to no other address than the one that it stands beside.
  const api = env.BELAY_URL ?? file.BELAY_URL;
  const isItsApi = Boolean(api) && api === (file.BELAY_URL ?? api);
  function isInReach(name: string): boolean {
    if (API.test(name)) return reach.includes('api') && isItsApi;
    const isOfServers = SERVERS.test(name) || (SETTINGS.test(name) && file.DATABASE_URL && file.TEMPORAL_ADDRESS);
    return !isOfServers || (reach.includes('servers') && !isForeign && !overruledBy);
  }
  // NODE_OPTIONS is too late for this process, and would only reach the workers that it starts.
  const unset = Object.entries(file).filter(([name]) => env[name] === undefined && name !== 'NODE_OPTIONS');
  return {
    taken: Object.fromEntries(unset.filter(([name]) => isInReach(name))),
    leftOut: unset.map(([name]) => name).filter((name) => !isInReach(name)),
    overruledBy,
  };
}

/** Where an address leads, without the parts of a URL that may hold a password. */
export function placeOf(address: string): string | undefined {
  if (/^[\w.-]+:\d+$/.test(address)) return address;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  return url?.host ? url.host + url.pathname.replace(/^\/$/, '') : undefined;
}

/**
 * Adds the variables of the `.env` in `dir` to `process.env`. `url` is the API that the user has named. A second call for
 * the same folder changes nothing.
 */
export async function loadEnvFile(dir: string, reach: Reach[] = [], url = process.env.BELAY_URL): Promise<EnvFile> {
  const absolute = envFileIn(dir);
  const earlier = loaded.get(absolute);
  if (earlier) return earlier;
  const path = relative('.', absolute);
  const file = await read(path);
  const clash = Object.keys(file).find((name) => origins.has(name) && process.env[name] !== file[name]);
  if (clash) {
    throw new BelayError('invalid_usage', `${origins.get(clash)} and ${path} give ${clash} different values.`, {
      fix: 'Run the two projects one at a time, or set the variable yourself.',
    });
  }
  const result = { path, ...chooseVariables(file, { ...process.env, BELAY_URL: url }, reach) };
  Object.assign(process.env, result.taken);
  for (const name of Object.keys(result.taken)) origins.set(name, path);
  if (Object.keys(file).length > 0) loaded.set(absolute, result);
  return result;
}

async function read(path: string): Promise<Variables> {
  // A folder of that name is usually a Python environment.
  if (process.env.BELAY_DOTENV === 'off' || !existsSync(path) || statSync(path).isDirectory()) return {};
  try {
    return parseEnvFile(await readTextFile(path));
  } catch (cause) {
    const fix = 'Mend the file, or set BELAY_DOTENV=off to go without it.';
    throw new BelayError('invalid_file', `${path} cannot be read: ${describeError(cause)}.`, { fix });
  }
}

/** For a child process that is to read the file afresh. */
export function withoutEnvFile(): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !origins.has(name)));
}

/** For a command that runs the user's tools on local servers. It names variables, and shows no value. */
export function localNotice({ path, taken, leftOut }: EnvFile): string {
  const names = Object.keys(taken);
  return [
    ...(names.length > 0 ? [`Took ${names.join(', ')} from ${path}.`] : []),
    ...(leftOut.length > 0 ? [`Left out ${leftOut.join(', ')}: this command uses no server that ${path} names.`] : []),
  ].join(' ');
}
