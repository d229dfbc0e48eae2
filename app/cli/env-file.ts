// Decides, for each command, whether `.env` may send it to a deployment, and tells the user.
import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Command } from 'commander';
import { DEFAULT_DATA_DIR, readDevAccess } from '../local/dev-access.ts';
import { type EnvFile, loadEnvFile, localNotice, placeOf, type Reach } from '../process/env-file.ts';
import { printError } from './terminal.ts';

const RUN_LOCALLY = ['dev', 'test run', 'drill run', 'drill search', 'drill shrink'];
const RUN_A_DEPLOYMENT = ['serve', 'worker', 'migrate'];
const ADDRESSES = { api: ['BELAY_URL'], servers: ['DATABASE_URL', 'TEMPORAL_ADDRESS'] } as const;

export async function readEnvFileFor(command: Command): Promise<void> {
  const name = [command.parent?.parent ? command.parent.name() : [], command.name()].flat().join(' ');
  const { config, dataDir, url } = command.optsWithGlobals<{ config?: string; dataDir?: string; url?: string }>();
  const dir = dirname(config ?? '.');
  const takes = (flag: string): boolean => command.options.some(({ long }) => long === flag);
  // `belay test` finds a config for each case file, and loading that reads the file beside it.
  if (name === 'init' || (name === 'test run' && !config && !url && !existsSync('belay.config.ts'))) return;

  if (RUN_LOCALLY.includes(name)) return say(localNotice(await loadEnvFile(dir, url ? ['api'] : [], url)));
  if (RUN_A_DEPLOYMENT.includes(name)) return say(addressNotice(await loadEnvFile(dir, ['api', 'servers']), 'servers'));
  if (!takes('--data-dir') || name === 'drill export') {
    await loadEnvFile(dir, url ? ['api'] : [], url);
    return;
  }

  // The rest talk to a Belay that is running. A `belay dev` here is the one that is meant, unless the user names another.
  const reach = takes('--url') ? 'api' : 'servers';
  const [address] = ADDRESSES[reach];
  const isNamed = Boolean(url || process.env[address]);
  // `belay mcp` starts one if there is none, and its client would hide a notice that the calls go elsewhere.
  const meansDev = name === 'mcp' || command.getOptionValueSource('dataDir') === 'cli';
  const prefersDev = !isNamed && (meansDev || Boolean(await readDevAccess(dataDir ?? join(dir, DEFAULT_DATA_DIR))));
  const file = await loadEnvFile(dir, prefersDev ? [] : [reach], url);
  if (!prefersDev) say(addressNotice(file, reach));
  else if (file.leftOut.includes(address)) say(`Using "belay dev", and not the ${address} of ${file.path}.`);
}

function addressNotice({ path, taken, leftOut, overruledBy }: EnvFile, reach: Reach): string {
  if (reach === 'servers' && overruledBy && leftOut.length > 0)
    return `Left out ${leftOut.join(', ')} of ${path}, since the ${overruledBy} that is set names another server.`;
  if (reach === 'servers' && leftOut.includes('DATABASE_URL'))
    return `Left out the DATABASE_URL of ${path}, which may be another application's. If it is Belay's, set TEMPORAL_ADDRESS too.`;
  const used = ADDRESSES[reach].flatMap((name) => {
    if (!taken[name]) return [];
    const place = placeOf(taken[name]);
    return place ? `${name} (${place})` : name;
  });
  return used.length > 0 ? `Took ${used.join(' and ')} from ${path}.` : '';
}

function say(line: string): void {
  if (line) printError(line);
}
