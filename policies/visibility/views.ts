// Rows and fields by role. What a view does not list for any of the viewer's roles is hidden.

import type { Actor } from '../../src/define/context.ts';
import type { Failure } from '../../src/errors/errors.ts';
import type { ActionRow } from '../../src/record/action-row.ts';
import type { RunOrigin } from '../../src/record/run-row.ts';
import { fingerprint, isRecord, type Json } from '../../src/values/json.ts';
import { redact } from '../../src/values/secrets.ts';
import { EVERY_ROLE, heldBy, holdsRole } from '../permissions.ts';
import type { DataView, Policy } from '../policy.ts';
import { Mask } from './mask.ts';

/** Someone who looks at data, and the run that it belongs to. */
export interface Viewer {
  actor: Actor;
  runInput: unknown;
  subject: string | null;
}

export const EVERY_FIELD = '*';

export function viewerOf({ actor, input, subject }: Pick<RunOrigin, 'actor' | 'input' | 'subject'>): Viewer {
  return { actor, runInput: input, subject };
}

/** What a model or the next step may be told of a ledger row. A guard's reason can quote the snapshot. */
export function visibleOutcome(
  policy: Policy,
  viewer: Viewer,
  { name, result, before, error }: Pick<ActionRow, 'name' | 'result' | 'before' | 'error'>,
): { result: Json; error: Failure | null } {
  const seen = error && visibleSnapshot(policy, viewer, name, before);
  return {
    result: visibleResult(policy, viewer, name, result) ?? null,
    error: error && { ...error, message: new Mask([[before, [seen, viewer.runInput]]]).over(error.message) },
  };
}

/** A tool's result or an action's receipt. Undefined if it is one row, and that row is hidden. */
export function visibleResult(policy: Policy, viewer: Viewer, name: string, result: Json): Json | undefined {
  const view = policy.data.get(name);
  const cleaned = view?.keepSecrets ? result : redact(result);
  if (!view || holdsRole(viewer.actor, EVERY_ROLE)) return cleaned;
  const rows = visibleRows(view, viewer, cleaned, view.rowsAt?.split('.') ?? []);
  return rows === undefined ? undefined : visibleFields(view.fields, viewer, rows);
}

/** Whether no row or field of this tool's results can be hidden from the viewer. */
export function seesAll(policy: Policy, { actor }: Viewer, name: string): boolean {
  const { rows, fields } = policy.data.get(name) ?? {};
  if (holdsRole(actor, EVERY_ROLE)) return true;
  const seesRows = !rows || heldBy(actor, rows).some(({ source }) => source === 'true');
  return seesRows && (!fields || heldBy(actor, fields).flat().includes(EVERY_FIELD));
}

export function visibleSnapshot(policy: Policy, viewer: Viewer, name: string, snapshot: Json): Json {
  const view = policy.data.get(name);
  const cleaned = view?.keepSecrets ? snapshot : redact(snapshot);
  return holdsRole(viewer.actor, EVERY_ROLE) ? cleaned : visibleFields(view?.snapshotFields, viewer, cleaned);
}

function visibleRows(view: DataView, viewer: Viewer, value: Json, path: string[]): Json | undefined {
  if (!view.rows || value === null) return value;
  const [key, ...rest] = path;
  if (key !== undefined) {
    // Rows that are not where the policy expects them must not pass unfiltered.
    if (!isRecord(value) || !Object.hasOwn(value, key)) return undefined;
    const rows = visibleRows(view, viewer, value[key] as Json, rest);
    if (rows === undefined) return undefined;
    const isWhole = fingerprint(rows) === fingerprint(value[key]);
    return { ...(isWhole ? value : withoutCounts(value)), [key]: rows };
  }
  const tests = heldBy(viewer.actor, view.rows);
  const actor = { attributes: {}, tenant: '', ...viewer.actor };
  const isVisible = (row: Json): boolean =>
    tests.map((test) => test.evaluate({ ...viewer, actor, row })).some((answer) => answer.ok && answer.value === true);
  if (Array.isArray(value)) return value.filter(isVisible);
  return isVisible(value) ? value : undefined;
}

const COUNTING_WORDS = new Set(['count', 'total', 'sum', 'size', 'length', 'num', 'hits', 'matches']);

/** A count or a sum beside the rows takes in the hidden ones: it would be wrong, and would tell of them. */
function withoutCounts(record: Record<string, Json>): Record<string, Json> {
  const counts = (key: string): boolean =>
    key.split(/[\W_]+|(?<=[a-z])(?=[A-Z])/).some((word) => COUNTING_WORDS.has(word.toLowerCase()));
  const kept = Object.entries(record).filter(([key]) => !counts(key));
  return Object.fromEntries(kept.map(([key, item]) => [key, isRecord(item) ? withoutCounts(item) : item]));
}

function visibleFields(byRole: DataView['fields'], { actor }: Viewer, value: Json): Json {
  if (!byRole) return value;
  const paths = heldBy(actor, byRole).flat();
  return paths.includes(EVERY_FIELD)
    ? value
    : (pick(
        value,
        paths.map((path) => path.split('.')),
      ) ?? null);
}

function pick(value: Json, paths: string[][]): Json | undefined {
  if (value === null || paths.some((path) => path.length === 0)) return value;
  if (Array.isArray(value)) return value.map((item) => pick(item, paths)).filter((item) => item !== undefined);
  if (typeof value !== 'object') return undefined;
  const kept = Object.entries(value).flatMap(([key, item]) => {
    const below = paths.filter(([first]) => first === key).map((path) => path.slice(1));
    const picked = below.length > 0 ? pick(item, below) : undefined;
    return picked === undefined ? [] : [[key, picked] as const];
  });
  return Object.fromEntries(kept);
}
