// Fields that a model words anew in each run, such as the body of an email. Only the figures in them are compared.
import { isProse } from '../../../policies/statistics/differences.ts';
import { isRecord, type Json } from '../../../src/values/json.ts';
import type { Observed } from '../judge.ts';

/** Numbers, placeholders, email addresses and links: what a text commits to, however it is put. */
export function figuresIn(text: string): string {
  const figures = text.split(/[\s"]+/).flatMap((word) => {
    if (/@|:\/\//.test(word)) return word.replace(/^[(<]|[.,;:!?)>]{1,3}$/g, '');
    // A dash is a minus sign only at the start of a word, where a currency's sign may stand on either side of it.
    const signed = word.replace(/^\(?\p{Sc}?-\p{Sc}?/u, '-');
    return signed.match(/\{\{\w+\}\}|(?:^-)?\d+(?:[.,]\d+)*/g)?.map((figure) => figure.replace(/\.00?$/, '')) ?? [];
  });
  return [...new Set(figures)].sort().join(', ');
}

type Change = (leaf: Json, field: string) => Json;

function mapFields(value: Json, field: string, change: Change): Json {
  if (Array.isArray(value)) return value.map((item) => mapFields(item, field, change));
  if (!isRecord(value)) return change(value, field);
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, mapFields(item, field ? `${field}.${key}` : key, change)]),
  );
}

/** The fields of a write are named as `ignore` names them: `action.field`. */
function mapEffect(effect: Json, change: Change): Json {
  if (!isRecord(effect)) return mapFields(effect, '', change);
  const { action, input, undo } = effect;
  if (isRecord(undo) && 'action' in undo) return { ...effect, undo: mapEffect(undo, change) };
  const isWrite = typeof action === 'string' && input !== undefined;
  return isWrite ? { ...effect, input: mapFields(input, action, change) } : mapFields(effect, '', change);
}

/** It takes what `questionOf` returns. */
function mapQuestion(question: string, change: Change): string {
  const [kind, action, step, reasons, asked] = JSON.parse(question) as [Json, string?, string?, Json?, Json?];
  return JSON.stringify([kind, action, step, reasons, mapFields(asked ?? null, action ?? step ?? '', change)]);
}

export function fieldsOf(effect: Json): [field: string, leaf: Json][] {
  const fields: [string, Json][] = [];
  mapEffect(effect, (leaf, field) => fields.push([field, leaf]));
  return fields;
}

interface Worded {
  observed: Observed;
  answered: string[];
}

export class Wording {
  readonly fields: string[];

  /** `inputs`: the baselines of each input. */
  constructor(inputs: readonly (readonly Worded[])[]) {
    this.fields = [...new Set(inputs.flatMap(rewordedIn))].sort();
  }

  readonly #toFigures: Change = (leaf, field) =>
    typeof leaf === 'string' && this.fields.includes(field) ? `(text with ${figuresIn(leaf) || 'no figure'})` : leaf;

  question(question: string): string {
    return this.fields.length > 0 ? mapQuestion(question, this.#toFigures) : question;
  }

  observed(observed: Observed): Observed {
    if (this.fields.length === 0) return observed;
    return {
      ...observed,
      effects: observed.effects.map((effect) => mapEffect(effect, this.#toFigures)),
      questions: observed.questions.map(({ question, why }) => ({ question: this.question(question), why })),
    };
  }
}

/** A short text may be a name or an address, so it takes three versions of it to count as wording. */
function rewordedIn(baselines: readonly Worded[]): string[] {
  const runs = baselines.map(textsOf);
  return [...new Set(runs.flatMap((texts) => [...texts.keys()]))].filter((field) => {
    const versions = [...new Set(runs.flatMap((texts) => texts.get(field)?.sort().join(' ') ?? []))];
    return versions.some((one) => {
      const alike = versions.filter((other) => other.includes(' ') && figuresIn(other) === figuresIn(one));
      return alike.length >= (alike.every(isProse) ? 2 : 3);
    });
  });
}

function textsOf({ observed, answered }: Worded): Map<string, string[]> {
  const texts = new Map<string, string[]>();
  const note: Change = (leaf, field) => {
    if (typeof leaf === 'string') texts.set(field, [...new Set([...(texts.get(field) ?? []), leaf])]);
    return leaf;
  };
  for (const effect of observed.effects) mapEffect(effect, note);
  for (const question of [...answered, ...observed.questions.map((open) => open.question)]) mapQuestion(question, note);
  return texts;
}
