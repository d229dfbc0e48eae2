import { randomUUID } from 'node:crypto';
import { actorFor, agentFor, requireOwnDrill, requirePermission } from '../../policies/access.ts';
import type { Trial } from '../../src/api/drills.ts';
import type { Caller } from '../../src/api/identity.ts';
import type { OutsideCall } from '../../src/api/outside.ts';
import type { RunStatus, StartRun } from '../../src/api/resources.ts';
import { schemasWrittenBy } from '../../src/define/agent.ts';
import { STABLE } from '../../src/define/candidate.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import type { Actor } from '../../src/define/context.ts';
import type { Flow } from '../../src/define/flow.ts';
import { outsideFlow } from '../../src/define/outside-flow.ts';
import { isAgent, isEach, isParallel, type Step } from '../../src/define/steps.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { StoredFile } from '../../src/files/content.ts';
import { fileIdsIn, filePartsIn } from '../../src/files/parts.ts';
import { saveFiles } from '../../src/files/statements.ts';
import { Uploads } from '../../src/files/uploads.ts';
import { limits } from '../../src/limits.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { type Entry, entry } from '../../src/record/entries.ts';
import { asPayload, message } from '../../src/record/message.ts';
import { isOutside, outsideAgentOf } from '../../src/record/outside.ts';
import type { RunOrigin, TraceContext } from '../../src/record/run-row.ts';
import { type Carried, originalOf, receive, type Trail } from '../../src/values/carried.ts';
import { checkValue } from '../../src/values/conform.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import type { Checked } from '../../src/values/schema.ts';
import { suggest } from '../../src/values/text.ts';
import { doubtAboutCopy } from '../../src/values/worked-out.ts';
import { openOutsideCall } from '../outside/open.ts';
import { candidateOf, drawForCanary } from '../releases/canary.ts';
import type { Runtime } from '../runtime.ts';
import { runIdIn } from '../store/access/tenants.ts';
import type { Queryable } from '../store/database/database.ts';
import type { RemovedRun } from '../store/retention/remains.ts';
import { isArmed } from '../store/runs/drills.ts';
import { findStart } from '../store/runs/listings.ts';
import { getRun, insertRun, type Placement } from '../store/runs/runs.ts';
import { startingRun } from '../telemetry/run-spans.ts';
import { insertRunWithFiles } from './files.ts';

export interface Started {
  id: string;
  status: RunStatus;
  created: boolean;
}

/** Stores a run and queues its workflow. The same id and request again return the first run, also after it has closed. */
export async function startRun(
  runtime: Runtime,
  caller: Caller,
  request: StartRun & { traceContext?: TraceContext },
  drill?: { id: string; trial: Trial; candidate?: boolean },
): Promise<Started> {
  const { db, catalog } = runtime;
  const { subject = null, readOnly = false } = request;
  requirePermission(caller, drill ? 'drill' : 'start', 'start a run');
  const actor = actorFor(caller, request.actor as Actor | undefined);
  const named = request.actor ? actor : caller.tenant === undefined ? undefined : { tenant: caller.tenant };
  const requestHash = fingerprint([caller.name, request.flow, request.input, named, subject, readOnly]);
  const id = await idOfNewRun(runtime, caller, request.id);

  async function existing(): Promise<Started | undefined> {
    const run = await findStart(db, id);
    if (run && !(run.isRemoved ? await mayRepeat(catalog, run, request) : run.requestHash === requestHash)) {
      throw new BelayError('id_conflict', `Run ${id} was started with another request.`);
    }
    return run && { id, status: run.status, created: false };
  }
  // Before validation: a repeat must get its answer even if the flow has changed since.
  const first = request.id === undefined ? undefined : await existing();
  if (first) return first;

  const uploads = new Uploads();
  const flow = drill ? flowToDrill(runtime, caller, request.flow) : flowNamed(catalog, request.flow);
  const input = await withoutFiles(flow, request.input, uploads);
  const tenant = actor.tenant ?? '';
  const placement: Placement = drill
    ? {
        mode: await modeInDrill(db, caller, id, drill),
        drillId: drill.id,
        trial: drill.trial,
        variant: drill.candidate ? candidateOf(catalog, request.flow).version : STABLE,
      }
    : await drawForCanary(runtime, { flow: request.flow, id, tenant, subject });
  const origin = {
    id,
    flow: request.flow,
    input,
    requestHash,
    actor,
    tenant,
    subject,
    readOnly,
  };
  const checked = await openingOf(catalog, { ...origin, startedBy: caller.name, ...placement });
  const run = isOutside(checked)
    ? (await openOutsideCall(catalog, checked, checked.input as OutsideCall & Json)).run
    : checked;
  const files = filesKept(uploads, input, run);
  const observed = { runId: id, flow: run.flow, mode: run.mode ?? 'live' };
  const created = await startingRun(observed, (traceContext = request.traceContext) => {
    if (!drill) return insertRunWithFiles(db, { ...run, traceContext }, files);
    return db.transaction(async (tx) => {
      if (!(await isArmed(tx, drill.id))) throw new BelayError('drill_ended', `Drill ${drill.id} is over.`);
      const isNew = await insertRun(tx, { ...run, traceContext });
      if (isNew) await saveFiles(tx, id, files);
      return isNew;
    });
  });
  return created ? { id, status: 'running', created } : ((await existing()) as Started);
}

/** Each run of a drill has a mode of its own, unless it is to share its keys, totals, resources and memory with another. */
async function modeInDrill(
  db: Queryable,
  caller: Caller,
  runId: string,
  { id, trial: { beside } }: { id: string; trial: { beside?: string } },
): Promise<`drill:${string}`> {
  if (beside === undefined) return `drill:${runId}`;
  const other = await getRun(db, beside);
  if (other.drillId !== id) throw new BelayError('invalid_request', `beside: Run ${beside} is not in this drill.`);
  requireOwnDrill(caller, other, 'start a run beside another');
  return other.mode as `drill:${string}`;
}

async function idOfNewRun({ db }: Runtime, { tenant }: Caller, chosen: string | undefined): Promise<string> {
  if (chosen === undefined || tenant === undefined) return chosen ?? randomUUID();
  const id = await runIdIn(db, tenant, chosen);
  if (id.length <= limits.idChars) return id;
  throw new BelayError('invalid_request', `id: With the tenant in front, it has over ${limits.idChars} characters.`);
}

/** A schema's limits on a file, such as its length, are checked here. From then on it meets only the reference. */
async function withoutFiles({ spec }: Flow, input: unknown, uploads: Uploads): Promise<Json> {
  const taken = uploads.take(input, 'request', 'input');
  if (taken === input) return input as Json;
  const first = spec.steps.get(spec.start);
  const asSent = await checkValue(
    spec.inputSchema ?? (isAgent(first) ? first.spec.inputSchema : undefined),
    input,
    'input',
  );
  if (!asSent.ok) throw new BelayError('invalid_input', asSent.problem);
  return taken as Json;
}

/** A schema picks the fields that it wants, but a file that it leaves out would reach nobody. */
function filesKept(uploads: Uploads, sent: Json, { input }: Pick<Opened, 'input'>): StoredFile[] {
  const parts = filePartsIn(sent, 'input');
  const kept = parts.length > 0 ? fileIdsIn(input) : [];
  const dropped = parts.find(({ id = '' }) => !kept.includes(id));
  if (!dropped) return uploads.in(input);
  const fix = 'Declare the field with file().';
  throw new BelayError('invalid_input', `${dropped.path}: The flow's schema has no place for this file.`, { fix });
}

/** A removed run is known by the input that it had stored, which had its defaults filled in. */
async function mayRepeat({ flows }: Catalog, run: RemovedRun, { flow: name, input }: StartRun): Promise<boolean> {
  if (run.mayHaveHad(name, input)) return true;
  const flow = flows.get(name);
  const stored = flow && withoutFiles(flow, input, new Uploads()).then((taken) => validInput(flow, taken));
  const valid = await stored?.catch(() => undefined);
  return valid !== undefined && run.mayHaveHad(name, valid.input.json);
}

export type Opened = RunOrigin & Placement & { opening: Entry<'message'> };

/** Checks the input against the run's version of its flow. `trail`: if it comes from another run. Throws `invalid_input`. */
export async function openingOf(catalog: Catalog, run: RunOrigin & Placement, trail?: Trail): Promise<Opened> {
  const flow = catalog.flow({ variant: STABLE, ...run }) as Flow;
  const { input, payload } = await validInput(flow, run.input, trail);
  const opening = entry({ strand: MAIN_STRAND, visit: 1, turn: 0, call: 0 }, 'message', {
    message: message({
      from: run.actor.id,
      to: flow.spec.start,
      kind: 'request',
      ...asPayload(payload),
      confidence: 1,
    }),
    input: input.trail?.conversions && originalOf(input),
    '~inputTrail': input.trail,
  });
  const isConversation = [...flow.spec.steps.values()].some((step) => isAgent(step) && step.spec.conversational);
  return { ...run, input: input.json, opening, isAwaited: isConversation && (run.mode ?? 'live') === 'live' };
}

/** A drill can also play the calls of an outside agent, as the inputs of its flow. */
export function flowToDrill({ catalog, policy }: Runtime, caller: Caller, name: string): Flow {
  const agent = outsideAgentOf({ flow: name });
  return agent === undefined ? flowNamed(catalog, name) : outsideFlow(agentFor(policy, caller, agent));
}

export function flowNamed({ flows }: Catalog, name: string): Flow {
  const flow = flows.get(name);
  if (flow) return flow;
  throw new BelayError(
    'unknown_flow',
    `flow: there is no flow ${JSON.stringify(name)}. ${suggest(name, [...flows.keys()])}`,
  );
}

/** The run's input with its defaults filled in, and the first step's message, which that step parses for itself. */
export async function validInput(
  { spec }: Flow,
  given: Json | undefined,
  trail?: Trail,
): Promise<Record<'input' | 'payload', Carried>> {
  if (given == null || (typeof given === 'string' && given.trim() === '')) {
    throw new BelayError('invalid_input', 'input: It is missing or empty.');
  }
  const forFlow = await receive(spec.inputSchema, { json: given, trail }, 'input');
  if (!forFlow.ok) throw new BelayError('invalid_input', forFlow.problem);
  const payload = forFlow.value;
  const forStep = await checkStepInput(spec.steps.get(spec.start), payload);
  if (!forStep.ok) throw new BelayError('invalid_input', forStep.problem);
  return { input: spec.inputSchema ? payload : forStep.value, payload };
}

export async function checkStepInput(step: Step | undefined, payload: Carried): Promise<Checked<Carried>> {
  if (isAgent(step)) {
    const doubt = await doubtAboutCopy(schemasWrittenBy(step), payload.json, payload.trail?.workedOut);
    return doubt ? { ok: false, problem: doubt } : receive(step.spec.inputSchema, payload, 'input');
  }
  if (isParallel(step)) {
    // Each member parses the message for itself.
    const parsed = await Promise.all(Object.values(step.steps).map((member) => checkStepInput(member, payload)));
    return parsed.find(({ ok }) => !ok) ?? { ok: true, value: payload };
  }
  if (!isEach(step)) return { ok: true, value: payload };
  if (Array.isArray(payload.json) && payload.json.length <= limits.eachItems) return { ok: true, value: payload };
  return { ok: false, problem: `input: Expected a list of at most ${limits.eachItems} items.` };
}
