import { randomUUID } from 'node:crypto';
import { requireControl, requirePermission } from '../../policies/access.ts';
import type { ScriptedEvent, SendEvent, SentEvent } from '../../src/api/events.ts';
import type { Caller } from '../../src/api/identity.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { filePartsIn } from '../../src/files/parts.ts';
import { limits } from '../../src/limits.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import type { Runtime } from '../runtime.ts';
import type { Tx } from '../store/database/database.ts';
import { wakeRuns } from '../store/runs/outbox.ts';
import { getRun } from '../store/runs/runs.ts';
import {
  type Audience,
  countTakers,
  countUntaken,
  expireWait,
  giveToWaiters,
  insertEvent,
  lockChannel,
} from '../store/runs/waits.ts';

/** Gives an event to the live runs that wait for it, and keeps it for those that are about to. It needs no worker. */
export async function sendEvent({ db }: Runtime, caller: Caller, event: SendEvent): Promise<SentEvent> {
  requirePermission(caller, 'notify', 'send an event');
  if (event.tenant !== caller.tenant) requirePermission(caller, 'impersonate', 'send an event to a tenant');
  return db.transaction((tx) => deliver(tx, caller, { mode: 'live', tenant: event.tenant ?? '' }, event));
}

/** No live event reaches a drill's run, so its script stands in for the world and for the clock. */
export async function endDrillWait({ db }: Runtime, caller: Caller, runId: string, end: ScriptedEvent): Promise<void> {
  requirePermission(caller, 'drill', "end a wait of a drill's run");
  const run = await getRun(db, runId);
  requireControl(caller, run, 'end a wait of a run');
  if (!run.drillId) throw new BelayError('invalid_request', `Run ${runId} belongs to no drill.`);
  await db.transaction(async (tx) => {
    if ('timedOut' in end) {
      await expireWait(tx, await lockChannel(tx, run, end.name));
      await wakeRuns(tx, [runId]);
    } else await deliver(tx, caller, run, end);
  });
}

async function deliver(tx: Tx, caller: Caller, audience: Audience, event: SendEvent): Promise<SentEvent> {
  const { name, payload = {}, id = randomUUID(), subject } = event;
  const file = filePartsIn(payload, 'payload').find(({ id: stored }) => !stored);
  if (file) {
    const fix = 'Send its key in your own store, and let a step or a tool return the file.';
    throw new BelayError('invalid_request', `${file.path}: An event belongs to no run, so it cannot hold a file.`, {
      fix,
    });
  }
  if (Buffer.byteLength(JSON.stringify(payload)) > limits.eventPayloadBytes) {
    const fix = 'Send a reference, and let a tool read the rest.';
    throw new BelayError('too_large', `The payload is over the limit of ${limits.eventPayloadBytes} bytes.`, { fix });
  }
  const channel = await lockChannel(tx, audience, name);
  const requestHash = fingerprint([name, payload, subject]);
  const content = { id, by: caller.name, payload: payload as Json };
  const stored = await insertEvent(tx, { ...audience, channel, requestHash, content, subject });
  if ((stored.requestHash ?? requestHash) !== requestHash) {
    throw new BelayError('id_conflict', `Event ${id} was sent with another name, payload or subject.`);
  }
  if (!stored.isNew) return { id, runs: await countTakers(tx, stored.seq) };

  const runIds = await giveToWaiters(tx, stored.seq);
  if (runIds.length > 0) await wakeRuns(tx, runIds);
  else if ((await countUntaken(tx, channel)) > limits.untakenEvents) {
    const problem = `${limits.untakenEvents} events named ${JSON.stringify(name)} are kept, and no run has taken them.`;
    throw new BelayError('too_large', problem, { fix: 'Check that the name is the one that a route waits for.' });
  }
  return { id, runs: runIds.length };
}
