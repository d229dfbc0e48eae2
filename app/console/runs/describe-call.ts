// The two entries that only the call of an outside agent has.
import type { SentLine } from '../../../src/record/outside.ts';
import { count } from '../text/time.ts';
import { isRecord, label, summary } from '../text/values.ts';

type Told = { heading: string; text?: string; details: unknown };

const SPEAKERS = { user: 'Customer', agent: 'Agent', system: 'Instructions' };

export function outsideCall(payload: unknown): Told {
  const { name, input } = isRecord(payload) ? payload : {};
  return { heading: `Asks for “${label(String(name))}”`, text: summary(input), details: input };
}

export function sentConversation(lines: SentLine[]): Told {
  const last = lines.findLast(({ from }) => from === 'user');
  return {
    heading: `Sends its conversation, of ${count(lines.length, 'message')}`,
    text: last && 'text' in last ? `The customer’s last words: ${last.text}` : undefined,
    details: lines.map((line) =>
      line.from === 'tool'
        ? { from: label(line.name), says: summary(line.result) }
        : { from: SPEAKERS[line.from], says: line.text },
    ),
  };
}
