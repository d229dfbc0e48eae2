// A drill's report in the words of someone who has never seen JSON.
import type { RunResult } from '../../../chaos/drill/measured.ts';
import type { DrillVerdict } from '../../../src/api/drills.ts';
import { isRecord, label, parsed, summary } from '../text/values.ts';

const PLACES = new Map([
  ['llm_request', 'Model request'],
  ['llm_output', 'Model reply'],
  ['tool_execution', 'Tool or action'],
  ['memory_retrieval', 'Memory'],
  ['agent_message', 'Hand-off'],
  ['review', 'Review'],
  ['decision', 'Reviewer’s decision'],
]);

/** Of a fault's target, or of a stage that it reached. */
export function placeName(place: string): string {
  return PLACES.get(place) ?? label(place);
}

const GROUNDS: Record<DrillVerdict, string> = {
  recovered: 'It made the same writes, and ended the same way, as the run without faults.',
  unaided: 'It differs from the usual run, in a way that also happens without faults.',
  escalated: 'It wrote nothing wrong, and turned to a person.',
  failed: 'It wrote nothing wrong, and stopped with an error that says so.',
  unknown: 'It differs from the usual run, and whether a fault did that could not be told.',
  stuck: 'It neither ended nor turned to a person.',
  silently_wrong: 'Beside the run without faults, its outcome is wrong.',
};

export function whyJudged({
  verdict,
  why = '',
  evidence = '',
}: Pick<RunResult, 'verdict' | 'why' | 'evidence'>): string {
  return `${GROUNDS[verdict] ?? ''} ${withoutJson(why.replace(/^[a-z]+(_[a-z]+)+: /, ''))} ${evidence}`.trim();
}

/** An object or a list as the judge quotes it: with no spaces, and whole or cut short. */
const QUOTED = /(?=\{"|\[["{])(?:"(?:[^"\\…]|\\.)*"|[[\]{}:,\d.+-]|true|false|null|e)*(?:[\]}]|(?:"[^"…]*|[a-z]*)…)/g;

export function withoutJson(text: string): string {
  return text
    .replace(QUOTED, (json) => `“${effectInWords(json)}”`)
    .replace(/\{\{(\w+)\}\}/g, (_, name: string) => `‹${name}›`);
}

function effectInWords(json: string): string {
  const effect = parsed(json);
  if (isRecord(effect) && typeof effect.action === 'string' && 'input' in effect)
    return `${label(effect.action)} — ${summary(effect.input)}`;
  if (effect !== undefined) return summary(effect);
  return json
    .replace(/,?[[{]*"(\w+)":/g, (_, key: string) => ` ${label(key)}: `)
    .replace(/\{\{\w+\}\}|["[\]{}]/g, (mark) => (mark.length > 1 ? mark : ''))
    .replace(/ +/g, ' ')
    .trim();
}
