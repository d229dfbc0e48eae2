// Turns the messages that a caller has sent, in any format that a backtest reads, into lines of a conversation.

import { isNotice } from '../../src/api/outside.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { BelayError } from '../../src/errors/errors.ts';
import type { SentLine } from '../../src/record/outside.ts';
import { asText, isRecord, type Json, toJson } from '../../src/values/json.ts';
import { type LoggedMessage, messagesOf } from '../backtest/log-message.ts';
import { resultsIn } from '../backtest/log-results.ts';

const SPEAKERS: Record<string, 'user' | 'agent' | 'system'> = {
  user: 'user',
  assistant: 'agent',
  system: 'system',
  developer: 'system',
};

/** Errors are left out, and so is what the messages say of actions: only the ledger's word on a write counts. */
export function linesOf(catalog: Catalog, messages: readonly unknown[]): SentLine[] {
  const lines: SentLine[] = [];
  const unanswered: LoggedMessage['calls'] = [];
  for (const [index, item] of messages.entries()) {
    const read = readMessage(item, `messages[${index}]`);
    unanswered.push(...read.flatMap(({ calls }) => calls));
    for (const { id, name: named, value, isError } of resultsIn(item)) {
      // Some models give every call the same id, and some formats have none.
      const at = id
        ? unanswered.findLastIndex((call) => call.id === id)
        : unanswered.findIndex((call) => call.name === (named ?? call.name));
      const [call] = at < 0 ? [] : unanswered.splice(at, 1);
      const name = call?.name ?? named ?? 'a tool';
      const kinds = catalog.named(name).map(({ kind }) => kind);
      // Anybody's text may read like a notice, so only one of Belay's own tools can have given one.
      if (isError || kinds.includes('action') || (kinds.includes('tool') && isNotice(asText(value)))) continue;
      lines.push({ from: 'tool', name, input: parsed(call?.arguments ?? null), result: parsed(value as Json) });
    }
    for (const { role, text } of read) {
      const from = SPEAKERS[role];
      if (from && text.trim() !== '') lines.push({ from, text });
    }
  }
  return lines;
}

function readMessage(item: unknown, label: string): LoggedMessage[] {
  try {
    return messagesOf(item, label);
  } catch (error) {
    throw error instanceof BelayError ? new BelayError('invalid_request', error.message, { fix: error.fix }) : error;
  }
}

/** Most formats carry records as JSON text, and the policy can filter only the fields of a record. */
function parsed(value: Json): Json {
  try {
    const inside: unknown = typeof value === 'string' ? JSON.parse(value) : value;
    return isRecord(inside) || Array.isArray(inside) ? toJson(inside, 'A result') : value;
  } catch {
    return value;
  }
}

export function userLinesIn(lines: readonly SentLine[]): number {
  return lines.filter(({ from }) => from === 'user').length;
}
