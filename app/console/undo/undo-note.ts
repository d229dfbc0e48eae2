import type { ActionRecord } from '../../../src/api/resources.ts';
import { plainMessage } from '../text/values.ts';

/** Who asked for a write's undo and what came of that, or else why the write was not made. */
export function noteOn({ status, undoBy, error }: Partial<ActionRecord>): string | undefined {
  const why = error && plainMessage(error.message);
  if (status === 'undo_failed') return `The undo${undoBy ? ` by ${undoBy}` : ''} failed: ${why}`;
  if (!undoBy) return why;
  return status === 'undone' ? `Undone by ${undoBy}` : `Being undone by ${undoBy}`;
}
