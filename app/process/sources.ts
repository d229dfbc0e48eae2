// The files that a config was loaded from, so that a change to one can be noticed.
import { Session } from 'node:inspector';
import { createRequire } from 'node:module';
import { dirname, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { packageFile } from '../../src/files/package.ts';
import { envFileIn } from './env-file.ts';

/** With the policy, `.env`, and each file outside Belay and node_modules that this process has imported. Some may not exist. */
export function sourcesOf(config: string, policyFile?: string): string[] {
  const imported = [...Object.keys(createRequire(import.meta.url).cache), ...nativeModules()].filter(
    (file) => !file.includes(`${sep}node_modules${sep}`) && !file.startsWith(packageFile('dist')),
  );
  const own = [resolve(config), envFileIn(dirname(config)), resolve(dirname(config), 'tsconfig.json')];
  return [...new Set([...own, ...(policyFile ? [policyFile] : []), ...imported])];
}

/** Node shows its cache of ES modules to nobody, but a debugger that attaches is told of every script. */
function nativeModules(): string[] {
  const files: string[] = [];
  const session = new Session();
  session.connect();
  session.on('Debugger.scriptParsed', ({ params: { url } }) => {
    if (url.startsWith('file:')) files.push(fileURLToPath(url));
  });
  session.post('Debugger.enable');
  session.disconnect();
  return files;
}
