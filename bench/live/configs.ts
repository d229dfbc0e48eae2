// The configs that the tickets go through. Each is loaded as it is written, and then given the model.
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import type { Client } from 'belay-agents/client';
import { receive } from '../../examples/support/inbox.ts';
import type { Ticket as Mail } from '../../examples/support/ticket.ts';
import type { Deployment } from '../../runtime/runtime.ts';
import type { Config } from '../../src/define/config.ts';
import type { Flow } from '../../src/define/flow.ts';
import { isAgent, type Step } from '../../src/define/steps.ts';
import { packageFile } from '../../src/files/package.ts';
import type { LanguageModel } from '../../src/models/model.ts';
import { built } from '../support/child.ts';

export const CONFIG_NAMES = ['typed', 'readme', 'assistant', 'ungated'] as const;
export type ConfigName = (typeof CONFIG_NAMES)[number];

export const SETTINGS = { temperature: 0, seed: 1 };

interface Contender {
  file(): string | Promise<string>;
  /** Starts a run for the message, and gives its id. */
  send(client: Client, mail: Mail): Promise<string>;
}

const asText: Contender['send'] = async (client, { text }) =>
  (await client.runs.start({ flow: 'support', input: text })).id;
const byInbox: Contender['send'] = async (client, mail) => (await receive(client, mail)).runId;

export const CONFIGS: Record<ConfigName, Contender> = {
  typed: { file: () => packageFile('bench/live/typed.config.ts'), send: asText },
  readme: { file: copyFromReadme, send: asText },
  assistant: { file: () => packageFile('examples/support/belay.config.ts'), send: byInbox },
  ungated: { file: () => packageFile('bench/live/ungated.config.ts'), send: byInbox },
};

/** Taken from the README itself, so that what is measured cannot drift from what it shows. */
async function copyFromReadme(): Promise<string> {
  const readme = await readFile(packageFile('README.md'), 'utf8');
  // Inside the repository, where its imports resolve.
  const folder = packageFile('.bench-live/.readme');
  await mkdir(folder, { recursive: true });
  for (const name of ['belay.config.ts', 'policy.yaml']) {
    const block = new RegExp(`\`\`\`\\w+\n((?://|#) ${name}.*?)\`\`\``, 's').exec(readme)?.[1];
    if (!block) throw new Error(`README.md has no block of code that starts with a comment naming ${name}.`);
    await writeFile(join(folder, name), block);
  }
  await writeFile(join(folder, 'systems.ts'), "export * from '../../bench/live/systems.ts';\n");
  return join(folder, 'belay.config.ts');
}

/** Every agent gets this model alone, the fixed settings, and as long for a request as its run has. Nothing else changes. */
export async function loadWithModel(name: ConfigName, model: LanguageModel, limitMs: number): Promise<Deployment> {
  const { importDefault, loadDeployment } =
    await built<typeof import('../../app/process/load-config.ts')>('app/process/load-config');
  const file = await CONFIGS[name].file();
  const config = (await importDefault(file, 'config')) as Config;

  function onModel(step: Step): Step {
    if (!isAgent(step)) return step;
    const { spec } = step;
    const limits = { ...spec.limits, modelTimeoutMs: Math.max(spec.limits.modelTimeoutMs, limitMs) };
    return { ...step, spec: { ...spec, models: [model], settings: { ...spec.settings, ...SETTINGS }, limits } };
  }
  const flows = config.flows.map((flow): Flow => {
    const steps = new Map(Array.from(flow.spec.steps, ([stepName, step]) => [stepName, onModel(step)]));
    return { ...flow, spec: { ...flow.spec, steps } };
  });
  const policy = typeof config.policy === 'string' ? resolve(dirname(file), config.policy) : config.policy;
  return loadDeployment({ ...config, flows, policy });
}
