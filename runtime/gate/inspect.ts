// The half of the gate that runs users' code. It holds no lock and stores nothing.

import { forbidsUse } from '../../policies/permissions.ts';
import { type Facts, factsOf } from '../../policies/verdict.ts';
import type { WatchedReason } from '../../src/api/watching.ts';
import { callNow } from '../../src/callbacks/callback.ts';
import type { ActionSpec } from '../../src/define/action.ts';
import { describeError, type Failure, failure } from '../../src/errors/errors.ts';
import { ownersFor, strangeFileIn } from '../../src/files/statements.ts';
import { AS_WRITTEN, JUDGED_SCHEMA, PARTLY_KNOWN } from '../../src/guards/ready-made.ts';
import type { ActionRow, ParsedInput } from '../../src/record/action-row.ts';
import { isOutside } from '../../src/record/outside.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import { restore } from '../../src/values/kept.ts';
import type { Scope } from '../invoke/invoke.ts';
import { waryOfGaps } from '../outside/lacking-evidence.ts';
import { contextOf } from '../store/runs/runs.ts';
import { type ActionDraft, isKept, type KeyHolder, keyHolders, lockNameOf } from '../store/writes/ledger.ts';
import type { WriteShare } from '../store/writes/shares.ts';
import { driftIn, evidenceAt, type GuardResults, runGuards } from './guards.ts';
import { Records } from './records.ts';
import { checkSources } from './sources.ts';
import { measureShares } from './totals.ts';
import { beforeOf, judgedInput, parseInput, previewOf, readSnapshot, type Snapshot, titleOf } from './values.ts';

export interface Inspection extends GuardResults, Snapshot {
  /** A draft if it has no row yet. */
  write: ActionDraft | ActionRow;
  /** Plain JSON, in the form that the schema takes. The model's reply in the journal has it without defaults. */
  input: Json;
  /** Once the input is known to be valid. Rules see `parsed.json`. */
  parsed?: ParsedInput;
  title: string;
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
  /** The watched totals that could not be evaluated on it. */
  uncounted?: WatchedReason[];
}

interface InspectOptions {
  /** Judge by this snapshot instead of reading one. */
  before?: Snapshot;
  /** The input is a reviewer's, and so is evidence itself. */
  edit?: boolean;
  /** For a look at what the definitions and the policy make of it. Never for a verdict. */
  withoutGuards?: true;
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
    exactBefore: null,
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

  const read = await parseInput(spec, write);
  if (!read.ok) return deny(read.error);
  const { parsed } = read.value;
  Object.assign(inspection, read.value, { title: titleOf(name, read.value.input, { spec, parsed }) });
  // A recording holds references, but no files.
  const strange = !run.trial?.recorded && (await strangeFileIn(runtime.db, ownersFor(run), parsed.json, 'input'));
  if (strange) return deny(failure('invalid_input', strange));
  const nameFrom = (what: string, code: NonNullable<ActionSpec['key']>): unknown =>
    required(
      what,
      callNow(`The ${what} of "${name}"`, () => code(restore(parsed), contextOf(run))),
    );
  try {
    inspection.key = spec.key && lockNameOf(run, 'key', name, nameFrom('key', spec.key));
    inspection.resource = spec.resource && lockNameOf(run, 'resource', nameFrom('resource', spec.resource));
  } catch (error) {
    scope.signal?.throwIfAborted();
    return deny(failure('invalid_definition', `The key or resource of "${name}" failed: ${describeError(error)}`));
  }

  // A repeat is judged on the state that the first write saw. On today's, which holds that write, a guard would deny it.
  const { key } = inspection;
  const holders = key ? (runtime.given?.keyHolders(key) ?? (await keyHolders(runtime.db, key, write.id))) : [];
  const original = sameInputAmong(holders, inspection.input);
  inspection.originalId = original?.id;
  const known = original && !isKept(original) ? original : options.before;
  const records = new Records();
  const watched = records.watch(spec);
  const asked = { ...write, input: inspection.input, when: 'gate' as const };
  const before = known
    ? { ok: true as const, value: known }
    : await readSnapshot(scope, asked, watched, restore(parsed));
  if (!before.ok) return { ...deny(before.error), unreadable: before.error.class === 'environment' };
  inspection.before = before.value.before;
  inspection.exactBefore = before.value.exactBefore;

  if (!options.withoutGuards)
    Object.assign(inspection, await askGuards(scope, inspection, { ...options, spec: watched, parsed, records }));
  const held = 'records' in write && !spec.resource ? write.records : [];
  const named = spec.resource ? [] : records.names;
  inspection.records = [...new Set([...held, ...named.map((one) => lockNameOf(run, 'record', one))])];
  if (!inspection.objection) inspection.preview = previewOf(name, spec, parsed, inspection);
  // A title or a preview that fails is passed over, but not one that has been blamed for blocking the worker.
  scope.signal?.throwIfAborted();
  return { ...inspection, ...(await measureShares(scope, name, factsOfInspection(run, inspection))) };
}

export function factsOfInspection(run: RunRow, inspection: Inspection): Facts {
  const { write, before } = inspection;
  return factsOf(run, { input: judgedInput(inspection), before, agent: write.agent, confidence: write.confidence });
}

export function sameInputAmong<Holder extends KeyHolder>(holders: Holder[], input: Json): Holder | undefined {
  return holders.find((holder: KeyHolder) =>
    isKept(holder) ? holder.hadInput(input) : fingerprint(holder.input) === fingerprint(input),
  );
}

function required(what: string, value: unknown): unknown {
  // Every write would share the key "undefined".
  if (value == null || value === '') throw new Error(`${what} returned nothing`);
  return value;
}

async function askGuards(
  scope: Scope,
  inspection: Inspection,
  {
    spec,
    parsed,
    records,
    now = scope.run.now,
    edit,
  }: InspectOptions & { spec: ActionSpec; parsed: ParsedInput; records: Records },
): Promise<Partial<GuardResults>> {
  const { runtime, run } = scope;
  const { write, input: json, before, title } = inspection;
  const objection = await driftIn(runtime, run, parsed.json);
  if (objection) return { objection };
  const evidence = spec.guards ? await evidenceAt(scope, write) : [];
  if (edit) evidence.push({ entry: '', kind: 'reviewer', value: structuredClone(json), at: now });
  const proposedAt = 'createdAt' in write ? write.createdAt : now;
  const guards = isOutside(run) ? waryOfGaps(spec.guards ?? {}) : (spec.guards ?? {});
  const own = await runGuards(scope, write, guards, () =>
    contextOf(run, {
      ...structuredClone({ now, proposedAt }),
      evidence,
      input: restore(parsed),
      before: beforeOf(spec, inspection),
      [AS_WRITTEN]: json,
      [PARTLY_KNOWN]: isOutside(run),
      [JUDGED_SCHEMA]: () => spec.shownSchema,
    }),
  );
  // An edit is refused only for a denial, and these checks deny nothing that a person wrote.
  if (own.objection || edit) return own;
  const { fired, concerns, ...rest } = await checkSources(scope, {
    write,
    spec,
    title,
    snapshot: { before, given: records.quantities },
  });
  return { ...rest, fired: [...own.fired, ...fired], concerns: [...own.concerns, ...concerns] };
}
