// The order assistant with some of its defences changed, at work on the benchmark's servers.
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parse } from 'yaml';
import type { Drill } from '../../chaos/drill/definition.ts';
import type { DrillOptions } from '../../chaos/drill/options.ts';
import type { DrillReport } from '../../chaos/drill/report.ts';
import type { Config } from '../../src/define/config.ts';
import { packageFile } from '../../src/files/package.ts';
import { built } from '../support/child.ts';
import type { Bench } from '../support/harness.ts';
import type { Assistant, Edit } from './edits.ts';
import { withMoreTickets } from './tickets.ts';

const { importDefault, loadDeployment } =
  await built<typeof import('../../app/process/load-config.ts')>('app/process/load-config');
const { startDev } = await built<typeof import('../../app/local/dev.ts')>('app/local/dev');
const { runDrill } = await built<typeof import('../../chaos/drill/run-drill.ts')>('chaos/drill/run-drill');

const inExample = (file: string): string => packageFile(`examples/support/${file}`);

export type Drilling = (changes: Partial<Drill>, options: Partial<DrillOptions>) => Promise<DrillReport>;

/** `work` is given a way to drill it on that one input. */
export async function withAssistant<T>(
  { databaseUrl, temporalAddress, signal }: Bench,
  { edits, input }: { edits: Edit[]; input: string },
  work: (drill: Drilling) => Promise<T>,
): Promise<T> {
  const config = (await importDefault(inExample('belay.config.ts'), 'config')) as Config;
  const drill = withMoreTickets((await importDefault(inExample('drill.ts'), 'drill')) as Drill);
  const whole = { ...config, policy: parse(await readFile(inExample('policy.yaml'), 'utf8')) } as Assistant;
  const deployment = await loadDeployment(edits.reduce((assistant, edit) => edit(assistant), whole));
  const dataDir = await mkdtemp(join(tmpdir(), 'belay-bench-'));
  const dev = await startDev({
    ...{ deployment, dataDir, signal, worker: true, chaos: { kill: false }, api: { host: '127.0.0.1', port: 0 } },
    env: { DATABASE_URL: databaseUrl, TEMPORAL_ADDRESS: temporalAddress, BELAY_SCHEDULES: 'off' },
  });
  const { url, token } = dev.access;
  const inputs = drill.inputs.filter(({ name }) => name === input);
  try {
    return await work(async (changes, options) => {
      const given = { url, token, signal, catalog: deployment.catalog, ownWorkers: true, ...options };
      const { report } = await runDrill({ ...drill, inputs, ...changes }, given);
      signal.throwIfAborted();
      return report;
    });
  } finally {
    await dev.stop();
    await rm(dataDir, { recursive: true, force: true });
  }
}
