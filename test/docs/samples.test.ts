import { expect, test } from 'vitest';
import { blocksOf, manual } from './pages.ts';
import { commandErrorsIn, dataErrorsIn, typeErrorsIn } from './samples.ts';

const blocks = manual.flatMap((page) => blocksOf(page));
const wrong = (language: string, code: string) => blocksOf('wrong.md', `\`\`\`${language}\n${code}\n\`\`\``);

// Each check also gets a sample that it must refuse.

test('every TypeScript sample compiles', () => {
  const sample = wrong('ts', "import { tool } from 'belay-agents';\ntool({ name: 1 });");
  expect(typeErrorsIn([...blocks, ...sample])).toEqual([expect.stringMatching(/^wrong.md:3 error/)]);
});

test('every policy and case fits its schema', () => {
  const samples = [...wrong('yaml', '# policy.yaml\nrulez: []'), ...wrong('yaml', '# cases/a.yaml\nexpcet: {}')];
  expect(dataErrorsIn([...blocks, ...samples])).toEqual([
    expect.stringContaining('rulez'),
    expect.stringContaining('expcet'),
  ]);
});

test('every command and option exists', () => {
  const sample = wrong('sh', 'npx belay runs lst\nTOKEN=$(belay token create --nmae x)');
  expect(commandErrorsIn([...blocks, ...sample])).toEqual([
    'wrong.md:2 "runs" has no command "lst"',
    'wrong.md:2 "create" has no option --nmae',
  ]);
});
