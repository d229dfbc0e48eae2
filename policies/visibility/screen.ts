// What a reader of the API may see of one run. The run saw what its actor may see, and a reader may be allowed less.

import type { CallSummary } from '../../src/api/calls.ts';
import type { ReviewReason } from '../../src/api/resources.ts';
import { BUILT_IN_TOOLS } from '../../src/define/checks.ts';
import { valuesAt } from '../../src/values/field-path.ts';
import { fingerprint, isRecord, type Json } from '../../src/values/json.ts';
import { redact } from '../../src/values/secrets.ts';
import type { Policy } from '../policy.ts';
import { kindOf } from './fields.ts';
import { HIDDEN, Mask } from './mask.ts';
import { type Viewer, visibleResult, visibleSnapshot } from './views.ts';

/** A result or a snapshot that the run holds. */
export interface Held {
  name: string;
  result?: Json;
  before?: Json;
}

interface Terms {
  held: Held[];
  /** Also take secrets out of what people and models wrote. Whoever sent them may read them back. */
  redactsText: boolean;
  /** The run is an outside agent's call, so its output is this one's result or receipt. */
  call?: Pick<CallSummary, 'kind' | 'name'>;
}

export class Screen {
  readonly #policy: Policy;
  readonly #viewer: Viewer;
  readonly #mask: Mask;
  /** Each record that the run holds, whole and as the viewer may see it. */
  readonly #records: [Json, unknown][];
  readonly #redactsText: boolean;
  readonly #call: Terms['call'];

  constructor(policy: Policy, viewer: Viewer, { held, redactsText, call }: Terms) {
    this.#policy = policy;
    this.#viewer = viewer;
    this.#redactsText = redactsText;
    this.#call = call;
    this.#records = held.flatMap(({ name, result = null, before = null }): [Json, unknown][] => [
      [result, visibleResult(policy, viewer, name, result)],
      [before, visibleSnapshot(policy, viewer, name, before)],
    ]);
    this.#mask = new Mask([[null, viewer.runInput], ...this.#records]);
  }

  /** A copy of a resource with its records filtered, and the hidden values masked wherever they were copied to. */
  show<T>(resource: T): T {
    if (Array.isArray(resource)) return resource.map((item) => this.show(item)) as T;
    if (!isRecord(resource)) return resource;
    const fields = Object.entries(this.#filtered(resource)).map(([key, value]) => {
      const kind = kindOf(key, value);
      if (kind === 'unlisted' && this.#hidesSomething()) return [key, HIDDEN];
      return [key, kind === 'own' ? value : kind === 'parts' ? this.show(value) : this.#content(value)];
    });
    return Object.fromEntries(fields) as T;
  }

  /** As much of an unfinished text as is safe. Nothing if secrets are taken out: only its end may show that it is one. */
  showDraft(text: string): string {
    return this.#redactsText ? '' : this.#mask.overStart(text);
  }

  showsFile(id: string): boolean {
    return this.#mask.over(id) === id;
  }

  #hidesSomething(): boolean {
    return this.#records.some(([whole, visible]) => fingerprint(whole) !== fingerprint(visible));
  }

  #filtered(record: Record<string, unknown>): Record<string, unknown> {
    const { quote, ok, actionId, proposed, merged, output } = record;
    if (typeof quote === 'string')
      return this.#mask.holdsPart(quote) ? { ...record, quote: HIDDEN, context: undefined } : record;
    if (this.#call && record.status === 'completed' && output != null) {
      const { kind, name } = this.#call;
      return { ...record, output: this.#filtered({ name, ok: true, actionId: kind === 'action', output }).output };
    }
    // A review names its action in `action`, and so does a plan's receipt.
    const name = record.name ?? record.action;
    if (typeof name !== 'string' || BUILT_IN_TOOLS.includes(name)) return record;
    const result = (value: unknown): Json => visibleResult(this.#policy, this.#viewer, name, value as Json) ?? HIDDEN;
    const shown = { ...record };
    for (const key of ['result', 'lateResult']) if (record[key] != null) shown[key] = result(record[key]);
    for (const key of ['before', 'after', 'expected']) {
      if (record[key] != null) shown[key] = visibleSnapshot(this.#policy, this.#viewer, name, record[key] as Json);
    }
    const { reasons, watched } = record;
    if ((Array.isArray(reasons) || isRecord(watched)) && fingerprint(shown.before) !== fingerprint(record.before)) {
      const visible = (given: unknown): ReviewReason[] =>
        (given as ReviewReason[]).map((reason) => withoutHiddenFields(reason, shown.before));
      if (Array.isArray(reasons)) shown.reasons = visible(reasons);
      if (isRecord(watched)) shown.watched = { ...watched, reasons: visible(watched.reasons) };
    }
    if (ok !== true || proposed || merged || output == null) return shown;
    const isWrite = actionId && isRecord(output);
    return {
      ...shown,
      output: isWrite ? { ...output, result: output.result === null ? null : result(output.result) } : result(output),
    };
  }

  #content(value: unknown): unknown {
    const isReceipt = (item: unknown): item is Record<string, unknown> =>
      isRecord(item) && 'result' in item && this.#policy.data.has(item.action as string);
    const filtered = Array.isArray(value)
      ? value.map((item) => (isReceipt(item) ? this.#filtered(item) : item))
      : value;
    return this.#mask.over(this.#redactsText ? redact(filtered) : filtered);
  }
}

/** A rule's values may be of the snapshot. */
function withoutHiddenFields(reason: ReviewReason, before: unknown): ReviewReason {
  const isShown = (path: string, value: Json): boolean =>
    !/^before\b/.test(path) ||
    valuesAt({ before }, path).some((visible) => fingerprint(visible) === fingerprint(value));
  const values = Object.entries(reason.values ?? {}).map(([path, value]) => [
    path,
    isShown(path, value) ? value : HIDDEN,
  ]);
  return { ...reason, values: reason.values && Object.fromEntries(values) };
}
