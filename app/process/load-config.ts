import { existsSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import { createJiti, type Jiti } from 'jiti';
import { stringify } from 'yaml';
import { compilePolicy } from '../../policies/language/compile.ts';
import { OPERATOR, PUBLIC } from '../../policies/permissions.ts';
import type { Policy } from '../../policies/policy.ts';
import { checkScheduledInputs } from '../../runtime/runs/scheduled.ts';
import type { Deployment } from '../../runtime/runtime.ts';
import { Catalog } from '../../src/define/catalog.ts';
import { DefinitionChecks } from '../../src/define/checks.ts';
import { type Config, defineConfig } from '../../src/define/config.ts';
import { type WebhookSpec, webhookSpecs } from '../../src/define/webhook.ts';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { readTextFile } from '../../src/files/text-file.ts';
import { isRecord } from '../../src/values/json.ts';
import { loadEnvFile } from './env-file.ts';
import { isInBelay, lentPackages } from './project-packages.ts';

/**
 * Loads and checks a config, given as a file's path or as its value, and the policy that it names or else the one in
 * `policyFile`. `notes` are what is legal in the policy but suspect.
 */
export async function loadDeployment(
  source: string | Config,
  policyFile?: string,
): Promise<Deployment & { notes: string[] }> {
  const config = defineConfig(typeof source === 'string' ? await importConfig(resolve(source)) : source);
  const catalog = new Catalog(config);
  await checkScheduledInputs(catalog);
  const compile = (file: string, text: string): Deployment & { notes: string[] } => {
    const compiled = compilePolicy({ file, text }, catalog);
    return { ...compiled, webhooks: withKnownRoles(webhookSpecs(config.webhooks), compiled.policy) };
  };
  const policy = policyFile ?? config.policy ?? {};
  if (typeof policy !== 'string') return compile('policy', stringify(policy));
  const isBesideConfig = typeof source === 'string' && policyFile === undefined;
  const path = resolve(isBesideConfig ? dirname(source) : '.', policy);
  const text = await readTextFile(path).catch((error: unknown) => {
    const fix = `Its path is relative to the ${isBesideConfig ? 'config file' : 'working directory'}.`;
    throw new BelayError('invalid_policy', `The policy ${path} cannot be read: ${describeError(error)}.`, { fix });
  });
  return { ...compile(shortPath(path), text), policyFile: path };
}

/** Throws if a webhook names an unknown role, since nobody would notice that it never fires. */
function withKnownRoles(webhooks: WebhookSpec[], policy: Policy): WebhookSpec[] {
  if (!policy.roles) return webhooks;
  const known = [...new Set([...policy.roles.keys(), policy.escalations.by, OPERATOR, PUBLIC])];
  for (const { name, roles = [] } of webhooks) {
    for (const role of roles) new DefinitionChecks('Webhook', name).oneOf('an entry of roles', role, known);
  }
  return webhooks;
}

async function importConfig(path: string): Promise<Config> {
  await loadEnvFile(dirname(path));
  const exported = await importDefault(path, 'config');
  if (['flows', 'actions', 'tools'].some((key) => key in exported)) return exported as Config;
  throw new BelayError('invalid_config', `${shortPath(path)} has no config as its default export.`);
}

/** Loads a TypeScript or JavaScript file that the option `--<option>` has named. */
export async function importDefault(file: string, option: string): Promise<object> {
  const path = resolve(file);
  if (!existsSync(path)) {
    throw new BelayError('invalid_config', `There is no ${option} at ${path}.`, { fix: `Name one with --${option}.` });
  }
  const { jiti, tsconfigProblem } = loaderFor(dirname(path));
  let exported: unknown;
  try {
    exported = await jiti.import(path, { default: true });
  } catch (cause) {
    // Not `instanceof`, since the config may have loaded its own copy of this package.
    const { name, code, message, fix } = (cause ?? {}) as BelayError;
    if (name === 'BelayError') throw new BelayError(code, message, { fix });
    const ignored = tsconfigProblem ? ` The paths of tsconfig.json were not used: ${tsconfigProblem}` : '';
    const options = { cause, fix: `Mend the error in the ${option}, or in a file that it imports.${ignored}` };
    throw new BelayError('invalid_config', `${shortPath(path)} does not load: ${describeError(cause)}`, options);
  }
  if (isRecord(exported)) return exported;
  throw new BelayError('invalid_config', `${shortPath(path)} has no ${option} as its default export.`);
}

/** Follows the `paths` of the tsconfig.json at or above `dir`. */
function loaderFor(dir: string): { jiti: Jiti; tsconfigProblem?: string } {
  const alias = lentPackages(dir);
  try {
    // Belay's own paths lead its examples to the source, and they are to run on the build.
    return { jiti: createJiti(import.meta.url, { alias, tsconfigPaths: !isInBelay(dir) && dir }) };
  } catch (error) {
    // It may extend a package that a production install leaves out, which is no harm to a config that uses no path.
    return { jiti: createJiti(import.meta.url, { alias }), tsconfigProblem: describeError(error) };
  }
}

function shortPath(path: string): string {
  const nearby = relative('.', path);
  return nearby.startsWith('..') ? path : nearby;
}
