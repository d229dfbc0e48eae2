import { expect, test } from 'vitest';
import { readInputs } from '../../chaos/drill/inputs.ts';
import { saved } from './suite/support.ts';

const read = async (text) => readInputs(await saved(text, 'inputs.jsonl'));

test('a line is a scenario, or else the input itself', async () => {
  const inputs = ['text', [1, 2], { text: 'Hi', name: 'Ada' }, { input: 'Hi', language: 'en' }];
  const lines = [...inputs, { input: 'Hi', undo: true }].map((line) => JSON.stringify(line));
  expect(await read(lines.join('\n'))).toEqual([
    ...inputs.map((input, index) => ({ name: `line ${index + 1}`, input })),
    { name: 'line 5', input: 'Hi', undo: true },
  ]);
});

test.each([
  ['{"input": "Hi", "reviews": ["approve"], "remarks": "checked"}', 'There is no key "remarks"'],
  ['[{"input": "Hi"}, {"input": "Bye"}]', 'It is a list of inputs'],
  ['{"input": "Hi", "given": {"id": 1234567890123456789}}', 'The number 1234567890123456789 has too many digits'],
])('%s is refused, since it would run as something else', async (line, message) => {
  await expect(read(`"Hi"\n${line}`)).rejects.toThrow(`inputs.jsonl:2: ${message}`);
});

test('an indented list gets the way to convert it', async () => {
  await expect(read('[\n  "Hi"\n]')).rejects.toMatchObject({ fix: expect.stringContaining('jq -c') });
});
