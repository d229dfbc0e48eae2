// Checks a call of an outside agent, and makes of it the run that carries it out.
import { randomUUID } from 'node:crypto';
import type { OutsideCall } from '../../src/api/outside.ts';
import type { Action } from '../../src/define/action.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import type { Tool } from '../../src/define/tool.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { StoredFile } from '../../src/files/content.ts';
import { Uploads } from '../../src/files/uploads.ts';
import { entry } from '../../src/record/entries.ts';
import { message } from '../../src/record/message.ts';
import { CALL_PLACE, outsideAgentOf, type StoredCall } from '../../src/record/outside.ts';
import type { RunOrigin } from '../../src/record/run-row.ts';
import { checkArguments } from '../../src/values/conform.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import { clip, suggest } from '../../src/values/text.ts';
import { parseInput, titleOf } from '../gate/values.ts';
import type { NewRun, Placement } from '../store/runs/runs.ts';
import { type ActionDraft, lockNameOf } from '../store/writes/ledger.ts';
import { linesOf, userLinesIn } from './messages.ts';

export interface OpenedCall {
  run: NewRun;
  call: StoredCall;
  files: StoredFile[];
}

/** Throws `invalid_request` or `invalid_input`. A call that the policy forbids is stored, so that the attempt is on record. */
export async function openOutsideCall(
  catalog: Catalog,
  origin: Omit<RunOrigin, 'input'> & Placement,
  { name, input: given, conversation, messages, confidence }: Omit<OutsideCall, 'agent' | 'actor' | 'subject'>,
  expected?: StoredCall['kind'],
): Promise<OpenedCall> {
  const definition = definitionOf(catalog, origin.flow, name, expected);
  const uploads = new Uploads();
  const input = await validInput(definition, given as Json, uploads);
  const call: StoredCall = { kind: definition.kind, name, input, conversation, confidence };
  const lines = messages && linesOf(catalog, messages);

  const { actor, subject, startedBy } = origin;
  const scope = { mode: 'live' as const, ...origin };
  const run: NewRun = {
    ...origin,
    input: JSON.parse(JSON.stringify(call)) as Json,
    // One user's reads must never vouch for another's write, whatever their conversations are called.
    conversation: conversation && lockNameOf(scope, 'conversation', startedBy, actor.id, conversation),
    callHash: lockNameOf(scope, 'call', actor.id, subject, name, input),
    opening: entry({ ...CALL_PLACE, turn: 0 }, 'message', {
      message: message({
        from: actor.id,
        to: outsideAgentOf(origin) as string,
        kind: 'call',
        payload: { name, input },
      }),
    }),
    // Tagged so that a model which asks again adds one only when the user has written.
    sent:
      lines &&
      entry(
        CALL_PLACE,
        'conversation',
        { conversation: lines },
        fingerprint([userLinesIn(lines), lines.findLast(({ from }) => from === 'user')]),
      ),
  };
  return { run, call, files: uploads.in(input) };
}

function definitionOf(catalog: Catalog, flow: string, name: string, expected?: StoredCall['kind']): Tool | Action {
  const kinds = expected ? [expected] : (['action', 'tool'] as const);
  const [found] = kinds.flatMap((kind) => catalog.find(flow, kind, name) ?? []);
  if (found) return found;
  const [other] = catalog.named(name);
  if (other && other.kind !== 'agent') {
    const fix = `Send it to POST /v1/${other.kind === 'tool' ? 'reads' : 'actions'}.`;
    throw new BelayError('invalid_request', `name: "${name}" is ${other.kind === 'tool' ? 'a tool' : 'an action'}.`, {
      fix,
    });
  }
  const known = catalog.definitions.flatMap((one) => (kinds.some((kind) => kind === one.kind) ? one.name : []));
  const problem = `name: There is no ${kinds.join(' or ')} ${JSON.stringify(clip(name, 64))}. ${suggest(name, [...new Set(known)])}`;
  throw new BelayError('invalid_request', problem);
}

/** In the form that is equal for equal calls. A schema's limits on a file are checked before the file is taken out. */
async function validInput(definition: Tool | Action, given: Json, uploads: Uploads): Promise<Json> {
  const valid = await checkArguments(definition.spec.inputSchema, given, 'input');
  if (!valid.ok) throw new BelayError('invalid_input', valid.problem, { fix: 'Correct the call and make it again.' });
  const input = uploads.take(valid.value.written, 'request', 'input');
  if (definition.kind === 'tool') return input;
  const read = await parseInput(definition.spec, { input });
  if (read.ok) return read.value.input;
  throw new BelayError(read.error.code, read.error.message, { fix: read.error.fix });
}

export function draftOfCall(run: Pick<RunOrigin, 'id' | 'flow' | 'input'>): ActionDraft {
  const { name, input, confidence = 0 } = run.input as StoredCall;
  const agent = outsideAgentOf(run) as string;
  return {
    ...{ ...CALL_PLACE, id: randomUUID(), runId: run.id, kind: 'write', writeId: null, inPlan: false },
    ...{ name, input, title: titleOf(name, input), agent, confidence, messagesRead: 0 },
  };
}
