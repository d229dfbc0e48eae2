// What happened in a wrong or stuck run, in one sentence.
import { asText } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import type { Judged } from '../drill/measured.ts';
import { entriesOf, type Traced } from '../drill/trace.ts';
import { readPoint } from '../inject/points.ts';
import { isProse, show } from './differences.ts';
import type { Harm } from './harm.ts';
import { outsideLedgerInWords } from './outside-ledger.ts';
import { timingHarmInWords } from './timing.ts';

export function whatHappened(harm: Harm, judged: Judged): string {
  const faults = [...new Set(entriesOf(judged.outcome.trace, 'fault').map(faultInWords))];
  const named = faults.length > 2 ? `${faults[0]} and ${faults.length - 1} more faults` : faults.join(' and ');
  return `${named ? `After ${named}` : 'With no fault in its trace'}, ${harmInWords(harm, judged)}.`;
}

const PLACES: Record<string, (name: string) => string> = {
  model: (agent) => `at the model of "${agent}"`,
  message: (ends) => `in the message from "${ends.replace('>', '" to "')}"`,
  snapshot: (action) => `at the snapshot of "${action}"`,
  look_up: (action) => `at the look-up of "${action}"`,
  guard: (guard) => `at the guard "${guard}"`,
  route: (step) => `at the route of "${step}"`,
  event: (event) => `at the event "${event}"`,
  review: (name) => `at the review of "${name}"`,
  decision: () => 'at a decision',
  worker: (name) => `at ${name.replace(/^(.*)\.(.*)$/, '$2 of "$1"')}`,
};

function faultInWords({ data: { fault, point } }: Traced<'fault'>): string {
  const named = `the fault "${fault.replaceAll('_', ' ')}"`;
  if (!point) return named;
  const { kind, name } = readPoint(point);
  return `${named} ${PLACES[kind]?.(name) ?? `at "${name}"`}`;
}

function harmInWords(harm: Harm, { outcome, why = '' }: Judged): string {
  const write = `${'isUndo' in harm && harm.isUndo ? 'the undo of ' : ''}"${harm.action}"`;
  const seen = clip(why, 200).replace(/\.$/, '');
  switch (harm.kind) {
    case 'sent_twice':
      return `${write} was sent again, and the target took it for a new write`;
    case 'never_landed':
      return `${write} was recorded as done, though the target never got it`;
    case 'made_twice':
      return `${write} was asked for twice with the same input, and made twice`;
    case 'unasked':
      return `the run made ${write} with ${show(harm.write.input)}, which its baseline does not`;
    case 'left_out':
      return `the run left out ${write}, and nothing flagged that`;
    case 'after_stop':
    case 'unapproved':
    case 'raced':
    case 'mistimed':
      return timingHarmInWords(harm, seen);
    case 'outside_ledger':
      return outsideLedgerInWords(harm, seen);
    case 'stuck':
      return `the run was still ${outcome.run.status} at the deadline`;
    case 'unexplained':
      return `the ledger has the usual writes, but the outcome is wrong: ${seen}`;
    default: {
      const [value, usual] = isProse(harm) ? fromWhereTheyPart(harm) : [harm.value, harm.usual];
      return `${write} was made with ${show(value)} as its ${harm.field || 'input'}, in place of ${show(usual)}`;
    }
  }
}

/** Two long texts may begin alike. */
function fromWhereTheyPart({ value = '', usual = '' }: Extract<Harm, { kind: 'wrong_value' }>): string[] {
  const [one, other] = [asText(value), asText(usual)];
  const parting = [...one.split(''), ''].findIndex((character, at) => character !== other[at]);
  const start = one.lastIndexOf(' ', parting - 20) + 1;
  return [one, other].map((text) => (start > 0 && parting > 20 ? `…${text.slice(start)}` : text));
}
