import type { Operation } from '../../src/define/action.ts';
import { describeError, failure } from '../../src/errors/errors.ts';
import { saveFiles } from '../../src/files/statements.ts';
import { Uploads } from '../../src/files/uploads.ts';
import type { Sql } from '../../src/memory/statements.ts';
import { checkValue } from '../../src/values/conform.ts';
import { keepLoosely } from '../../src/values/kept.ts';
import { check } from '../../src/values/schema.ts';
import { type Asked, signMissedBy, signOfFailure } from '../invoke/failure-signs.ts';
import type { Outcome } from './events.ts';

/** What a target's answer shows of a write. The files in it are stored. */
export async function receiptOf(
  { outputSchema }: Operation,
  returned: unknown,
  asked: Asked,
  { db, runId }: { db: Sql; runId: string },
): Promise<Outcome> {
  const sign = outputSchema ? await signMissedBy(outputSchema, returned, asked) : signOfFailure(returned, asked);
  if (sign) {
    const fix =
      'Throw Refused where nothing was written. If this is a success, give the action an outputSchema that describes it.';
    const error = failure('result_invalid', `The receipt ${sign}, so it does not show that the write was made.`, fix);
    return { status: 'unknown', error, saved: 'perhaps' };
  }
  // The write has happened, whatever becomes of its receipt.
  const without = (why: string): Outcome => ({ status: 'applied', result: { receiptNotStored: why } });
  const receipt = await checkValue(outputSchema, returned);
  if (!receipt.ok) {
    // It fits, but the schema would round a number in it.
    if ((await check(outputSchema, returned)).ok) return without(receipt.problem);
    // It may be the body of an error, which the target has saved for this key.
    const error = failure('result_invalid', `The receipt breaks outputSchema: ${receipt.problem}.`);
    return { status: 'unknown', error, saved: 'perhaps' };
  }
  try {
    const uploads = new Uploads();
    const { json, exact } = keepLoosely(uploads.take(receipt.value, 'receipt'), 'The receipt');
    await saveFiles(db, runId, uploads.in(json));
    return { status: 'applied', result: json, exactResult: exact };
  } catch (error) {
    return without(describeError(error));
  }
}
