import { expect, test } from 'vitest';
import { z } from 'zod';
import { describeError } from '../../src/errors/errors.ts';

test('a ZodError is described on one line, by field', () => {
  const { error } = z.object({ items: z.array(z.string('Not text')), id: z.string('No id') }).safeParse({ items: [1] });
  expect(describeError(error)).toBe('items.0: Not text; id: No id');
  expect(describeError(z.string('Not text').safeParse(1).error)).toBe('Not text');
});
