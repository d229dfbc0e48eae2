// Writes the generated parts of the manual, or with --check fails if one is out of date.
import { execFileSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { commandsPage } from './commands.ts';
import { writeDiagram } from './diagram.ts';
import { errorsPage } from './errors.ts';
import { faultsPage } from './faults.ts';
import { limitsPage } from './limits.ts';
import { optionsPage } from './options.ts';
import { routesPage } from './routes.ts';

/** What a page says above and below these marks is written by hand, and is kept. */
const GENERATED = /(?<=<!-- generated -->).*(?=<!-- end -->)/s;

const PARTS: [page: string, place: RegExp, text: string][] = [
  ['docs/reference/options.md', GENERATED, optionsPage()],
  ['docs/reference/commands.md', GENERATED, commandsPage()],
  ['docs/reference/errors.md', GENERATED, errorsPage()],
  ['docs/reference/limits.md', GENERATED, limitsPage()],
  ['docs/reference/faults.md', GENERATED, faultsPage()],
  ['docs/reference/routes.md', GENERATED, await routesPage()],
  ['docs/architecture.md', /```mermaid\nstateDiagram.*?```/s, writeDiagram()],
];

for (const [page, place, text] of PARTS) {
  const before = readFileSync(page, 'utf8');
  if (!place.test(before)) throw new Error(`${page} has lost the place for its generated part, ${place}.`);
  const input = before.replace(place, () => (place === GENERATED ? `\n\n${text}\n\n` : text));
  const after = execFileSync('biome', ['format', `--stdin-file-path=${page}`], { input, encoding: 'utf8' });
  if (after === before) continue;
  if (process.argv.includes('--check')) {
    console.error(`${page} is out of date. Run "npm run docs", and commit the result.`);
    process.exitCode = 1;
  } else writeFileSync(page, after);
}
