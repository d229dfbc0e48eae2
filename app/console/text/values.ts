// Data in the words of someone who has never seen JSON.

import { idOfReference, payloadOf } from '../../../src/files/parts.ts';
import { BUILT_IN_STEPS, WAIT_STEP } from '../../../src/record/message.ts';
import { outsideAgentOf } from '../../../src/record/outside.ts';
import { withLongNumbersQuoted } from '../../../src/values/exact-numbers.ts';

const CENTS = /(?:(?<=[a-z\d])(?:(?:In)?Cents|(?:_in)?_cents)|(?<=^|[. ])cents)$/;

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** "orderId" and "order_id" become "Order ID". */
export function label(name: string): string {
  const words = name
    .replace(/([a-z\d])([A-Z])/g, '$1 $2')
    .split(/[\s_.-]+/)
    .filter(Boolean)
    .map((word) =>
      /^(id|url|[A-Z]{2,})$/.test(word.replace(/^(Id|Url)$/, 'id')) ? word.toUpperCase() : word.toLowerCase(),
    )
    .join(' ');
  return words ? words.charAt(0).toUpperCase() + words.slice(1) : name;
}

export function flowName(flow: string): string {
  const agent = outsideAgentOf({ flow });
  return agent === undefined ? label(flow) : `${label(agent)} (outside agent)`;
}

const STEP_NAMES = new Map<string, string>([
  [BUILT_IN_STEPS.commit, 'The plan'],
  [BUILT_IN_STEPS.human, 'A person'],
  [BUILT_IN_STEPS.done, 'The end'],
  [WAIT_STEP, 'The wait'],
  ['', 'The run'],
]);

export function stepName(step = ''): string {
  return STEP_NAMES.get(step) ?? step.split('.').map(label).join(' › ');
}

export function isInCents(name: string): boolean {
  return CENTS.test(name);
}

/** Goes with `scalar`, which shows cents as whole units. */
export function fieldLabel(name: string, value: unknown): string {
  const isMoney = isInCents(name) && [value].flat().some((item) => typeof item === 'number');
  return label(isMoney ? name.replace(CENTS, '') || 'amount' : name);
}

/** The point is moved in the text, since a division could round. */
export function wholeUnits(cents: number, { useGrouping }: { useGrouping: boolean }): string {
  const [digits, exponent] = cents.toExponential().split('e');
  const format = new Intl.NumberFormat('en', { minimumFractionDigits: 2, maximumFractionDigits: 20, useGrouping });
  return format.format(`${digits}e${Number(exponent) - 2}` as `${number}`);
}

export function scalar(value: unknown, name = ''): string {
  if (typeof value === 'boolean') return value ? 'Yes' : 'No';
  if (typeof value === 'string') return value === '' ? '(empty)' : value;
  if (typeof value !== 'number') return '(none)';
  return isInCents(name) ? wholeUnits(value, { useGrouping: true }) : String(value);
}

export function percent(share: number): string {
  return `${Number((share * 100).toFixed(1))}%`;
}

export function isStoredFile(value: unknown): value is Record<string, unknown> {
  return idOfReference(payloadOf(value)?.data) !== undefined;
}

export function fileName({ filename, mediaType }: Record<string, unknown>): string {
  if (typeof filename === 'string' && filename.trim() !== '') return filename;
  return mediaType === 'application/pdf' ? 'A PDF' : 'An image';
}

/** Any value on one line. */
export function summary(value: unknown, name = ''): string {
  if (isStoredFile(value)) return fileName(value);
  if (Array.isArray(value)) return value.map((item) => summary(item, name)).join(', ') || '(none)';
  if (!isRecord(value)) return scalar(value, name);
  const fields = Object.entries(value).map(([key, field]) => `${fieldLabel(key, field)}: ${summary(field, key)}`);
  return fields.join(' · ') || '(none)';
}

/** A number that would be rounded stays whole as text, for the schema to take or refuse. */
export function parsed(json: string): unknown {
  try {
    return JSON.parse(withLongNumbersQuoted(json));
  } catch {
    return undefined;
  }
}

/** What has no title of its own is titled with its name and its JSON, which may be cut short. */
export function plainTitle({ title, input }: { title: string; input?: unknown }): string {
  const [, prefix = '', name, says = '', json = ''] =
    /^(Undo: |Finalize: )?([\w-]+)( says:)? ((?:\[["{]|\{["}]).*)$/s.exec(title) ?? [];
  if (!name) return title;
  const value = parsed(json) ?? (json.endsWith('…') ? input : undefined);
  if (value === undefined && !json.endsWith('…')) return title;
  const details = value === undefined || json === '{}' ? '' : ` — ${summary(value).replace(/(?<=^.{300}).+/su, '…')}`;
  return `${prefix}${label(name)}${says && ' concludes'}${details}`;
}

/** Some of Belay's own messages quote a value as JSON. */
export function plainMessage(message: string): string {
  const [start, end] = [message.indexOf('{"'), message.lastIndexOf('}') + 1];
  const value = start < 0 ? undefined : parsed(message.slice(start, end));
  return value === undefined ? message : `${message.slice(0, start)}(${summary(value)})${message.slice(end)}`;
}

/** A quote from a tool's answer is often a field or two of its JSON. */
export function plainQuote(quote: string): string {
  const fields = parsed(`{${quote.replace(/,\s*$/, '')}}`) ?? parsed(quote);
  return isRecord(fields) ? summary(fields) : quote;
}

/** Enough of an id to tell rows apart. */
export function shortId(id: string): string {
  return id.replace(/^call-(?=.{8})/, '').slice(0, 8);
}

/** A denial ends with the name of its rule or guard, which the console puts in front of it. */
export function reasonText({ code, message }: { code: string; message: string }): string {
  return plainMessage(message.replace(` (rule "${code}")`, '').replace(` (guard "${code}")`, ''));
}
