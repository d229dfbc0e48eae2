// Takes a call of an outside agent, and stores it as a run, unless that has been done before.
import { randomUUID } from 'node:crypto';
import { actorFor, agentFor, requirePermission } from '../../policies/access.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { OutsideCall } from '../../src/api/outside.ts';
import type { Actor } from '../../src/define/context.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { StoredFile } from '../../src/files/content.ts';
import { fileIdsIn } from '../../src/files/parts.ts';
import { readFiles, saveFiles } from '../../src/files/statements.ts';
import { isOpen } from '../../src/record/action-row.ts';
import { outsideFlowName, type StoredCall } from '../../src/record/outside.ts';
import type { TraceContext } from '../../src/record/run-row.ts';
import { fingerprint } from '../../src/values/json.ts';
import type { Runtime } from '../runtime.ts';
import { runIdIn } from '../store/access/tenants.ts';
import type { Queryable } from '../store/database/database.ts';
import { latestCallsOf, latestSameCall, moveCall } from '../store/runs/calls.ts';
import { append } from '../store/runs/journal.ts';
import { findStart } from '../store/runs/listings.ts';
import { findRequest, saveRequest } from '../store/runs/requests.ts';
import { insertRun, lockRun } from '../store/runs/runs.ts';
import { actionsOfRun, insertAction } from '../store/writes/ledger.ts';
import { startingRun } from '../telemetry/run-spans.ts';
import { isMeantAgain } from './asked-before.ts';
import { draftOfCall, type OpenedCall, openOutsideCall } from './open.ts';

export interface TakenCall {
  runId: string;
  /** False if the caller had asked for it before. */
  created: boolean;
}

export async function takeCall(
  runtime: Runtime,
  caller: Caller,
  {
    kind,
    key,
    onlyFind,
    traceContext,
    ...request
  }: OutsideCall & { kind: StoredCall['kind']; key?: string; onlyFind?: boolean; traceContext?: TraceContext },
): Promise<TakenCall> {
  const { db, policy } = runtime;
  requirePermission(caller, 'propose', `call ${kind === 'tool' ? 'a tool' : 'an action'}`);
  const { agent: named, actor: given, subject = null, ...call } = request;
  const actor = actorFor(caller, given as Actor | undefined);
  // A retry may come with a longer conversation, or from a new one, and is still the same request.
  const requestHash = fingerprint([kind, named ?? caller.agent, call.name, call.input, given, subject]);
  const own = `call-${key ?? randomUUID().replaceAll('-', '')}`;
  const id = caller.tenant === undefined ? own : await runIdIn(db, caller.tenant, own);

  // Before validation: a retry must get its answer even if the config has changed since.
  const first = key && (await runUnder(runtime, id, requestHash));
  if (first) return { runId: first, created: false };

  const flow = outsideFlowName(agentFor(policy, caller, named));
  const origin = {
    id,
    flow,
    requestHash,
    actor,
    tenant: actor.tenant ?? '',
    subject,
    readOnly: false,
    startedBy: caller.name,
  };
  const opened = await openOutsideCall(runtime.catalog, origin, call, kind);
  const joined = await callToJoin(runtime, opened);
  if (joined) {
    if (key) await saveRequest(db, id, { requestHash, answer: joined }, { runIds: [joined] });
    return { runId: joined, created: false };
  }
  if (onlyFind) throw new BelayError('not_found', 'No such call is open, or was made under that Idempotency-Key.');

  const created = await startingRun({ runId: id, flow, mode: 'live' }, (context = traceContext) =>
    db.transaction(async (tx) => {
      if (!(await insertRun(tx, { ...opened.run, traceContext: context }))) return false;
      await saveFiles(tx, id, [...opened.files, ...(await filesReferredTo(tx, opened))]);
      // Now, so that the caller has a write to wait for even while no worker is up.
      if (kind === 'action') await insertAction(await lockRun(tx, id), draftOfCall(opened.run));
      return true;
    }),
  );
  return { runId: created ? id : ((await runUnder(runtime, id, requestHash)) as string), created };
}

/** A model passes on a file that it has read by its reference, and the file is with the run of that read. */
async function filesReferredTo(db: Queryable, { run, call, files }: OpenedCall): Promise<StoredFile[]> {
  const ids = fileIdsIn(call.input).filter((id) => !files.some((file) => file.id === id));
  if (ids.length === 0 || !run.conversation) return [];
  return readFiles(db, await latestCallsOf(db, run.conversation), ids);
}

/** The run that an Idempotency-Key has started, or has joined. */
async function runUnder({ db }: Runtime, id: string, requestHash: string): Promise<string | undefined> {
  const [started, joined] = await Promise.all([findStart(db, id), findRequest(db, id)]);
  if (started?.isRemoved) {
    throw new BelayError('not_found', `That Idempotency-Key was used for run ${id}, whose record has been removed.`, {
      fix: 'The call is not made again. Use a new key for a new call.',
    });
  }
  const earlier = started ?? joined;
  if (earlier && earlier.requestHash !== requestHash)
    throw new BelayError('id_conflict', 'That Idempotency-Key was used for another call.');
  return started ? id : (joined?.answer as string | undefined);
}

/**
 * A model that is told to wait asks again, under a new key. It gets the call that it is waiting for. Once a write has ended, the
 * gate decides what asking again means.
 */
async function callToJoin({ db, catalog }: Runtime, { run, call }: OpenedCall): Promise<string | undefined> {
  const same = await latestSameCall(db, run);
  if (!same) return undefined;
  if (call.kind === 'tool') {
    // What a reviewer has let it read is handed over once. Any other read is simply made again.
    if (!same.wasReviewed || same.toldAt) return undefined;
    // Its result is evidence where a model has seen it.
    if (run.conversation && run.conversation !== same.conversation) await moveCall(db, same.id, run.conversation);
    return same.id;
  }
  const [write] = same.closedAt ? [] : await actionsOfRun(db, same.id);
  if (!write || !isOpen(write) || isMeantAgain(catalog, run, same)) return undefined;
  // Its reviewer and its guards should know what the user has said since.
  if (run.sent && same.conversation === run.conversation) await append(db, same.id, run.sent);
  return same.id;
}
