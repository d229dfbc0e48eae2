import { setImmediate as settled } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { clearOfSuspects, takeTurn } from '../../../runtime/invoke/suspects.ts';

test('a write that has waited for one suspect ends before the next suspect begins', async () => {
  const log = [];
  const endFirst = await takeTurn(3);
  const second = takeTurn(3).then((end) => (log.push('second suspect'), end()));
  const write = clearOfSuspects(async () => {
    log.push('write sent');
    await settled();
    log.push('write stored');
  });
  await settled();
  expect(log).toEqual([]);
  endFirst();
  await Promise.all([second, write]);
  expect(log).toEqual(['write sent', 'write stored', 'second suspect']);
});
