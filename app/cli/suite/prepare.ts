// Turns the paths and options of `belay test` into suites, one for each config.

import { existsSync } from 'node:fs';
import { readdir, stat } from 'node:fs/promises';
import { dirname, join, relative, resolve } from 'node:path';
import type { World } from '../../../chaos/drill/definition.ts';
import type { Case, CaseClass } from '../../../chaos/suite/case.ts';
import { generateCases } from '../../../chaos/suite/generate.ts';
import { readCases } from '../../../chaos/suite/read-cases.ts';
import type { Suite } from '../../../chaos/suite/run-cases.ts';
import { flowNamed } from '../../../runtime/runs/start.ts';
import type { Deployment } from '../../../runtime/runtime.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import { limits } from '../../../src/limits.ts';
import { fingerprint } from '../../../src/values/json.ts';
import { importDefault, loadDeployment } from '../../process/load-config.ts';

export interface SuiteChoices {
  config?: string;
  flow?: string;
  world?: string;
  sla?: string;
  class?: CaseClass[];
  grep?: string;
  candidate?: boolean;
}

export interface PreparedSuite extends Suite {
  config: string;
  deployment: Deployment;
}

const CONFIG = 'belay.config.ts';
const CASE_FILE = /\.(ya?ml|json|jsonl|ndjson)$/i;

export async function prepareSuites(paths: string[], choices: SuiteChoices): Promise<PreparedSuite[]> {
  const { flow, sla, world } = choices;
  const defaults = Object.fromEntries(
    Object.entries({ flow, sla, world: world && resolve(world) }).filter(([, value]) => value),
  );
  const suites = new Map<string, PreparedSuite>();
  const worlds = new Map<string, World>();
  const seen = new Set<string>();
  // Two examples of one flow have the same empty input.
  const isNew = (test: Case): boolean =>
    seen.size < seen.add(fingerprint([dirname(test.file), test.flow, test.input])).size;
  for (const file of new Set((await Promise.all(paths.map(filesAt))).flat())) {
    const config = choices.config ?? nearestConfig(file);
    const deployment = suites.get(config)?.deployment ?? (await loadDeployment(config));
    const suite = suites.get(config) ?? { config, deployment, catalog: deployment.catalog, cases: [] };
    suites.set(config, suite);
    for (const written of await readCases(file, suite.catalog, defaults)) {
      if (choices.candidate && !suite.catalog.candidates.has(written.flow)) continue;
      // A recorded case replays offline, so it gets no world, which could reach outside systems.
      const made = written.world && !written.recorded ? await worldOf(written, worlds) : undefined;
      const generated = written.generate
        ? generateCases(written, flowNamed(suite.catalog, written.flow)).filter(isNew)
        : [];
      suite.cases.push(
        ...[written, ...generated].filter((test) => isChosen(test, choices)).map((test) => ({ ...test, made })),
      );
    }
  }
  const chosen = [...suites.values()].filter(({ cases }) => cases.length > 0);
  const count = chosen.flatMap(({ cases }) => cases).length;
  if (count > 0 && count <= limits.suiteCases) return chosen;
  throw new BelayError('invalid_usage', `${count} cases are chosen, and a suite has 1 to ${limits.suiteCases}.`, {
    fix: `Check the paths, --grep and --class${choices.candidate ? ', and that the config has a candidate for their flow' : ''}.`,
  });
}

function isChosen(test: Case, { class: classes, grep = '' }: SuiteChoices): boolean {
  return (classes?.includes(test.class) ?? true) && test.name.toLowerCase().includes(grep.toLowerCase());
}

async function filesAt(path: string): Promise<string[]> {
  const found = await stat(path).catch(() => undefined);
  if (found?.isFile()) return [join(path)];
  const names = found ? await readdir(path, { recursive: true }) : [];
  const files = names.filter((name) => CASE_FILE.test(name) && !/(^|[/\\])(\.|node_modules[/\\])/.test(name));
  if (files.length > 0) return files.sort().map((name) => join(path, name));
  throw new BelayError('invalid_usage', `There is no case file at ${path}.`, {
    fix: 'Name a file of YAML, JSON or JSON Lines, or a folder that holds some.',
  });
}

function nearestConfig(file: string): string {
  for (let dir = dirname(resolve(file)); dir !== dirname(dir); dir = dirname(dir)) {
    if (existsSync(join(dir, CONFIG))) return relative('.', join(dir, CONFIG));
  }
  return CONFIG;
}

async function worldOf({ file, world = '' }: Case, loaded: Map<string, World>): Promise<World> {
  const path = resolve(dirname(file), world);
  if (!existsSync(path)) {
    throw new BelayError('invalid_file', `${file} names the world ${path}, which is not there.`, {
      fix: 'Its path is relative to the case file.',
    });
  }
  const made: World = loaded.get(path) ?? (await importDefault(path, 'world'));
  loaded.set(path, made);
  if (made.setup || made.observe || made.invariants || made.ignore || made.idFields) return made;
  throw new BelayError(
    'invalid_definition',
    `The default export of ${path} has no setup, observe, invariants or ignore.`,
  );
}
