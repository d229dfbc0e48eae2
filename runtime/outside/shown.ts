// What people are shown of an outside agent's call.
import type { CallEvidence, KnownRead } from '../../src/api/calls.ts';
import { summaryOfCall } from '../../src/record/outside.ts';
import type { Json } from '../../src/values/json.ts';
import type { Scope } from '../invoke/invoke.ts';
import { isStored, type Known, knownTo } from './evidence.ts';

const READS_SHOWN = 10;

/** What the gate took for its evidence. Undefined for any other run. */
export async function evidenceOfCall(scope: Scope, hasMessages: boolean): Promise<CallEvidence | undefined> {
  const summary = summaryOfCall(scope.run);
  return summary && { ...summary, hasMessages, reads: (await knownTo(scope)).flatMap(readIn).slice(-READS_SHOWN) };
}

function readIn(known: Known): KnownRead[] {
  if (!isStored(known)) {
    const { kind, name = '', input = null, value } = known;
    return kind === 'tool' ? [{ name, input: input as Json, result: value as Json }] : [];
  }
  if (known.kind !== 'call-result' || !known.data.ok || known.data.actionId) return [];
  const { name, input, output, readAt = known.at.toISOString() } = known.data;
  return [{ name, input, result: output, at: readAt }];
}
