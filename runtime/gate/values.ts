// A write's input and snapshot: how they are read, how they are stored, and how users' code gets them back.

import { isDeepStrictEqual } from 'node:util';
import { callNow } from '../../src/callbacks/callback.ts';
import type { ActionSpec } from '../../src/define/action.ts';
import { failure, failureOf } from '../../src/errors/errors.ts';
import type { ActionRow, ParsedInput } from '../../src/record/action-row.ts';
import { checkArguments } from '../../src/values/conform.ts';
import { asText, fingerprint, type Json, toJson } from '../../src/values/json.ts';
import { type Kept, keep, keepLoosely, restore } from '../../src/values/kept.ts';
import { withDefaults } from '../../src/values/listed-fields.ts';
import { cleanText, clip } from '../../src/values/text.ts';
import { traitsOf } from '../../src/values/zod-parts.ts';
import { checkRead } from '../invoke/failure-signs.ts';
import { type Invoked, invoke, type Scope, siteAt, type Whereabouts } from '../invoke/invoke.ts';
import { contextOf } from '../store/runs/runs.ts';

type Write = Pick<ActionRow, 'input'> & Partial<Pick<ActionRow, 'parsed'>>;

/** The two forms of a write's input, which `ActionState` explains. */
export interface ReadInput {
  input: Json;
  parsed: ParsedInput;
}

/**
 * Holds an input to the schema that is deployed now. What the schema made of it the first time stands, so a random
 * default or an exchange rate does not change between the approval and the write. An edit or a new schema starts afresh.
 */
export async function parseInput(spec: ActionSpec, write: Write): Promise<Invoked<ReadInput>> {
  const checked = await checkArguments(spec.inputSchema, write.input);
  if (!checked.ok) return { ok: false, error: failure('invalid_input', checked.problem) };
  const { version } = traitsOf(spec.inputSchema);
  const earlier = parsedOf(write);
  if (earlier?.version === version) return { ok: true, value: { input: write.input, parsed: earlier } };
  try {
    const kept = keep(checked.value.value, 'What inputSchema gives');
    const input = await fullestForm(spec, checked.value.written, kept);
    return { ok: true, value: { input, parsed: { ...kept, of: fingerprint(input), version } } };
  } catch (error) {
    const { code, message, fix } = failureOf(error);
    return { ok: false, error: failure(code === 'result_invalid' ? 'invalid_definition' : code, message, fix) };
  }
}

/** A reviewer should see defaults and tidied text, but only in a form from which the schema makes the same value again. */
async function fullestForm({ inputSchema, shownSchema }: ActionSpec, written: Json, kept: Kept): Promise<Json> {
  if (fingerprint(written) === fingerprint(kept.json)) return kept.json;
  async function givesTheSame(form: Json): Promise<boolean> {
    const again = await checkArguments(inputSchema, form);
    return again.ok && isDeepStrictEqual(restore(keep(again.value.value, 'The input')), restore(kept));
  }
  // These defaults were noted when the action was defined. One that is new each time, such as an id, differs by now.
  const filled = withDefaults(written, shownSchema);
  if (!(await givesTheSame(filled))) return written;
  return (await givesTheSame(kept.json)) ? kept.json : filled;
}

/** Undefined if the input has not been judged yet, or has been edited since. */
export function parsedOf({ input, parsed }: Write): ParsedInput | undefined {
  return parsed?.of === fingerprint(input) ? parsed : undefined;
}

/** The input as rules see it. */
export function judgedInput(write: Write): Json {
  const parsed = parsedOf(write);
  return parsed ? parsed.json : write.input;
}

/** Whether a deploy has changed what would be sent for an input that was judged before, such as its unit. */
export function convertsAnew(row: Write, now: Write): boolean {
  const wasEdited = row.parsed && !parsedOf(row);
  return !wasEdited && fingerprint(judgedInput(row)) !== fingerprint(judgedInput(now));
}

/** The input as users' code gets it, once the gate has passed it. A copy of its own each time. */
export async function inputOf(spec: ActionSpec | undefined, write: Write): Promise<unknown> {
  const stored = parsedOf(write);
  if (stored) return restore(stored);
  // A row of version 0.1.0 holds only what its schema gave. A schema that would change that is not the one it met.
  const again = spec && (await checkArguments(spec.inputSchema, write.input));
  const isSame = again?.ok && fingerprint(toJson(again.value.value, 'The input')) === fingerprint(write.input);
  return isSame ? again.value.value : structuredClone(write.input);
}

export type Snapshot = Pick<ActionRow, 'before' | 'exactBefore'>;

/** The snapshot as users' code gets it. A copy of its own each time. */
export function beforeOf(spec: ActionSpec | undefined, { before, exactBefore }: Snapshot): unknown {
  return spec?.snapshot ? restore({ json: before, exact: exactBefore }) : undefined;
}

/** As a step of a plan is proposed, for the gate (which looks again before it sends), after the write, or before its undo. */
type SnapshotTime = 'plan' | 'gate' | 'after' | 'undo';

/** `value` is given to the snapshot as it is. A recording knows the write by `input`. */
export async function readSnapshot(
  scope: Scope,
  asked: Pick<ActionRow, 'name' | 'input'> & Whereabouts & { when: SnapshotTime },
  spec: ActionSpec,
  value: unknown,
): Promise<Invoked<Snapshot>> {
  const { name, input, when } = asked;
  const { snapshot, snapshotSchema, timeoutMs } = spec;
  if (!snapshot) return { ok: true, value: { before: null, exactBefore: null } };
  const label = `The snapshot of "${name}"`;
  const read = await invoke(scope, {
    kind: 'snapshot',
    label,
    timeoutMs,
    recorded: { kind: 'snapshot', name, input, read: (before): Snapshot => ({ before, exactBefore: null }) },
    site: (attempt) => ({ ...siteAt(asked, attempt, when), kind: 'snapshot', name, input }),
    code: (signal) => snapshot(value, contextOf(scope.run, { signal })),
    async read(returned) {
      const state = await checkRead(snapshotSchema, returned, label);
      const { json, exact = null } = keep(state, label);
      return { before: json, exactBefore: exact };
    },
  });
  if (!read.ok || !scope.run.trial?.recorded || !snapshotSchema) return read;
  // A recording holds JSON alone. The schema says which of it were dates, unless it would change the values again.
  const again = await checkArguments(snapshotSchema, read.value.before);
  const revived = again.ok ? keepLoosely(again.value.value, label) : undefined;
  const isSame = revived && fingerprint(revived.json) === fingerprint(read.value.before);
  return isSame ? { ...read, value: { ...read.value, exactBefore: revived.exact ?? null } } : read;
}

export function previewOf(name: string, spec: ActionSpec, parsed: Kept, snapshot: Snapshot): Json | undefined {
  const { preview } = spec;
  try {
    const state =
      preview &&
      callNow(`The preview of "${name}"`, () => preview({ input: restore(parsed), before: beforeOf(spec, snapshot) }));
    return preview && toJson(state, 'The preview');
  } catch {
    // A broken preview must not keep a write from its reviewer.
    return undefined;
  }
}

/** The action's own title is made only from what its schema has given. */
export function titleOf(name: string, input: Json, own?: { spec: ActionSpec; parsed: Kept }): string {
  let title: unknown;
  try {
    title = own?.spec.title && callNow(`The title of "${name}"`, () => own.spec.title?.(restore(own.parsed)));
  } catch {
    // A broken title must not stop a write or hide it from its reviewer.
  }
  return clip(cleanText(typeof title === 'string' ? title : `${name} ${asText(input)}`), 300);
}

/** For a write that has not met the gate. */
export async function titleOfProposal(name: string, spec: ActionSpec | undefined, input: Json): Promise<string> {
  const read = spec?.title && (await parseInput(spec, { input }));
  return titleOf(name, input, spec && read?.ok ? { spec, parsed: read.value.parsed } : undefined);
}
