import { armed, type Injector } from '../../../runtime/invoke/invoke.ts';
import type { Deployment } from '../../../runtime/runtime.ts';
import { suggest } from '../../../src/values/text.ts';
import { loadDeployment } from '../../process/load-config.ts';
import { findAgent, findStep, findUse, misuse, type Position } from './find.ts';
import { askCall, askFinish, askRoute } from './questions.ts';
import { Scene } from './scene.ts';
import type { GivenRun, QuickGate, QuickOptions, QuickRun } from './types.ts';

const FIELDS = [
  'flow',
  'agent',
  'input',
  'actor',
  'subject',
  'readOnly',
  'received',
  'seen',
  'earlier',
  'snapshots',
  'now',
];

export async function openQuickGate({ config }: QuickOptions): Promise<QuickGate> {
  const deployment = await loadDeployment(config);
  return { given: (run) => questionsOn(deployment, run) };
}

function questionsOn(deployment: Deployment, given: GivenRun): QuickRun {
  const { catalog } = deployment;
  const { snapshots = {} } = given;
  const unknown = Object.keys(given).find((field) => !FIELDS.includes(field));
  if (unknown) throw misuse(`given() takes no "${unknown}". ${suggest(unknown, FIELDS)}`);
  // A snapshot is given as a drill would inject it, so it meets its schema as a real one does.
  const injector: Injector = {
    around: async (site, proceed) =>
      site.kind === 'snapshot' && Object.hasOwn(snapshots, site.name) ? snapshots[site.name] : proceed(),
  };

  async function ask<T>(position: Position, question: (scene: Scene) => Promise<T>, visits?: number): Promise<T> {
    for (const name of Object.keys(snapshots)) {
      const use = findUse(catalog, position.flow.name, name);
      if (use.kind !== 'action' || !use.spec.snapshot) throw misuse(`snapshots: "${name}" takes no snapshot.`);
    }
    return armed.run(injector, async () => question(await Scene.set(deployment, given, position, visits)));
  }
  return {
    call: async (name, input = {}) => ask(findAgent(catalog, given), (scene) => askCall(scene, name, input)),
    finish: async (output, stated) => ask(findAgent(catalog, given), (scene) => askFinish(scene, output, stated)),
    route: async (step, output, stated = {}) =>
      ask(findStep(catalog, given, step), (scene) => askRoute(scene, output, stated), stated.visits),
  };
}
