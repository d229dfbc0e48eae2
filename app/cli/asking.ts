import { createInterface } from 'node:readline/promises';
import { BelayError } from '../../src/errors/errors.ts';

async function agrees(question: string): Promise<boolean> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  // It rejects at Ctrl+C and Ctrl+D.
  const answer = await terminal.question(`${question} [y/N] `).catch(() => '');
  terminal.close();
  return /^y(es)?$/i.test(answer.trim());
}

/** For a command that acts on many things. Where nobody can be asked, only `--yes` lets it go on. */
export async function requireYes(question: string, { json, yes }: { json?: boolean; yes?: boolean }): Promise<void> {
  if (yes || (!json && process.stdin.isTTY && (await agrees(question)))) return;
  throw new BelayError('invalid_usage', 'Nothing was changed.', { fix: 'Answer "y" at a terminal, or pass --yes.' });
}
