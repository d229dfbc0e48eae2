// Opens a search's checkpoint, and makes sure that it is of this search and of this code.
import { readFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import type { Drill } from '../../../chaos/drill/definition.ts';
import type { DrillReport } from '../../../chaos/drill/report.ts';
import { Checkpoint } from '../../../chaos/search/checkpoint.ts';
import { STAGES, type Stage } from '../../../chaos/search/coverage.ts';
import type { Deployment } from '../../../runtime/runtime.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { packageInfo } from '../../../src/files/package.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { makeDataDir } from '../../local/data-dir.ts';
import { tryLock } from '../../local/lock.ts';
import { sourcesOf } from '../../process/sources.ts';
import { checkWritable } from '../report-output.ts';

interface Searched {
  drill: Drill;
  config: string;
  drillFile?: string;
  deployment?: Deployment;
  /** The calls that the flow defines. */
  defined?: readonly string[];
  seed?: number;
  url?: string;
  dataDir: string;
}

export async function openCheckpoint(file: string, searched: Searched): Promise<Checkpoint> {
  const { drill, config, drillFile, deployment, defined, seed, url, dataDir } = searched;
  // It keeps itself out of git, and with it a checkpoint that is put there.
  makeDataDir(dataDir);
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
    '--config': relative('.', config),
    '--drill': drillFile && relative('.', drillFile),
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

/** Whether the same command would get further. It would not if this one got nowhere, as with too small a budget. */
export function canGoOn(checkpoint: Checkpoint, report: DrillReport, depth: Stage = 'pairs'): boolean {
  const { runs, unjudged = [], coverage } = report;
  const hasUntried = STAGES.slice(0, STAGES.indexOf(depth) + 1).some((stage) => coverage?.stages[stage]?.left !== 0);
  const hasUnsaved = runs + unjudged.length > checkpoint.earlier('run').size + checkpoint.added('run');
  return checkpoint.added('run') + checkpoint.added('survey') > 0 && (hasUntried || hasUnsaved);
}

function hashOf(path: string): Promise<string> {
  return readFile(path, 'utf8').then(fingerprint, () => 'missing');
}
