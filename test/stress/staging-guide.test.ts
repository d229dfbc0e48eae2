// Gives the lines of docs/guides/staging.md to a shell, in the project of `belay init`.
import { execFile } from 'node:child_process';
import { chmod, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';
import { freshEnvironment } from '../support/environment.ts';

test("the guide's commands work as printed, and so does the one that a refused token is given", async () => {
  const guide = await readFile(packageFile('docs/guides/staging.md'), 'utf8');
  const [workerLine, drillLines] = [...guide.matchAll(/```sh\n(.*?)```/gs)].map(([, lines]) => lines);
  const site = await project({
    belay: `#!/bin/sh\nexec '${process.execPath}' '${packageFile('dist/app/cli/main.js')}' "$@"\n`,
  });
  onTestFinished(() => site.remove());
  await chmod(join(site.dir, 'belay'), 0o755);
  const [env] = await Promise.all([freshEnvironment(), site.belay(['init'])]);
  const worker = site.start(workerLine.trim().split(' ').slice(1), env);
  const [, url] = await site.start(['serve', '--port', '0'], env).says('stderr', /"url":"(.*?)"/);
  await worker.says('stderr', /The worker is ready/);
  const shell = (lines: string) =>
    promisify(execFile)('sh', ['-ec', lines], {
      cwd: site.dir,
      env: { ...env, PATH: `${site.dir}:${process.env.PATH}`, STAGING_URL: url },
    });

  const weak = drillLines.replace(/--role .*\)/, '--can drill)');
  const { stderr } = await shell(weak).catch((error) => error);
  expect(stderr).toMatch(/lacks the permission "read".*"undo".*the role "finance"/s);
  expect(await readdir(site.dir)).not.toContain('credits');
  expect(drillLines).toContain(/export BELAY_TOKEN=.*\)/.exec(stderr)[0]);

  const { stdout } = await shell(drillLines);
  expect(stdout).toMatch(
    /\nLeft out of the default packs: the \d+ rules of crashes\/sigkill\. .*--allow-kill.*\nPassed\.\n$/s,
  );
}, 600_000);
