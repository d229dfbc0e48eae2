// What each entry of the journal says, in words.

import type { TraceEntry } from '../../../src/api/resources.ts';
import { WATCHED_WORDS, type Watched } from '../../../src/api/watching.ts';
import type { Entry, EntryData } from '../../../src/record/entries.ts';
import type { Citation } from '../../../src/record/message.ts';
import { askedOf } from '../review/choices.ts';
import {
  actionStatus,
  closingStatus,
  decisionStatus,
  kindStatus,
  runStatus,
  statusFrom,
  type Tone,
  verdictStatus,
} from '../text/statuses.ts';
import { count, dateAndTime } from '../text/time.ts';
import {
  isRecord,
  label,
  parsed,
  percent,
  plainMessage,
  plainTitle,
  reasonText,
  stepName,
  summary,
} from '../text/values.ts';
import { outsideCall, sentConversation } from './describe-call.ts';

export interface Description {
  heading: string;
  tone?: Tone;
  /** Always shown. */
  text?: string;
  isByModel?: boolean;
  /** Shown on request. */
  details?: unknown;
  basis?: Citation[];
  reviewId?: string;
  durationMs?: number;
  tokens?: number;
  /** Left out unless it is cited, or every entry is asked for. */
  isMinor?: boolean;
}

const VERDICTS = {
  allow: ['The rules allow', 'good'],
  review: ['The rules ask for a review of', 'accent'],
  deny: ['The rules forbid', 'bad'],
} as const;

const isItem = ({ strand }: TraceEntry): boolean => /\.\d+$/.test(strand);
const why = (error: { message: string } | undefined): string | undefined => error && plainMessage(error.message);

function rules({ fired = [], watched }: { fired?: string[]; watched?: Watched }): string | undefined {
  const enforced = fired.filter((id) => !watched?.checks.includes(id));
  return enforced.length > 0 ? `Because of: ${enforced.map(label).join(', ')}` : undefined;
}

function letThrough(title: string, watched: Watched): Description {
  const text = watched.reasons.map((reason) => `${label(reason.code)}: ${reasonText(reason)}`).join('\n');
  return { heading: `Let through, but ${WATCHED_WORDS[watched.verdict]} if enforced: ${title}`, tone: 'warn', text };
}

/** `hasModel`: the step that it belongs to is an agent. */
export function describe(traced: TraceEntry, hasModel: boolean): Description {
  const { kind, data } = traced as unknown as Entry;
  switch (kind) {
    case 'message': {
      const { from, to, kind: sort, payload } = data.message;
      if (data.feedback)
        return {
          heading: `Sent back by ${data.feedbackBy ?? 'a reviewer'}`,
          tone: 'warn',
          text: data.feedback,
          isByModel: data.feedbackBy !== undefined,
        };
      if (data.retries) return { heading: 'The plan goes on, with the steps that do not stand' };
      // A branch stands under the entry that says what it was given.
      if (traced.strand !== 'main' && traced.visit === 1)
        return {
          heading: `Asked by ${stepName(from)}`,
          text: summary(payload),
          details: payload,
          isMinor: !isItem(traced),
        };
      if (sort === 'call') return outsideCall(payload);
      if (sort === 'request') return { heading: 'The request', text: summary(payload), details: payload };
      const heading = `${data.remembers ? 'Handed back' : 'Handed over'} by: ${stepName(from)}`;
      // These say no more than the entry before or after them.
      const isEcho = sort === 'event' || sort === 'done' || to.startsWith('$');
      return { heading, text: summary(payload), details: payload, isMinor: isEcho };
    }
    case 'agent-prepared':
      return { heading: 'Set up for this run', details: { model: data.model, tools: data.tools } };
    case 'agent-called':
      return { heading: `Asks the agent “${label(data.name)}”`, text: summary(data.input), isByModel: true };
    case 'user-message':
      return { heading: 'The customer writes', text: data.text, details: data.files };
    case 'reviewer-note':
      return { heading: `${data.by} tells the agent`, text: data.text };
    case 'conversation':
      return sentConversation(data.conversation);
    case 'step-retried':
      return {
        heading: 'The step is tried again',
        text: data.forgets && 'The agent goes on from before the call that failed, and is told nothing of it.',
      };
    case 'reply':
      return { heading: 'Replies to the customer', text: summary(data.message.payload), isByModel: true };
    case 'model-reply':
      return modelReply(data);
    case 'model-failure':
      return {
        heading: `The model ${data.model} failed`,
        tone: 'bad',
        text: why(data.error),
        details: data,
        durationMs: data.durationMs,
      };
    case 'model-switch':
      return { heading: `Falls back to the model ${data.to}`, tone: 'warn', text: why(data.error) };
    case 'context-trimmed':
      return { heading: `The prompt was shortened to about ${count(data.tokens, 'token')}`, details: data };
    case 'call-result':
      return callResult(data);
    case 'output':
      return conclusion(data, hasModel);
    case 'verdict': {
      if (data.verdict === 'allow' && data.watched?.reasons.length) return letThrough(label(data.name), data.watched);
      const [words, tone] = statusFrom(VERDICTS, data.verdict);
      return { heading: `${words} “${label(data.name)}”`, tone, text: rules(data), details: data };
    }
    case 'action':
      return action(data);
    case 'late-outcome':
      return {
        heading: `Attempt ${data.attempt} of “${label(data.name)}” answered late`,
        tone: 'warn',
        text: why(data.error),
        details: data.result,
      };
    case 'review-opened': {
      const text = data.reasons.map(({ message }) => plainMessage(message)).join(' ');
      return {
        heading: `${kindStatus(data.kind)[0]}: ${askedOf(data.by)} is asked`,
        tone: 'accent',
        text,
        reviewId: data.id,
      };
    }
    case 'review-approved':
      return {
        heading: `Approved by ${data.by}, with more approvals to come`,
        tone: 'good',
        text: data.reason,
        reviewId: data.id,
      };
    case 'review-closed': {
      const { id, status, decision, by } = data;
      const [words, tone] = by && decision ? decisionStatus(decision.decision) : closingStatus(status);
      const who = decision?.onBehalfOf ? `${decision.onBehalfOf}, through ${by}` : by;
      return {
        heading: by ? `${words} by ${who}` : `The review closed: ${words}`,
        tone,
        text: decision?.reason,
        details: decision?.input ?? decision?.output,
        reviewId: id,
      };
    }
    case 'sleep':
      return { heading: `Sleeps until ${dateAndTime(data.until)}` };
    case 'wait':
      return {
        heading: `Waits for the event “${data.event}”`,
        tone: 'accent',
        text: `Until ${dateAndTime(data.deadline)}`,
      };
    case 'event':
      return { heading: `${data.by} sends the event “${data.event}”`, text: summary(data.payload), details: data };
    case 'timeout':
      return { heading: `The event “${data.event}” did not come in time`, tone: 'warn' };
    case 'cancel-requested':
      return { heading: `${data.by} cancels the run${data.undo ? ', and undoes its actions' : ''}`, tone: 'warn' };
    case 'retry':
      return { heading: `${data.by} retries the run`, tone: 'accent' };
    case 'end': {
      const [words, tone] = runStatus(data);
      return {
        heading: traced.strand === 'main' ? `The run ends: ${words}` : words,
        isMinor: traced.strand !== 'main' && data.status === 'completed',
        tone,
        ...(data.status === 'completed'
          ? { details: data.output }
          : { text: why(data.error), details: data.stack?.join('\n') }),
      };
    }
    case 'messages-read':
      return { heading: 'Reads the customer’s messages', details: data, isMinor: true };
    case 'cue':
      return { heading: 'The drill steps in', text: data.text, details: data };
    case 'witness':
      return { heading: `“${label(data.name)}” returned a receipt`, details: data, isMinor: true };
    case 'fault':
      return fault(data);
    default:
      return { heading: label(traced.kind), text: summary(traced.data), details: traced.data };
  }
}

function modelReply({
  model,
  parts,
  tokens,
  durationMs,
  problem,
  finishReason,
  extras,
}: EntryData['model-reply']): Description {
  const calls = parts.flatMap((part) =>
    part.type === 'tool-call'
      ? [{ name: part.name, input: parsed(part.arguments) ?? part.arguments, readAs: part.readAs }]
      : [],
  );
  const wrote = (type: string): string | undefined =>
    parts.flatMap((part) => (part.type === type && 'text' in part ? [part.text] : [])).join('\n') || undefined;
  const text = why(problem) ?? wrote('text');
  return {
    heading: problem
      ? 'The model’s reply could not be used'
      : `The model replies${extras ? ', with more than Belay uses' : ''}`,
    ...{ tone: problem && 'bad', text, isByModel: !problem, durationMs, tokens: tokens.input + tokens.output },
    details: { model, tokens, finishReason, reasoning: wrote('reasoning'), calls, notUsed: extras },
    isMinor: !text && !extras,
  };
}

function conclusion(data: EntryData['output'], hasModel: boolean): Description {
  const { output, confidence, basis, resolvedBy, durationMs } = data;
  const common = { text: summary(output), details: output, basis, durationMs };
  if (resolvedBy) return { ...common, heading: `${resolvedBy} supplies the result` };
  if (!hasModel) return { ...common, heading: 'The result', text: undefined, isMinor: true };
  const sure = confidence > 0 ? `, ${percent(confidence)} sure` : '';
  const { verdict, reason } = isRecord(output) ? output : {};
  if (typeof verdict !== 'string' || typeof reason !== 'string')
    return { ...common, heading: `Concludes${sure}`, isByModel: true };
  const [words, tone] = verdictStatus(verdict);
  return { ...common, heading: `Verdict: ${words}${sure}`, tone, text: reason, isByModel: true };
}

function callResult(result: EntryData['call-result']): Description {
  const { name, input, durationMs, proposed, readAt } = result;
  // A write is shown by its ledger entries, and `finish` by the step's output.
  const isMinor = Boolean(result.actionId ?? result.finished ?? result.merged);
  if (!result.ok)
    return {
      heading: `“${label(name)}” did not go through`,
      tone: 'bad',
      text: why(result.error),
      details: { input },
      durationMs,
      isMinor,
    };
  if (result.branch)
    return {
      heading: `“${label(name)}” has answered`,
      details: { answer: result.output, writes: result.writes },
      isMinor: true,
    };
  if (proposed) return { heading: `Proposes “${label(name)}”`, details: input };
  const heading = `${isMinor || result.doubt ? 'Calls' : 'Looks up'} “${label(name)}”${readAt ? ', from the cache' : ''}`;
  return { heading, details: { asked: input, answer: result.output }, durationMs, isMinor };
}

function action(data: EntryData['action']): Description {
  const { status, attempt, input, result, error, by, durationMs, policy } = data;
  const [words, tone] = actionStatus(status);
  if (data.kind === 'undo' && status === 'approved' && by && attempt === 0)
    return { heading: `Asked for by ${by}: ${plainTitle(data)}`, tone: 'accent' };
  if (status === 'approved' && data.watched?.reasons.length) return letThrough(plainTitle(data), data.watched);
  const isRetry = status === 'executing' && attempt > 1;
  return {
    heading: `${isRetry ? `Attempt ${attempt}` : words}: ${plainTitle(data)}`,
    ...{
      tone,
      durationMs,
      text: why(error) ?? rules(data),
      details: { input, result, by, policy, reference: data.id },
    },
    isMinor: !isRetry && ['proposed', 'approved', 'executing'].includes(status),
  };
}

function fault(data: EntryData['fault']): Description {
  const { rule, target, fault: name, detail } = data;
  const heading = `Injected fault: ${label(name)} on ${target}${detail ? ` (${detail})` : ''}`;
  return { heading, tone: 'warn', text: `From the drill’s rule “${rule}”.`, details: data };
}
