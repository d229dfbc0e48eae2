// The half of the gate that runs users' code. It holds no lock and stores nothing.

import { forbidsUse } from '../../policies/permissions.ts';
import { type Facts, factsOf } from '../../policies/verdict.ts';
import type { ActionSpec } from '../../src/define/action.ts';
import { BelayError, describeError, type Failure, failure, failureOf } from '../../src/errors/errors.ts';
import { JUDGED_SCHEMA } from '../../src/guards/ready-made.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { asText, fingerprint, type Json, toJson } from '../../src/values/json.ts';
import { check } from '../../src/values/schema.ts';
import { cleanText, clip } from '../../src/values/text.ts';
import { type Invoked, invoke, type Scope } from '../invoke/invoke.ts';
import { contextOf } from '../store/runs/runs.ts';
import { type ActionDraft, isKept, type KeyHolder, keyHolders, lockNameOf } from '../store/writes/ledger.ts';
import type { WriteShare } from '../store/writes/shares.ts';
import { driftIn, evidenceAt, type GuardResults, runGuards } from './guards.ts';
import { Records } from './records.ts';
import { checkSources } from './sources.ts';
import { measureShares } from './totals.ts';

export interface Inspection extends GuardResults {
  /** A draft if it has no row yet. */
  write: ActionDraft | ActionRow;
  input: Json;
  title: string;
  before: Json;
  /** The state that the action expects to leave, for a reviewer. */
  preview?: Json;
  /** Set if the write must not go ahead, whatever the rules say. */
  denial?: Failure;
  /** The denial is only that the snapshot could not be read. */
  unreadable?: boolean;
  /** The lock names of its business key and its resource. */
  key?: string;
  resource?: string;
  /** With no resource: those of the records that it is judged on, or ever was. */
  records: string[];
  /** The earlier write with the same business key and the same input. */
  originalId?: string;
  /** What it adds to each of the policy's totals. */
  shares: WriteShare[];
}

interface InspectOptions {
  /** Judge by this snapshot instead of reading one. */
  before?: { value: Json };
  /** The input is a reviewer's, and so is evidence itself. */
  edit?: boolean;
  now?: Date;
}

export async function inspect(
  scope: Scope,
  write: Inspection['write'],
  options: InspectOptions = {},
): Promise<Inspection> {
  const { runtime, run } = scope;
  const { name, agent, title, input } = write;
  const inspection: Inspection = {
    write,
    input,
    title,
    before: null,
    fired: [],
    concerns: [],
    shares: [],
    records: [],
  };
  const deny = (denial: Failure): Inspection => ({ ...inspection, denial });

  const action = runtime.catalog.find(run, 'action', name);
  if (!action) return deny(failure('definition_gone', `There is no action "${name}".`, 'List it in the config.'));
  const { spec } = action;
  const forbidden = forbidsUse(runtime.policy, run, agent, action);
  if (forbidden) return deny(forbidden);

  const parsed = await parseInput(spec, input);
  if (!parsed.ok) return deny(parsed.error);
  const { value } = parsed.value;
  inspection.input = parsed.value.json;
  inspection.title = titleOf(action.name, spec, value);
  try {
    inspection.key = spec.key && lockNameOf(run, 'key', name, required('key', spec.key(value, contextOf(run))));
    inspection.resource =
      spec.resource && lockNameOf(run, 'resource', required('resource', spec.resource(value, contextOf(run))));
  } catch (error) {
    return deny(failure('invalid_definition', `The key or resource of "${name}" failed: ${describeError(error)}`));
  }

  // A repeat is judged on the state that the first write saw. On today's, which holds that write, a guard would deny it.
  const holders = inspection.key ? await keyHolders(runtime.db, inspection.key, write.id) : [];
  const original = sameInputAmong(holders, inspection.input);
  inspection.originalId = original?.id;
  const known = original && !isKept(original) ? { value: original.before } : options.before;
  const records = new Records();
  const watched = spec.resource ? spec : records.watch(spec);
  const before = known ? { ok: true as const, ...known } : await readSnapshot(scope, name, watched, value);
  if (!before.ok) return { ...deny(before.error), unreadable: before.error.class === 'environment' };
  inspection.before = before.value;

  Object.assign(inspection, await askGuards(scope, inspection, { ...options, spec: watched, input: value }));
  const held = 'records' in write && !spec.resource ? write.records : [];
  inspection.records = [...new Set([...held, ...records.names.map((one) => lockNameOf(run, 'record', one))])];
  if (!inspection.objection) inspection.preview = previewOf(spec, inspection);
  return { ...inspection, ...(await measureShares(scope, name, factsOfInspection(run, inspection))) };
}

export function factsOfInspection(run: RunRow, { write, input, before }: Inspection): Facts {
  return factsOf(run, { input, before, agent: write.agent, confidence: write.confidence });
}

export function sameInputAmong<Holder extends KeyHolder>(holders: Holder[], input: Json): Holder | undefined {
  return holders.find((holder: KeyHolder) =>
    isKept(holder) ? holder.hadInput(input) : fingerprint(holder.input) === fingerprint(input),
  );
}

/** The input as users' code gets it, and as it is stored. */
export async function parseInput(spec: ActionSpec, input: unknown): Promise<Invoked<{ value: unknown; json: Json }>> {
  const first = await check(spec.inputSchema, input);
  if (!first.ok) return { ok: false, error: failure('invalid_input', first.problem) };
  try {
    const json = toJson(first.value, 'The input');
    // The stored form is parsed again before each attempt, and so is a reviewer's edit of it.
    const second = await check(spec.inputSchema, json);
    if (second.ok && fingerprint(toJson(second.value, 'The input')) === fingerprint(json)) {
      return { ok: true, value: { value: second.value, json } };
    }
    const fix = 'Move conversions, such as dollars to cents, from inputSchema into execute.';
    throw new BelayError('invalid_definition', 'inputSchema does not give back its own output unchanged.', { fix });
  } catch (error) {
    return { ok: false, error: failureOf(error) };
  }
}

export async function readSnapshot(
  scope: Scope,
  name: string,
  spec: ActionSpec,
  input: unknown,
): Promise<Invoked<Json>> {
  const { snapshot, snapshotSchema, timeoutMs } = spec;
  if (!snapshot) return { ok: true, value: null };
  const label = `The snapshot of "${name}"`;
  return invoke(scope, {
    kind: 'snapshot',
    label,
    timeoutMs,
    recorded: { kind: 'snapshot', name, input, read: (state) => state },
    code: (signal) => snapshot(input, { ...contextOf(scope.run), signal }),
    async read(returned) {
      const state = await check(snapshotSchema, returned);
      if (!state.ok) throw new BelayError('result_invalid', `${label} breaks its schema: ${state.problem}.`);
      return toJson(state.value, label);
    },
  });
}

function previewOf({ preview }: ActionSpec, { input, before }: Inspection): Json | undefined {
  try {
    return preview && toJson(preview(structuredClone({ input, before })), 'The preview');
  } catch {
    // A broken preview must not keep a write from its reviewer.
    return undefined;
  }
}

export function titleOf(name: string, spec: ActionSpec | undefined, input: unknown): string {
  let title: unknown;
  try {
    title = spec?.title?.(input);
  } catch {
    // A broken title must not stop a write or hide it from its reviewer.
  }
  return clip(cleanText(typeof title === 'string' ? title : `${name} ${asText(input)}`), 300);
}

function required(what: string, value: unknown): unknown {
  // Every write would share the key "undefined".
  if (value == null || value === '') throw new Error(`${what} returned nothing`);
  return value;
}

async function askGuards(
  scope: Scope,
  { write, input: json, before }: Inspection,
  { spec, input, now = scope.run.now, edit }: InspectOptions & { spec: ActionSpec; input: unknown },
): Promise<Partial<GuardResults>> {
  const { runtime, run } = scope;
  const objection = await driftIn(runtime, run, json);
  if (objection) return { objection };
  const evidence = spec.guards ? await evidenceAt(scope, write) : [];
  if (edit) evidence.push({ entry: '', kind: 'reviewer', value: json, at: now });
  const proposedAt = 'createdAt' in write ? write.createdAt : now;
  const call = { ...contextOf(run), input, before: spec.snapshot ? before : undefined, evidence, now, proposedAt };
  const own = await runGuards(scope, spec.guards ?? {}, { ...call, [JUDGED_SCHEMA]: () => spec.shownSchema });
  // An edit is refused only for a denial, and these checks deny nothing that a person wrote.
  if (own.objection || edit) return own;
  const { fired, concerns, ...rest } = await checkSources(scope, { write, spec, before });
  return { ...rest, fired: [...own.fired, ...fired], concerns: [...own.concerns, ...concerns] };
}
