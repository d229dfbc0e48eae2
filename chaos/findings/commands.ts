// The commands of a finding. They hold the whole reproduction, so that they work wherever the project is checked out.
import { shellWord } from '../../src/values/text.ts';
import type { Judged } from '../drill/measured.ts';
import type { Reproduction } from './finding.ts';

export function commandsFor(
  id: string,
  { name, input, rules }: Pick<Judged, 'name' | 'input' | 'rules'>,
  { commandArguments, inputs }: { commandArguments?: readonly string[]; inputs: readonly string[] },
): Pick<Reproduction, 'command' | 'case_command'> {
  if (!commandArguments || rules.length === 0) return {};
  const isClear = inputs.indexOf(name) === inputs.lastIndexOf(name) && !/^-|\p{C}/u.test(name);
  const words = [
    ...['npx', 'belay', 'drill', ...commandArguments],
    ...['--only', isClear ? name : `${input + 1}`],
    ...rules.flatMap((rule) => ['--rule', JSON.stringify(rule)]),
  ];
  const file = `cases/${id.replace(/[^\w.-]/g, '_').slice(0, 100)}.yaml`;
  return { command: commandLine(words), case_command: commandLine([...words, '--case', file]) };
}

/** For a POSIX shell. */
export function commandLine(words: readonly string[]): string {
  return words.map((word) => (/^--[a-z-]+$/.test(word) ? word : shellWord(word))).join(' ');
}
