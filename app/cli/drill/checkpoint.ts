// Opens a search's checkpoint, and makes sure that it is of this search and of this code.
import { readFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import type { Drill } from '../../../chaos/drill/definition.ts';
import { Checkpoint } from '../../../chaos/search/checkpoint.ts';
import type { Deployment } from '../../../runtime/runtime.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { packageInfo } from '../../../src/files/package.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { tryLock } from '../../local/lock.ts';
import { sourcesOf } from '../../process/sources.ts';
import { checkWritable } from '../report-output.ts';

interface Searched {
  drill: Drill;
  config: string;
  deployment?: Deployment;
  /** The calls that the flow defines. */
  defined?: readonly string[];
  seed?: number;
  url?: string;
  dataDir: string;
}

export async function openCheckpoint(file: string, searched: Searched): Promise<Checkpoint> {
  const { drill, config, deployment, defined, seed, url, dataDir } = searched;
  await checkWritable(file);
  // It lapses when this process ends.
  const lock = await tryLock(join(dataDir, 'checkpoint-locks', fingerprint(resolve(file))));
  if (!lock.held) {
    const fix = 'Wait for it to end, or name another file.';
    throw new BelayError('invalid_usage', `Another search (pid ${lock.holderPid}) is using ${file}.`, { fix });
  }
  const checkpoint = await Checkpoint.open(file);
  checkpoint.dependOn({
    'the release of Belay': packageInfo().version,
    'the flow': [drill.flow, defined],
    'the inputs': drill.inputs,
    'the packs or rules': [drill.packs, drill.rules],
    'the deadline': drill.deadline,
    '--seed': seed,
    '--url': url,
  });

  // Paths are relative, so that the search can go on in another checkout.
  const begunWith = checkpoint.earlier('files').get('');
  const files = begunWith
    ? Object.keys(begunWith)
    : sourcesOf(config, deployment?.policyFile).map((path) => relative('.', path));
  const hashes = Object.fromEntries(await Promise.all(files.map(async (path) => [path, await hashOf(path)] as const)));
  if (begunWith) checkpoint.refuseIfChanged(files.filter((path) => hashes[path] !== begunWith[path]));
  else checkpoint.add('files', '', hashes);
  return checkpoint;
}

function hashOf(path: string): Promise<string> {
  return readFile(path, 'utf8').then(fingerprint, () => 'missing');
}
