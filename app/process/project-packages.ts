// Lets a config import `belay-agents` and `zod` even if its project has not installed them.
import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join, resolve, sep } from 'node:path';
import { packageFile } from '../../src/files/package.ts';

/** Whether a file in `dir` finds the package in a node_modules at or above it. */
export function isInstalled(name: string, dir: string): boolean {
  const here = resolve(dir);
  return existsSync(join(here, 'node_modules', name)) || (dirname(here) !== here && isInstalled(name, dirname(here)));
}

export function isInBelay(dir: string): boolean {
  return `${resolve(dir)}${sep}`.startsWith(packageFile(sep));
}

/**
 * Our own copies, by import name, of those that the project lacks. pnpm hides our zod from it, and a Belay that is
 * installed globally is itself out of its reach.
 */
export function lentPackages(dir: string): Record<string, string> {
  const own = createRequire(import.meta.url);
  const lent: Record<string, string> = {};
  if (!isInstalled('zod', dir)) lent.zod = dirname(own.resolve('zod/package.json'));
  // Files of the package itself, such as its examples, find it by its name.
  if (isInstalled('belay-agents', dir) || isInBelay(dir)) return lent;
  const { exports } = JSON.parse(readFileSync(packageFile('package.json'), 'utf8')) as { exports: object };
  for (const name of Object.keys(exports).map((path) => join('belay-agents', path))) lent[name] = own.resolve(name);
  return lent;
}
