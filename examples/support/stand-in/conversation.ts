// Reads a prompt back into the ticket, the agent's message and what its calls returned.

import { isDeepStrictEqual } from 'node:util';
import type { ModelRequest } from 'belay-agents';
import type { Order } from '../shop/records.ts';
import { Ticket } from '../ticket.ts';

type Prompt = ModelRequest['prompt'];

export interface Result extends Call {
  output?: unknown;
  error?: string;
}

export interface Conversation {
  ticket: Ticket;
  /** From the step before. Triage has none. */
  message: unknown;
  /** If the message holds receipts: those of the run's earlier plans. */
  earlierWrites: unknown;
  /** Whatever stands before the ticket. Nothing should. */
  preamble: string[];
  /** What people have said since, newest first, and then the ticket's text. Newer words overrule older ones. */
  words: string[];
  /** Since a person last spoke or its work was sent back: either means reading and planning again. */
  results: Result[];
  /** Those before that. */
  earlier: Result[];
  /** A call of its latest turn has failed. */
  hasSlipped: boolean;
}

const SENT_BACK = /^(?:A reviewer|"[^"]+" sends your work back)|^The call failed \(guard_failed\)/;

export function readConversation(prompt: Prompt): Conversation {
  const [opening = [], ...later] = prompt.filter(({ role }) => role === 'user').map(textsIn);
  const at = opening.findIndex((text) => Ticket.safeParse(valueIn(text)).success);
  const [input, message, earlierWrites] = opening.slice(at).map(valueIn);
  const ticket = Ticket.parse(input);
  const notes = later.flatMap(([text = '']) => /^A reviewer [\w ]+: (.*)/s.exec(text)?.[1] ?? []);
  const restart = prompt.findLastIndex((said) => textsIn(said).some((text) => SENT_BACK.test(text))) + 1;
  const latest = prompt.findLast(({ role }) => role === 'tool');
  return {
    ticket,
    message,
    earlierWrites,
    preamble: opening.slice(0, at),
    words: [...notes.reverse(), ticket.text],
    results: resultsIn(prompt.slice(restart)),
    earlier: resultsIn(prompt.slice(0, restart)),
    hasSlipped: latest !== undefined && textsIn(latest).length > 0,
  };
}

/** What the user says, or the errors among a turn's results. */
function textsIn(message: Prompt[number]): string[] {
  if (message.role === 'user') return message.content.flatMap(({ text }) => text ?? []);
  if (message.role !== 'tool') return [];
  return message.content.flatMap(({ output }) => (output.type === 'error-text' ? [output.value] : []));
}

/** One line of JSON, which may have a heading above it. */
function valueIn(text: string): unknown {
  try {
    return JSON.parse(text.slice(text.indexOf('\n') + 1));
  } catch {
    return text;
  }
}

function resultsIn(prompt: Prompt): Result[] {
  const said = prompt.flatMap((message) => (message.role === 'assistant' ? message.content : []));
  const answers = prompt.flatMap((message) => (message.role === 'tool' ? message.content : []));
  return answers.map(({ toolCallId, toolName: name, output }) => {
    const call = said.filter((part) => part.type === 'tool-call').find((part) => part.toolCallId === toolCallId);
    const outcome = output.type === 'error-text' ? { error: output.value } : { output: output.value };
    return { name, input: call?.input ?? {}, ...outcome };
  });
}

export interface Call {
  name: string;
  input: object;
}

export interface Quote {
  source: string;
  quote: string;
}

/** Thrown where the rules run out. It becomes a call of `escalate`. */
export class CannotTell extends Error {}

export function finish(output: object, confidence: number, basis: Quote[]): Call[] {
  return [{ name: 'finish', input: { output, confidence, basis } }];
}

export function quoteInput(words: string): Quote {
  // By code point: half an emoji would not be found in the source.
  return { source: 'input', quote: Array.from(words).slice(0, 300).join('') };
}

export function quoteOrder(source: string, order: Order, field: keyof Order): Quote {
  return { source, quote: `"${field}":${JSON.stringify(order[field])}` };
}

const TRIES = 2;
/** The call never reached its tool. How often that may happen is left to the runtime. */
const MALFORMED = /^The call failed \(model_output_/;

/** The calls that have no result yet. Any result of the same tool will do: a wrong argument of its own goes unnoticed. */
export function outstanding(calls: Call[], results: Result[]): Call[] {
  const unclaimed = results.filter(({ error }) => !error);
  function claim(fits: (result: Result) => boolean): boolean {
    const at = unclaimed.findIndex(fits);
    if (at >= 0) unclaimed.splice(at, 1);
    return at >= 0;
  }
  const left = calls
    .filter((call) => !claim(({ name, input }) => isDeepStrictEqual({ name, input }, call)))
    .filter((call) => !claim(({ name }) => name === call.name));

  for (const call of left) {
    const failures = results.filter(({ name, error }) => name === call.name && error && !MALFORMED.test(error));
    if (failures.length >= TRIES) throw new CannotTell(`${call.name}: ${failures.at(-1)?.error}`);
  }
  return left;
}
