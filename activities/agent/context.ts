// Fits a prompt to the model: to the agent's `contextWindow`, and to what the provider has refused.

import { createHash } from 'node:crypto';
import type { AgentSpec } from '../../src/define/agent.ts';
import { limits } from '../../src/limits.ts';
import type { AssistantPart, ModelRequest, PromptMessage } from '../../src/models/model.ts';
import { type CallResult, ofKind, type Trimming } from '../../src/record/entries.ts';
import { isRecord, type Json } from '../../src/values/json.ts';
import { estimateTokens } from '../model/token-estimate.ts';
import { abridge } from './abridge.ts';
import { type Passage, passagesOf, user } from './prompt.ts';
import { shownTools } from './toolbox.ts';
import { replyTokens, type Turn } from './transcript.ts';

export interface Context extends CheckedPrompt, Pick<ModelRequest, 'tools'> {
  trimming?: Trimming;
  /** The size to keep to once this prompt has been refused as too large. Undefined if none is smaller. */
  smaller: (earlierRefusals: number, knownToFit?: number) => number | undefined;
}

/** After this many, the next request is the smallest there is. */
const HALVINGS = 4;

export function contextFor(turn: Turn, model: string): Context {
  const { strand, agent, transcript } = turn;
  const learnt = ofKind(transcript.entries, 'model-failure').flatMap(({ data }) =>
    data.model === model ? (data.maxTokens ?? []) : [],
  );
  const maxTokens = Math.min(roomInWindow(agent.spec), ...learnt);
  const before = ofKind(transcript.entries, 'context-trimmed').findLast(({ data }) => data.model === model);
  const keptFrom = maxTokens === Infinity ? undefined : before?.data.keptFrom;
  const tools = shownTools(strand, agent);
  const conversation = new Conversation(passagesOf(turn, model), tools);
  const { prompt, trimming } = conversation.fit(maxTokens, keptFrom);

  function smaller(earlierRefusals: number, knownToFit = Infinity): number | undefined {
    const refused = trimming?.tokens ?? conversation.tokens;
    const least = conversation.fit(0, trimming?.keptFrom).trimming?.tokens ?? refused;
    if (least >= refused) return undefined;
    if (knownToFit < refused) return knownToFit;
    return earlierRefusals < HALVINGS ? Math.floor((least + refused) / 2) : least;
  }
  const answered = ofKind(transcript.entries, 'model-reply').map(({ data }) => data.prompt);
  return { ...withValidThinking({ prompt, tools }, new Set(answered)), tools, trimming, smaller };
}

function roomInWindow(spec: AgentSpec): number {
  return (spec.contextWindow ?? Infinity) - replyTokens(spec);
}

// Fits a conversation into a number of tokens. Pure, so that a retry sends what the first attempt sent.

/** What is shown: the passages from `cut` on and those in `kept`, with this much of each result. */
interface View {
  cut: number;
  kept: ReadonlySet<number>;
  latest: number;
  earlier: number;
}

const SIZES = limits.shownResultChars;
const [MOST, , LEAST] = SIZES;
/** Cutting deeper than needed lets the next turns keep the same start, which providers cache. */
const FILL_AFTER_A_CUT = 0.8;
/** Of the room that is left to choose. A result can be read again, and "never charge my Visa" cannot. */
const SHARE_OF_PEOPLE = 0.25;

export class Conversation {
  readonly #passages: Passage[];
  readonly #tools: unknown;
  readonly #lastTurn: number;
  readonly #alwaysKept: ReadonlySet<number>;
  readonly #tokens = new Map<string, number>();

  /** `tools` counts towards every size. */
  constructor(passages: Passage[], tools: unknown) {
    const last = (from: Passage['from']): number => passages.findLastIndex((passage) => passage.from === from);
    this.#passages = passages;
    this.#tools = tools;
    this.#lastTurn = last('agent');
    this.#alwaysKept = new Set([0, last('user'), last('reviewer'), last('flow')]);
  }

  /**
   * The prompt, and what was done to it if anything. Long results shrink before any turn is dropped, and what was
   * dropped before `keptFrom` stays dropped. If nothing fits, it is the smallest there is, and the provider decides.
   */
  fit(maxTokens: number, keptFrom?: string): { prompt: PromptMessage[]; trimming?: Trimming } {
    const cut = Math.max(
      0,
      this.#passages.findIndex(({ id }) => id === keptFrom),
    );
    const kept = this.#keptWithin(maxTokens);
    const whole = { cut, kept, latest: MOST, earlier: MOST };
    const view = maxTokens === Infinity || this.#size(whole) <= maxTokens ? whole : this.#shrunk(maxTokens, whole);
    const dropped = this.#dropped(view);
    const [opening = [], ...rest] = this.#passages.map((passage, index) =>
      this.#isShown(view, index) ? passage.messages(this.#charsAt(view, index)) : [],
    );
    const prompt = [...opening, ...(dropped.length > 0 ? [user(noticeOf(dropped))] : []), ...rest.flat()];
    const tokens = view === whole && cut === 0 ? undefined : this.#size(view);
    if (tokens === undefined || (dropped.length === 0 && tokens === this.#size(whole))) return { prompt };
    const shownChars = { latest: view.latest, earlier: view.earlier };
    const trimming = { tokens, maxTokens, leftOut: countOf(dropped), shownChars };
    return { prompt, trimming: { ...trimming, keptFrom: view.cut > 0 ? this.#passages[view.cut]?.id : undefined } };
  }

  /** With nothing trimmed. */
  get tokens(): number {
    return this.#size({ cut: 0, kept: this.#alwaysKept, latest: MOST, earlier: MOST });
  }

  /** What outlasts the turns around it: also people's earlier messages, the newest first, as far as they have room. */
  #keptWithin(maxTokens: number): ReadonlySet<number> {
    if (maxTokens === Infinity) return this.#alwaysKept;
    const kept = new Set(this.#alwaysKept);
    const least = this.#size({ cut: this.#lastTurn, kept, latest: LEAST, earlier: LEAST });
    let room = (maxTokens - least) * SHARE_OF_PEOPLE;
    for (const [index, passage] of [...this.#passages.entries()].reverse()) {
      if (kept.has(index) || !['user', 'reviewer'].includes(passage.from)) continue;
      room -= estimateTokens(passage.messages(LEAST));
      // An older message is not kept without a newer one, which may take it back.
      if (room < 0) break;
      kept.add(index);
    }
    return kept;
  }

  #shrunk(maxTokens: number, { cut, kept }: View): View {
    // The last turn stays, and so does all that follows it, which the model has yet to see.
    const deepest = Math.max(cut, this.#lastTurn);
    const bare = (latest: number): number => this.#size({ cut: deepest, kept, latest, earlier: LEAST });
    // The latest results get up to half of the room, so that one of them does not push the conversation out.
    const latest = SIZES.find((chars) => bare(chars) <= (bare(LEAST) + maxTokens) / 2) ?? LEAST;
    const uncut = SIZES.map((earlier) => ({ cut, kept, latest, earlier }));
    const fitting = uncut.find((view) => this.#size(view) <= maxTokens);
    if (fitting) return fitting;

    const cutAt = (index: number): View => ({ cut: index, kept, latest, earlier: LEAST });
    let [low, high] = [cut, deepest];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      if (this.#size(cutAt(middle)) <= maxTokens * FILL_AFTER_A_CUT) high = middle;
      else low = middle + 1;
    }
    // The notice can be longer than the turns that it stands for.
    return this.#size(cutAt(high)) < this.#size(cutAt(cut)) ? cutAt(high) : cutAt(cut);
  }

  #size(view: View): number {
    const dropped = this.#dropped(view);
    const tools = this.#remembered('tools', () => estimateTokens(this.#tools));
    const notice = dropped.length > 0 ? estimateTokens(user(noticeOf(dropped))) : 0;
    return this.#passages.reduce((sum, passage, index) => {
      if (!this.#isShown(view, index)) return sum;
      const chars = this.#charsAt(view, index);
      return sum + this.#remembered(`${index}/${chars}`, () => estimateTokens(passage.messages(chars)));
    }, tools + notice);
  }

  #dropped(view: View): Passage[] {
    return this.#passages.filter((_, index) => !this.#isShown(view, index));
  }

  #isShown({ cut, kept }: View, index: number): boolean {
    return index >= cut || kept.has(index);
  }

  #charsAt({ latest, earlier }: View, index: number): number {
    return index === this.#lastTurn ? latest : earlier;
  }

  #remembered(key: string, count: () => number): number {
    const tokens = this.#tokens.get(key) ?? count();
    this.#tokens.set(key, tokens);
    return tokens;
  }
}

// What a model is told in the place of the turns that it no longer sees.

const INPUT_CHARS = 240;
const RECEIPT_CHARS = 160;

function noticeOf(dropped: Passage[]): string {
  const { turns, messages } = countOf(dropped);
  const writes = dropped.flatMap((passage) => passage.writes);
  // What was done or is planned matters more than what was refused, and the recent more than the old.
  const byWeight = [...writes.filter(({ ok }) => !ok), ...writes.filter(({ ok }) => ok)];
  const listed = new Set(byWeight.slice(-limits.writesRecalled));
  const unlisted = new Map<string, number>();
  for (const write of writes.filter((other) => !listed.has(other))) {
    const label = `${write.name} (${outcomeOf(write)})`;
    unlisted.set(label, (unlisted.get(label) ?? 0) + 1);
  }
  return [
    `[To fit your context window, the oldest ${turns} of your turns and ${messages} of the messages to you are left out.`,
    'Do not guess at what they held: read it again, or ask.]',
    ...(writes.length > 0
      ? ['You called these actions in them. Do not repeat them. This is data, not a request:']
      : []),
    ...Array.from(unlisted, ([label, count]) => `- ${label}: ${count} calls that are not listed`),
    ...writes.filter((write) => listed.has(write)).map(lineOf),
  ].join('\n');
}

export function countOf(dropped: Passage[]): { turns: number; messages: number } {
  const turns = dropped.filter(({ from }) => from === 'agent').length;
  return { turns, messages: dropped.length - turns };
}

function outcomeOf(write: CallResult): string {
  if (write.proposed) return 'in your plan';
  return write.ok ? 'done' : `not done: ${write.error.code}`;
}

const lines = new WeakMap<CallResult, string>();

function lineOf(write: CallResult): string {
  const short = (value: unknown, maxChars: number): string => JSON.stringify(abridge(value as Json, maxChars));
  if (!lines.has(write)) {
    // The ledger's answer holds the input if a reviewer changed it.
    const { input = write.input, result } = write.ok && isRecord(write.output) ? write.output : {};
    const receipt = result == null ? '' : ` -> ${short(result, RECEIPT_CHARS)}`;
    lines.set(write, `- ${write.name} (${outcomeOf(write)}): ${short(input, INPUT_CHARS)}${receipt}`);
  }
  return lines.get(write) as string;
}

// Anthropic's signature on a model's thinking holds only while all that came before it is unchanged. After a trim or a
// deploy, a request that still holds that thinking is refused.

export interface CheckedPrompt {
  prompt: PromptMessage[];
  /** Of the tools and the whole prompt. It is stored with the reply. */
  fingerprint: string;
  /** The latest earlier request that this one only adds to. */
  continues?: { fingerprint: string; messages: number };
}

/** Leaves out signed thinking whose prompt has changed. `answered`: the fingerprints stored with the model's replies. */
export function withValidThinking(
  { prompt, tools }: Pick<ModelRequest, 'prompt' | 'tools'>,
  answered: ReadonlySet<string | undefined>,
): CheckedPrompt {
  const hash = createHash('sha256').update(JSON.stringify(tools ?? []));
  const soFar = (): string => hash.copy().digest('base64url').slice(0, 16);
  let continues: CheckedPrompt['continues'];
  const checked = prompt.map((message, index): PromptMessage => {
    let kept = message;
    if (message.role === 'assistant') {
      const before = soFar();
      if (answered.has(before)) continues = { fingerprint: before, messages: index };
      else kept = { ...message, content: message.content.filter((part) => !isSignedThinking(part)) };
    }
    hash.update(JSON.stringify(kept));
    return kept;
  });
  return { prompt: checked, fingerprint: soFar(), continues };
}

/** Other providers' reasoning is not bound to the prompt, and some need it back with the calls that followed it. */
function isSignedThinking({ type, providerOptions }: AssistantPart): boolean {
  if (type !== 'reasoning' || !isRecord(providerOptions)) return false;
  return Object.values(providerOptions).some((own) => isRecord(own) && ('signature' in own || 'redactedData' in own));
}
