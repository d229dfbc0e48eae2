// What a model chose in a write, and what it knew when it did, for the checks of sources.
import type { ActionSpec } from '../../src/define/action.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { agentsIn } from '../../src/define/steps.ts';
import { type Argument, argumentsIn, isAmong } from '../../src/guards/arguments.ts';
import { type Reading, readingOf, type Source } from '../../src/guards/parts.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import { type Entry, type EntryKind, ofKind, type Place, placeKey, startsStretch } from '../../src/record/entries.ts';
import type { StoredCall } from '../../src/record/outside.ts';
import { leavesOf } from '../../src/values/field-path.ts';
import { fingerprint, type Json } from '../../src/values/json.ts';
import type { JsonSchema } from '../../src/values/schema.ts';
import type { Scope } from '../invoke/invoke.ts';
import { isStored, knownTo } from '../outside/evidence.ts';
import { readKindsAgain, type StoredEntry } from '../store/runs/journal.ts';
import type { ActionDraft } from '../store/writes/ledger.ts';
import { entriesKnownTo, evidenceOf, inputsOf, isUnseenAt } from './guards.ts';

const KINDS: EntryKind[] = [
  ...(['message', 'user-message', 'messages-read', 'reviewer-note', 'review-closed', 'reply'] as const),
  ...(['model-reply', 'call-result', 'output', 'action', 'agent-prepared', 'event'] as const),
];

type Write = ActionDraft | ActionRow;

interface Trace {
  chosen: Argument[];
  isModelsCall: boolean;
  readings: Reading[];
  /** Whether a number with no source goes back to the model, and not to a person. */
  hasItsTry: () => boolean;
}

export async function traceTurn(scope: Scope, journal: Journal, write: Write, spec: ActionSpec): Promise<Trace> {
  return {
    ...choiceOf(journal, write, spec),
    readings: readingsOf(scope, journal, write),
    hasItsTry: () =>
      !('status' in write || write.inPlan || hasHadItsTry(journal, write) || wasInReview(journal, write)),
  };
}

/** Only a caller who sends what the user said has shown that a model chose the numbers, and from what. */
export async function traceCall(scope: Scope, { own }: Journal, write: Write, spec: ActionSpec): Promise<Trace> {
  const { run } = scope;
  const known = await knownTo(scope);
  const stored = known.filter(isStored);
  const sources = [...known, ...own.filter(({ kind }) => kind === 'review-closed')].flatMap((one) =>
    isStored(one) ? sourcesOf(scope, one) : [one],
  );
  const isCorrected = ofKind(stored, 'call-result').some(({ data }) => !data.ok && data.error.code === 'no_source');
  const chosen = needingSource(spec, (run.input as StoredCall).input);
  const written = new Set(Array.from(leavesOf(write.input), ([leaf]) => String(leaf)));
  return {
    chosen: chosen.filter(({ value, path }) => written.has(String(value)) && !isDefault(spec, path, value)),
    isModelsCall: known.some(({ kind }) => kind === 'user'),
    readings: sources.map((source) => readingOf(source)),
    hasItsTry: () => run.conversation !== null && !isCorrected && ofKind(own, 'action').length === 0,
  };
}

/** The stored call has its defaults filled in, and those are the schema's choice. */
function isDefault({ shownSchema }: ActionSpec, path: string, value: unknown): boolean {
  const field = path
    .split('.')
    .reduce<JsonSchema | undefined>(
      (schema, key) =>
        ((schema?.items ?? schema) as JsonSchema | undefined)?.properties?.[key] as JsonSchema | undefined,
      shownSchema,
    );
  return field?.default === value;
}

interface Journal {
  own: StoredEntry[];
  /** Of the run whose plan this one commits. */
  inherited: StoredEntry[];
}

export async function journalOf(scope: Scope, { strand }: Place): Promise<Journal> {
  const { runtime, run } = scope;
  const inherited = run.proposedIn ? await readKindsAgain(runtime.db, run.proposedIn, KINDS) : [];
  return { own: await entriesKnownTo(scope, strand, KINDS), inherited };
}

/** Once in a stretch, whatever the number, or a model could go on guessing until it hit one that stands somewhere. */
export function hasHadItsTry({ own }: Journal, place: Place): boolean {
  const entries = own.filter(({ strand }) => strand === place.strand);
  return ofKind(entries.slice(entries.findLastIndex(startsStretch)), 'call-result').some(
    ({ turn, data }) => turn !== place.turn && !data.ok && data.error.code === 'no_source',
  );
}

/** A write that the user's message has interrupted comes again, and may bring an approval along. */
function wasInReview({ own }: Journal, { name, input }: Write): boolean {
  return ofKind(own, 'action').some(
    ({ data }) => data.status === 'in_review' && data.name === name && fingerprint(data.input) === fingerprint(input),
  );
}

/**
 * The values of a write that a model chose, as it wrote them, so before any default or transform. `isModelsCall`: the
 * model also asked for the write. Otherwise code has made the write, perhaps of what a model said.
 */
function choiceOf(
  { own, inherited }: Journal,
  write: Write,
  spec: ActionSpec,
): { chosen: Argument[]; isModelsCall: boolean } {
  const entries = [...inherited, ...own];
  const isSame = (input: Json | undefined): boolean => fingerprint(input) === fingerprint(write.input);
  const within = (said: unknown): Argument[] => {
    const values = new Set(Array.from(leavesOf(said), ([leaf]) => String(leaf)));
    return needingSource(spec, write.input).filter(({ value }) => values.has(String(value)));
  };
  const isEdited = ofKind(own, 'review-closed').some(
    (closed) => placeKey(closed) === placeKey(write) && closed.data.decision?.decision === 'edit',
  );
  if (!write.inPlan) {
    const given = callAt(own, write, write.name);
    return { chosen: isEdited ? within(given) : needingSource(spec, given), isModelsCall: true };
  }

  const proposals = ofKind(entries, 'call-result').filter(({ data }) => data.proposed?.action === write.name);
  const unchanged = proposals.findLast(({ data }) => isSame(data.proposed?.input));
  if (unchanged) return { chosen: needingSource(spec, callAt(entries, unchanged, write.name)), isModelsCall: true };
  const calls = proposals.map((proposal) => callAt(entries, proposal, write.name));
  if (calls.length > 0) return { chosen: within(calls), isModelsCall: true };
  // Code may have cut a value out of a model's reply.
  const said = saidByModels(entries)
    .flatMap((output) => Array.from(leavesOf(output), ([leaf]) => String(leaf)))
    .join('\n');
  return {
    chosen: needingSource(spec, write.input).filter(({ value }) => said.includes(String(value))),
    isModelsCall: false,
  };
}

export function needingSource(spec: ActionSpec, input: unknown): Argument[] {
  // A model states its confidence beside the arguments, where a rule asks for it.
  const exempt = spec.shownSchema.properties?.confidence ? spec.needsNoSource : [...spec.needsNoSource, 'confidence'];
  return argumentsIn(input, spec.shownSchema).filter(({ path }) => !isAmong(path, exempt));
}

function callAt(entries: readonly Entry[], place: Place, name: string): unknown {
  const turn = placeKey({ ...place, call: 0 });
  const reply = ofKind(entries, 'model-reply').find((candidate) => placeKey(candidate) === turn);
  const call = reply?.data.parts.filter((part) => part.type === 'tool-call')[place.call];
  return call?.name === name ? JSON.parse(call.arguments) : undefined;
}

/** The outputs and plans of agents. */
function saidByModels(entries: readonly Entry[]): Json[] {
  const visitOf = ({ strand, visit }: Place): string => `${strand}/${visit}`;
  const ofAgents = new Set(ofKind(entries, 'model-reply').map(visitOf));
  return ofKind(entries, 'output').flatMap((entry) =>
    ofAgents.has(visitOf(entry)) && !entry.data.resolvedBy
      ? [entry.data.output, ...entry.data.plan.map(({ input }) => input)]
      : [],
  );
}

/** Of all the flow's agents, since one may hand on what its own instructions say. */
export function instructionsOf(catalog: Catalog, flow: Parameters<Catalog['flow']>[0]): string[] {
  return agentsIn(catalog.flow(flow)?.spec.steps.values()).map(({ spec }) => spec.instructions);
}

/** What the run knew, oldest first: its evidence, and also the instructions, what code has handed on, and tools' errors. */
export function readingsOf(scope: Scope, { own, inherited }: Journal, place: Place): Reading[] {
  const { runtime, run } = scope;
  const entries = [...inherited, ...own.filter((entry) => !isUnseenAt(place, entry))];

  function sourcesIn(entry: StoredEntry, index: number): Source[] {
    if (entry.kind === 'agent-prepared') return [{ kind: 'input', value: entry.data['~instructions'] ?? '' }];
    if (entry.kind === 'call-result' && entry.data.branch) return [];
    if (entry.kind === 'message') {
      const { from, to, kind, payload } = entry.data.message;
      if (to.startsWith('$') || entry.data.resumes || (kind !== 'proposal' && kind !== 'done')) return [];
      // Like a result, it is no source for what it only passes on. A text that is the whole message is code's own wording.
      const earlier = entries.slice(0, index);
      const input = [...saidByModels(earlier), ...ofKind(earlier, 'event').map(({ data }) => data.payload)];
      return [
        { kind: 'message', name: from, input, value: payload, trusted: typeof payload === 'string' || undefined },
      ];
    }
    if (entry.kind === 'review-closed' && entry.data.decision?.decision === 'edit') {
      // A reviewer vouches for what they changed. They may not have been the one to ask about the rest.
      const input = ofKind(entries, 'action').find((move) => placeKey(move) === placeKey(entry))?.data.input;
      if (input) return [{ kind: 'message', input, value: entry.data.decision.input as Json, trusted: true }];
    }
    return sourcesOf(scope, entry);
  }
  const told: Source[] = [
    ...inputsOf(run, own, place.strand).map((value): Source => ({ kind: 'input', value })),
    { kind: 'input', value: instructionsOf(runtime.catalog, run) },
  ];
  return [...told, ...entries.flatMap(sourcesIn)].map((source) => readingOf(source));
}

/** A tool's error is no evidence, but a stranger may have written part of it. */
function sourcesOf(scope: Scope, entry: StoredEntry): Source[] {
  if (entry.kind !== 'call-result' || entry.data.ok || !['refused', 'call_failed'].includes(entry.data.error.code))
    return evidenceOf(scope, entry);
  const { name, input, error, actionId } = entry.data;
  const isTrusted = scope.runtime.catalog.find(scope.run, actionId ? 'action' : 'tool', name)?.spec.trusted;
  return isTrusted ? [] : [{ kind: 'tool', name, input, value: { error: error.message } }];
}
