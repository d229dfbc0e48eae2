import type { Command } from 'commander';
import { shellWord } from '../../src/values/text.ts';
import { print } from './terminal.ts';

export function addInitCommand(program: Command): void {
  program
    .command('init [dir]')
    .description('write a small project that runs with no API key; no file is overwritten')
    .action(init);
}

async function init(dir = '.'): Promise<void> {
  const { writeStarter, missingPackages } = await import('./starter.ts');
  const files = writeStarter(dir);
  print(...files.map(({ path, isNew }) => `${isNew ? 'Wrote' : 'Kept '} ${path}`));

  const steps = [...(dir === '.' ? [] : [`cd ${quoted(dir)}`]), ...installSteps(missingPackages(dir))];
  print(
    '',
    "The agent's model is a rule-based stand-in, so it needs no API key. Next:",
    ...[...steps, 'npx belay dev'].map((step) => `  ${step}`),
    '',
    'Open the link that it prints. Then, in another terminal, start a run that waits for your review:',
    `  npx belay runs start support --input '"Order A1001 was late. I want $80."' --wait`,
    '',
    'Run the cases, and then the same flow under faults:',
    '  npx belay test',
    '  npx belay drill --flow support --inputs inputs.jsonl --pack actions',
  );
}

function installSteps(missing: string[]): string[] {
  // Belay is in no registry, where its name could be anyone's.
  const specs = missing.map((name) => (name === 'zod' ? 'zod@4' : "<Belay's tarball or git URL>"));
  return specs.length > 0 ? [`npm install ${specs.join(' ')}`] : [];
}

function quoted(path: string): string {
  return shellWord(path) === path ? path : `-- ${shellWord(path)}`;
}
