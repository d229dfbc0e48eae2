// Rules in the place of a language model, so that the example runs with no API key. They see only the prompt, and believe
// all that it holds. They can tell that a photo has come, but not what it shows. They are no part of what keeps a claim safe.
import { randomUUID } from 'node:crypto';
import { Readable } from 'node:stream';
import type { LanguageModel, ModelRequest } from 'belay-agents';
import { dollars } from '../support/money.ts';
import { Part } from './insurer.ts';

interface Seen {
  /** All that the agent has been told, oldest first. */
  texts: string[];
  hasPhoto: boolean;
  /** The result of its last call, unless it has been told something since that these rules understand. */
  last?: { name: string; failed: boolean; value: Record<string, unknown> | string };
}

type Reply = string | { call: string; input: object };

const finish = (output: unknown): Reply => ({ call: 'finish', input: { output, confidence: 0.9, basis: [] } });
const PART = new RegExp(String.raw`\b(${Part.options.join('|')})\b`, 'gi');
const HANDED = /^The message from "\w+":\n/;

function lastPartIn(texts: string[]): string | undefined {
  return texts.join('\n').match(PART)?.at(-1)?.toLowerCase();
}

function isFromCustomer(text: string): boolean {
  return !HANDED.test(text) && !/^("\w+" said to the user|Your |You |The run's|Attached|\[)/.test(text);
}

function settle({ texts, last }: Seen): Reply {
  const handedAt = texts.findLastIndex((text) => HANDED.test(text));
  const offer = JSON.parse(texts[handedAt]?.replace(HANDED, '') ?? '{}');
  const { claimId, part, costCents, excessCents, amountCents } = offer;
  if (last?.name === 'terms' && typeof last.value === 'string' && !last.failed) return `${last.value} Shall I pay?`;
  if (last?.name === 'payOut' && !last.failed) return finish({ outcome: 'paid' });
  if (last?.name === 'payOut' && !asText(last.value).includes('model_output'))
    return 'I have paid nothing. What is wrong?';

  const said =
    texts
      .slice(handedAt + 1)
      .filter(isFromCustomer)
      .at(-1) ?? '';
  if ((lastPartIn([said]) ?? part) !== part) return finish({ outcome: 'reassess' });
  if (/excess|garage/i.test(said)) return { call: 'terms', input: { request: said } };
  if (/\b(yes|ok|go ahead|pay)\b/i.test(said)) return { call: 'payOut', input: { claimId, part, amountCents } };
  const sum = `A new ${part} costs ${dollars(costCents)}, and your excess is ${dollars(excessCents)}.`;
  return `${sum} So we can pay you ${dollars(amountCents)}. Shall I pay?`;
}

export const standIns = {
  intake: standIn(({ texts, hasPhoto }) => {
    const part = lastPartIn(texts.filter((text) => isFromCustomer(text) || text.startsWith("The run's")));
    if (!part) return `I am sorry to hear that. Which part is damaged: ${Part.options.join(', ')}?`;
    return hasPhoto ? finish({ story: `The ${part} is damaged.` }) : `Please send me a photo of the ${part}.`;
  }),
  damage: standIn(({ texts, hasPhoto, last }) => {
    if (!hasPhoto) return { call: 'escalate', input: { reason: 'I was shown no photo.' } };
    if (last?.name === 'priceRepair' && !last.failed) return finish(last.value);
    return { call: 'priceRepair', input: { part: lastPartIn(texts.filter((text) => HANDED.test(text))) } };
  }),
  cover: standIn(({ last }) =>
    last?.name === 'getPolicy' && !last.failed ? finish(last.value) : { call: 'getPolicy', input: {} },
  ),
  terms: standIn(({ texts, last }) => {
    if (typeof last?.value === 'object' && !last.failed) return asText(last.value.text);
    const question = texts.find((text) => /^The message from/.test(text)) ?? '';
    return { call: 'readHandbook', input: { topic: /garage/i.test(question) ? 'garage' : 'excess' } };
  }),
  settler: standIn(settle),
};

function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}

function seenIn({ prompt }: ModelRequest): Seen {
  const seen: Seen = { texts: [], hasPhoto: false };
  for (const { role, content } of prompt) {
    if (role === 'user') {
      const texts = content.flatMap(({ text }) => text ?? []);
      seen.texts.push(...texts);
      seen.hasPhoto ||= content.some(({ type }) => type === 'file');
      if (texts.some((text) => HANDED.test(text) || isFromCustomer(text))) seen.last = undefined;
    }
    for (const { toolName: name, output } of role === 'tool' ? content : []) {
      const value = output.value as Record<string, unknown> | string;
      if (name !== 'finish') seen.last = { name, failed: output.type === 'error-text', value };
    }
  }
  return seen;
}

function standIn(rules: (seen: Seen) => Reply): LanguageModel {
  async function doGenerate(request: ModelRequest) {
    const reply = rules(seenIn(request));
    // Asked for JSON, it has no tools.
    const answer = typeof reply === 'object' && reply.call === 'finish' && request.responseFormat;
    const words = answer ? JSON.stringify({ ...reply.input, doubt: null }) : reply;
    const part =
      typeof words === 'string'
        ? { type: 'text', text: words }
        : { type: 'tool-call', toolCallId: randomUUID(), toolName: words.call, input: JSON.stringify(words.input) };
    return { content: [part], finishReason: { unified: part.text ? 'stop' : 'tool-calls' }, usage: {} };
  }
  async function doStream(request: ModelRequest) {
    const { content, ...end } = await doGenerate(request);
    const pieces = content.flatMap((part): object[] =>
      part.text ? part.text.split(/(?<= )/).map((delta) => ({ type: 'text-delta', id: '1', delta })) : [part],
    );
    return { stream: Readable.toWeb(Readable.from([...pieces, { type: 'finish', ...end }])) };
  }
  return {
    specificationVersion: 'v3',
    provider: 'stand-in',
    modelId: 'rules (no language model)',
    doGenerate,
    doStream,
  };
}
