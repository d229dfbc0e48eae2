import { mkdtemp, rm } from 'node:fs/promises';
import { availableParallelism, cpus, tmpdir } from 'node:os';
import { join } from 'node:path';
import { Command } from 'commander';
import { type LocalServers, startLocalServers } from '../../app/local/servers.ts';
import { describeError } from '../../src/errors/errors.ts';

export const MACHINE = `${availableParallelism()} cores of ${cpus()[0]?.model}`;

export interface Bench {
  databaseUrl: string;
  temporalAddress: string;
  /** For a benchmark that crashes them. */
  servers?: Pick<LocalServers, 'postgres' | 'temporal'>;
  signal: AbortSignal;
  /** What is added here is stopped before the servers are, last first. */
  keep<Part extends Stoppable>(this: void, part: Part): Part;
}

interface Stoppable {
  stop(): Promise<unknown>;
}

export function benchCommand(script: string, description: string): Command {
  return new Command(`npm run ${script} --`)
    .description(description)
    .option('--json', 'print the report as JSON')
    .exitOverride(({ exitCode }) => process.exit(exitCode === 0 ? 0 : 2));
}

/** Measures on servers of its own, so that it cannot reach a deployment by accident. A report that has not passed is exit code 1. */
export async function runBench<Report extends { passed: boolean }>(
  { json, keep: keepsData }: { json?: boolean; keep?: boolean },
  measure: (bench: Bench) => Promise<Report>,
  format: (report: Report) => string,
): Promise<void> {
  const interrupt = new AbortController();
  const { signal } = interrupt;
  for (const name of ['SIGINT', 'SIGTERM']) process.on(name, () => interrupt.abort(new Error('Interrupted.')));
  const dataDir = await mkdtemp(join(tmpdir(), 'belay-bench-'));
  const parts: Stoppable[] = [];
  const keep: Bench['keep'] = (part) => {
    parts.unshift(part);
    return part;
  };
  try {
    const env = { ...process.env, DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined };
    const servers = keep(await startLocalServers({ dataDir, env, progress: console.error, signal }));
    const { databaseUrl, temporalAddress, postgres, temporal } = servers;
    const report = await measure({ databaseUrl, temporalAddress, servers: { postgres, temporal }, signal, keep });
    console.log(json ? JSON.stringify(report) : format(report));
    process.exitCode = report.passed ? 0 : 1;
  } catch (error) {
    console.error(`The benchmark did not finish: ${describeError(error)}`);
    process.exitCode = 1;
  } finally {
    for (const part of parts) await part.stop();
    if (keepsData) console.error(`The servers' data is in ${dataDir}`);
    else await rm(dataDir, { recursive: true, force: true });
  }
}
