import { join } from 'node:path';
import { createInterface } from 'node:readline/promises';
import type { Command } from 'commander';
import { BelayError } from '../../src/errors/errors.ts';
import { shellWord } from '../../src/values/text.ts';
import { jsonOption } from './options.ts';
import { MODEL_KINDS, type StarterModel, starterModel } from './starter-models.ts';
import { print, printError, printJson } from './terminal.ts';

export function addInitCommand(program: Command): void {
  program
    .command('init')
    .description('write a small project; no file is overwritten')
    .argument('[dir]', 'the folder to write it to (default: this one)')
    .option(
      '--model <model>',
      `one of ${MODEL_KINDS.join(', ')}, with a model as in openai:gpt-4o if you like; or <model>@<URL> for an ` +
        'OpenAI-compatible server (default: asked at a terminal, and otherwise the stand-in, which needs no API key)',
    )
    .addOption(jsonOption())
    .action(init);
}

async function init(dir = '.', { model: choice, json }: { model?: string; json?: boolean } = {}): Promise<void> {
  const { writeStarter, missingPackages } = await import('./starter.ts');
  const canAsk = !json && process.stdin.isTTY && process.stdout.isTTY && !process.env.CI;
  const model = choice === undefined && canAsk ? await askForModel() : starterModel(choice ?? 'stand-in');
  const files = writeStarter(dir, model);
  const steps = [
    ...(dir === '.' ? [] : [`cd ${quoted(dir)}`]),
    ...installSteps(missingPackages(dir, model)),
    ...(model?.setUp ?? []),
  ];
  if (json) return printJson({ files, nextSteps: [...steps, 'npx belay dev'] });

  for (const { path, isNew, isExtended } of files)
    print(isExtended ? `Added .env to ${path}` : `${isNew ? 'Wrote' : 'Kept '} ${path}`);
  print(
    '',
    `${whatTheModelNeeds(dir, model)} Next:`,
    [...steps, 'npx belay dev'].map((step) => `  ${step}`),
    '',
    'Open the link that it prints. Then, in another terminal, start a run that waits for your review:',
    `  npx belay runs start support --input '"Order A1001 was late. I want $80."' --wait`,
    '',
    `Run the cases, and then the same flow under faults${model ? '. Both make many calls to the model' : ''}:`,
    '  npx belay test',
    '  npx belay drill --flow support --inputs inputs.jsonl --pack actions',
  );
}

async function askForModel(): Promise<StarterModel | undefined> {
  printError(
    'Which model shall the agent use?',
    '  stand-in         A few rules in place of a model. It needs no API key.',
    '  openai, anthropic, google, mistral or bedrock',
    '                   A hosted model. To choose which, write as in openai:gpt-4o.',
    '  ollama           A model on this machine, such as ollama:qwen3:8b.',
    '  <model>@<URL>    Any OpenAI-compatible server.',
  );
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    for (;;) {
      // It rejects at Ctrl-C and Ctrl-D.
      const answer = await terminal.question('Model [stand-in]: ').catch(() => undefined);
      if (answer === undefined) break;
      try {
        return starterModel(answer.trim() || 'stand-in');
      } catch (error) {
        printError((error as BelayError).message, (error as BelayError).fix);
      }
    }
  } finally {
    terminal.close();
  }
  throw new BelayError('invalid_usage', 'Nothing was written.', { fix: 'Answer the question, or pass --model.' });
}

function whatTheModelNeeds(dir: string, model?: StarterModel): string {
  if (!model) return "The agent's model is a rule-based stand-in, so it needs no API key.";
  if (model.variables.length > 0) return `Set ${model.variables.join(', ')} in ${join(dir, '.env')}.`;
  return 'The model has to be able to call tools, and needs a window of at least 8,192 tokens.';
}

function installSteps(missing: string[]): string[] {
  // Belay is in no registry, where its name could be anyone's.
  const specs = missing.map((name) => (name === 'belay-agents' ? "<Belay's tarball or git URL>" : name));
  return specs.length > 0 ? [`npm install ${specs.join(' ')}`] : [];
}

function quoted(path: string): string {
  return shellWord(path) === path ? path : `-- ${shellWord(path)}`;
}
