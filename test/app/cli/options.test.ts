import { expect, test } from 'vitest';
import { jsonArgument } from '../../../app/cli/options.ts';

test('JSON from a file that was saved on Windows is read as an argument', () => {
  expect(jsonArgument('\uFEFF{"text": " Hi "}\r')).toEqual({ text: ' Hi ' });
});
