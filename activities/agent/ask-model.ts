// Asks the model for the agent's next reply, and decides what follows if that fails.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Invoked, invoke, replayedReply, turnKey, withMarker } from '../../runtime/invoke/invoke.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { chargeOfFailure, costOf, type FailureCharge } from '../../src/models/cost.ts';
import { isFunctionModel, type Known, requestFor } from '../../src/models/function-model.ts';
import { type LanguageModel, type ModelRequest, modelName } from '../../src/models/model.ts';
import { type ModelFailure, type ModelReply, ofKind, placeKey } from '../../src/record/entries.ts';
import { after, formatDuration } from '../../src/time/duration.ts';
import { ask, type Move, unreadMessages } from '../flow/strand.ts';
import { type Classified, classify, retryWaitMs } from '../model/classify.ts';
import {
  droppedMessages,
  droppedTools,
  type Earlier,
  fillsWindow,
  mayDrop,
  SMALLEST_WINDOW,
} from '../model/dropped.ts';
import { withFiles } from '../model/files.ts';
import { type Heard, permitFor } from '../model/permit.ts';
import { type RawReply, readReply } from '../model/read-reply.ts';
import { askOrReplay } from '../model/recorded.ts';
import { send } from '../model/send.ts';
import { answerAsCall, withoutTools } from '../model/without-tools.ts';
import { type Asking, askingFor, refusedOptions } from './asking.ts';
import { type Context, contextFor } from './context.ts';
import { DraftWriter } from './draft-writer.ts';
import { toolNames, usableBy } from './toolbox.ts';
import { callsOf, isAttempt, modelStanding, newsForAModel, type Turn } from './transcript.ts';
import { usable } from './usable-reply.ts';

/** Makes at most one request, and journals what came of it. This is the only layer that retries. */
export async function askModel(turn: Turn): Promise<Move | undefined> {
  const { strand, agent, transcript } = turn;
  const { models } = agent.spec;
  const { index, failures, exhausted } = modelStanding(transcript, agent.spec);
  const model = models[index] as LanguageModel;
  const name = modelName(model);
  const { nextTurn } = transcript;
  const attempt = strand.here('model-failure').filter((failed) => failed.turn === nextTurn).length;
  const place = strand.place(nextTurn, attempt);

  const fallback = models[index + 1];
  const giveUp = (error: Failure): Move | undefined => {
    if (!fallback) return ask({ ...error, message: `${name}: ${error.message}` });
    // A new message starts again from the first model, which may be left once more with no request in between.
    const earlier = strand.here('model-switch').filter((switched) => switched.turn === nextTurn).length;
    strand.record(place, 'model-switch', { from: name, to: modelName(fallback), error }, earlier);
    return undefined;
  };
  if (exhausted) return giveUp(exhausted);
  const unheard = isFunctionModel(model) && newsForAModel(strand, transcript);
  if (unheard) return giveUp(unheard);
  // Not only this stretch's: a new message resets the budgets, but not what the provider has asked for.
  const lastFailure = strand
    .here('model-failure')
    .findLast((failed) => failed.turn === nextTurn && failed.data.model === name);
  const waitMs = Date.parse(lastFailure?.data.retryAt ?? '') - strand.now.getTime();
  if (waitMs > limits.waitInPlaceMs) return { do: 'pause', until: after(strand.now, waitMs) };
  if (waitMs > 0) {
    await strand.save();
    await sleep(waitMs, undefined, { signal: strand.signal });
  }

  const asking = askingFor(turn, model);
  const context = contextFor(turn, name);
  const fail = (failed: Failed): undefined => {
    const next = remedy(turn, failed, { context, asking, failures: failures.map(({ data }) => data) });
    strand.record(place, 'model-failure', { model: name, durationMs: failed.durationMs, ...failed.charge, ...next });
  };
  // It may have been paid for, so it is journalled. It counts as a crash and not as an attempt: the model did no wrong.
  const request = `${place.visit}/${place.turn}/${attempt}`;
  if (strand.row.requesting === request) {
    const error = failure('step_crashed', 'The worker was lost during the request.');
    return fail({ error, handling: 'retry', durationMs: 0, charge: { usageUnknown: true } });
  }
  const permit = await permitFor(strand, {
    model: name,
    place: strand.place(nextTurn),
    timeoutMs: agent.spec.limits.modelTimeoutMs,
    hasFallback: fallback !== undefined,
  });
  if (permit.do === 'pause') return permit;
  if (permit.do === 'refuse') return giveUp(permit.error);

  const draft = agent.spec.stream
    ? new DraftWriter(strand, { turn: nextTurn, request, tools: toolNames(agent) })
    : undefined;
  let heard: Heard;
  try {
    if (context.trimming) strand.record(place, 'context-trimmed', { model: name, ...context.trimming });
    await strand.save(request);
    const failed = await requestReply(turn, { model, context, asking, attempt, draft });
    heard = failed?.error.code ?? 'reply';
    return failed && fail(failed);
  } finally {
    await Promise.all([permit.settle(heard), draft?.close({ stands: heard === 'reply' && hasLastWord(turn) })]);
  }
}

/** Whether the reply just journalled is the one that the agent will wait or end on. */
function hasLastWord({ strand, transcript }: Turn): boolean {
  const reply = strand.here('model-reply').at(-1);
  if (!reply || reply.data.problem || callsOf(reply).length > 0) return false;
  return unreadMessages(strand, transcript.entries).length === 0;
}

/** What follows a failed request. `failures`: those before it in this turn. */
function remedy(
  { strand, agent }: Turn,
  failed: Failed,
  { context, asking, failures }: { context: Context; asking: Asking; failures: ModelFailure[] },
): Omit<ModelFailure, 'model' | 'durationMs'> {
  const { error, handling, retryAfterMs = 0, fitsTokens } = failed;
  const refusals = failures.filter((earlier) => earlier.handling === 'shrink').length;
  const smaller = handling === 'shrink' ? context.smaller(refusals, fitsTokens) : undefined;
  const without = fitsTokens ? [] : refusedOptions(asking, error);
  if (without.length > 0) return { error, handling: 'retry', without };
  if (smaller) return { error, handling, maxTokens: smaller };
  if (handling === 'shrink') return { error, handling: 'give-up' };
  if (handling !== 'retry') return { error, handling };
  if (retryAfterMs > limits.retryAfterMs) {
    const message = `${error.message} It asks for a wait of ${formatDuration(retryAfterMs)}.`;
    return { error: { ...error, message }, handling: 'give-up' };
  }
  const waitMs = retryWaitMs(failed, {
    failures: failures.filter(isAttempt).length + 1,
    attempts: agent.spec.limits.attempts,
  });
  return { error, handling, retryAt: after(strand.now, Math.ceil(waitMs) + 1).toISOString() };
}

// One request to a model, from the prompt to the reply in the journal.

export interface Request {
  model: LanguageModel;
  context: Context;
  asking: Asking;
  /** From 0. */
  attempt: number;
  /** Set if the agent streams. */
  draft?: DraftWriter;
}

export interface Failed extends Classified {
  durationMs: number;
  charge: FailureCharge & Pick<ModelFailure, 'replayed'>;
  /** Of a prompt that the server has cut: a size that it is known to take. */
  fitsTokens?: number;
}

type Unread = Omit<Failed, 'durationMs' | 'charge'>;

const CHARS_PER_TOKEN = 4;

/** Journals the reply, or returns why there is none. */
export async function requestReply(turn: Turn, request: Request): Promise<Failed | undefined> {
  const { strand, transcript } = turn;
  const { model, context, asking } = request;
  const startedAt = performance.now();
  const elapsedMs = (): number => Math.round(performance.now() - startedAt);
  const price = strand.runtime.catalog.models.get(modelName(model))?.price;
  let returned: unknown;
  let raw: RawReply;
  let replayed = (strand.run.trial?.replies?.mayAsk === false && !isFunctionModel(model)) || undefined;
  const failed = (why: Unread, thrown?: unknown): Failed => {
    const charge = replayed ? { replayed } : chargeOfFailure({ returned, thrown, code: why.error.code }, price);
    return { ...why, durationMs: elapsedMs(), charge };
  };
  try {
    const invoked = await generate(turn, request, () => (replayed = true));
    if (!invoked.ok) throw invoked.thrown;
    returned = invoked.value;
    raw = await readReply(returned);
  } catch (thrown) {
    strand.signal.throwIfAborted();
    return failed(classify(thrown, strand.now), thrown);
  }
  const unread = leftUnread(turn, request, raw);
  if (unread) return failed(unread);

  const estimate = (value: unknown): number => Math.ceil(JSON.stringify(value).length / CHARS_PER_TOKEN);
  const tokens = {
    ...raw.tokens,
    input: raw.tokens.input ?? estimate(context.prompt),
    output: raw.tokens.output ?? estimate(raw.parts),
  };
  const reply: ModelReply = {
    model: modelName(model),
    askedFor: asking.askedFor,
    prompt: asking.withoutTools ? undefined : context.fingerprint,
    ...usable(turn, raw, asking),
    extras: raw.extras,
    finishReason: raw.finishReason,
    tokens,
    ...(replayed ? { replayed, cost: 0 } : costOf(tokens, price)),
    tokensEstimated: raw.tokens.input === undefined || raw.tokens.output === undefined || undefined,
    durationMs: elapsedMs(),
  };

  const at = { runId: strand.run.id, place: { ...strand.place(transcript.nextTurn), agent: turn.agent.name } };
  await strand.runtime.atPoint?.('model-replied', at);
  strand.record(strand.place(transcript.nextTurn), 'model-reply', reply);
  await strand.save();
  await strand.runtime.atPoint?.('reply-journalled', at);
  return undefined;
}

function generate(
  turn: Turn,
  { model, context, asking, attempt, draft }: Request,
  onReplay: () => void,
): Promise<Invoked<unknown>> {
  const { strand, agent, transcript } = turn;
  const { toolChoice, maxOutputTokens } = asking;
  const options = {
    ...agent.spec.settings,
    ...(maxOutputTokens && { maxOutputTokens }),
    ...(toolChoice && { toolChoice }),
  };
  const prompt = withMarker(strand.run, context.prompt);
  const request = requestFor(model, { ...options, prompt, tools: context.tools }, () => knownAt(turn));
  const place = strand.place(transcript.nextTurn);

  async function ask(sent: ModelRequest, signal: AbortSignal): Promise<unknown> {
    const ofIncident = replayedReply(strand.run, agent.name, place);
    if (ofIncident) {
      onReplay();
      return ofIncident;
    }
    const onText = draft && ((text: string) => draft.add(text));
    const asked = asking.withoutTools ? withoutTools(sent, asking.withoutTools) : sent;
    const live = async (): Promise<unknown> => send(model, await withFiles(strand, model, asked), { signal, onText });
    const asker = { agent: agent.name, model: name, at: turnKey(place) };
    // A function model is code under test, and costs nothing.
    const returned = await (strand.run.trial?.replies && !isFunctionModel(model)
      ? askOrReplay(strand, { ...asker, request: asked, ask: live, onReplay, onText })
      : live());
    return asking.withoutTools && asking.askedFor === 'json' ? answerAsCall(returned) : returned;
  }

  const name = modelName(model);
  const site = {
    place: placeKey(place),
    agent: agent.name,
    turn: place.turn,
    attempt: attempt + 1,
    model: name,
    request,
  };
  return invoke(strand, {
    kind: 'model',
    label: 'The model',
    timeoutMs: agent.spec.limits.modelTimeoutMs,
    site: () => ({ ...site, kind: 'model', price: strand.runtime.catalog.models.get(name)?.price }),
    code: (signal, sent = request) => ask(sent, signal),
  });
}

/** A reply to a prompt that the model has not read whole counts for nothing. */
function leftUnread(turn: Turn, request: Request, raw: RawReply): Unread | undefined {
  const { agent, transcript } = turn;
  const { model, context, asking } = request;
  const counted = raw.tokens.input;
  if (!counted || !mayDrop(modelName(model))) return undefined;
  const replies = ofKind(transcript.entries, 'model-reply').filter(({ data }) => data.model === modelName(model));

  const earlier = earlierRequest(
    replies.map(({ data }) => data),
    request,
  );
  const mostCounted = Math.max(counted, ...replies.map(({ data }) => data.tokens.input));
  // A full window may be chance, so it never costs a review.
  const isFull = fillsWindow(counted) && counted === mostCounted && !agent.spec.contextWindow;
  if (droppedMessages(context, counted, earlier) || (isFull && context.smaller(0) !== undefined)) {
    const message = `The server counted only ${counted} tokens of the prompt, so it has dropped the rest.`;
    const fix = "Give the server a larger window (for Ollama, OLLAMA_CONTEXT_LENGTH), or shorten the agent's input.";
    const fitsTokens = Math.max(SMALLEST_WINDOW, mostCounted);
    return { error: failure('context_overflow', message, fix), handling: 'shrink', fitsTokens };
  }

  const hasTools = usableBy(agent).length > 0 && !asking.withoutTools;
  const hasCalled =
    raw.parts.some(({ type }) => type === 'tool-call') || replies.some((reply) => callsOf(reply).length > 0);
  if (!hasTools || hasCalled || !droppedTools(context, counted)) return undefined;
  const message = `The server counted only ${counted} tokens of the prompt, so it has not shown the model its tools.`;
  return { error: failure('model_without_tools', message), handling: 'give-up' };
}

function earlierRequest(replies: ModelReply[], { context: { continues }, asking }: Request): Earlier | undefined {
  const reply = continues && replies.findLast(({ prompt }) => prompt === continues.fingerprint);
  // How a model is asked changes what the provider adds to the prompt.
  if (!reply || reply.tokensEstimated || reply.askedFor !== asking.askedFor) return undefined;
  const thinking = replies.filter(({ parts }) => parts.some(({ type }) => type === 'reasoning'));
  const reasoningTokens = thinking.reduce((sum, { tokens }) => sum + tokens.output, 0);
  return { messages: continues.messages, tokens: reply.tokens.input, reasoningTokens };
}

/** What a function model is told in place of a prompt. */
function knownAt({ input, runInput, transcript }: Turn): Known {
  // Reads are journalled as they end, which is not the order in which they were called.
  const inOrder = ofKind(transcript.task, 'call-result').toSorted(
    (a, b) => a.visit - b.visit || a.turn - b.turn || a.call - b.call,
  );
  const results = inOrder.map(({ data }) => ({
    name: data.name,
    input: data.input,
    ...(data.ok ? { ok: true as const, output: data.output } : { ok: false as const, error: data.error }),
  }));
  return { input, runInput, results };
}
