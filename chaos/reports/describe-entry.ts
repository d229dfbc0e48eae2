// A journal entry in words, for the terminal and for report pages.

import { formatDollars } from '../../src/api/cost.ts';
import { type Watched, watchedSummary } from '../../src/api/watching.ts';
import type { Failure } from '../../src/errors/errors.ts';
import type { Priced } from '../../src/models/cost.ts';
import type { Entry, ModelReply } from '../../src/record/entries.ts';
import { textWithFiles } from '../../src/record/entries.ts';
import { formatDuration } from '../../src/time/duration.ts';

type Show = (value: unknown) => string;

type Counted = Pick<ModelReply, 'tokens' | 'tokensEstimated'>;

export function tokensOf(replies: Counted[]): string {
  const total = (side: 'input' | 'output'): number => replies.reduce((sum, { tokens }) => sum + tokens[side], 0);
  const note = replies.some(({ tokensEstimated }) => tokensEstimated) ? ' (estimated)' : '';
  return `${total('input')} tokens in, ${total('output')} out${note}`;
}

function spent({ tokens, tokensEstimated, cost, costEstimated }: Partial<Counted> & Priced): string {
  if (!tokens) return '';
  const about = tokensEstimated || costEstimated ? '~' : '';
  return `, ${tokensOf([{ tokens, tokensEstimated }])}${cost ? `, ${about}${formatDollars(cost)}` : ''}`;
}

/** A heading and its details, or nothing for an entry that others tell of. */
export function describeEntry(entry: Entry, show: Show): string[] {
  const why = (error: Failure): string => `${error.code} (${error.class}): ${show(error.message)}`;
  const took = (ms: number | undefined): string => (ms === undefined ? '' : `, ${formatDuration(ms)}`);
  switch (entry.kind) {
    case 'message': {
      const { from, to, kind, payload } = entry.data.message;
      if (entry.data.retries) return [`${to} again, for the steps that do not stand`];
      if (entry.data.resumes) return [`${to} again${entry.data.feedback ? `: ${show(entry.data.feedback)}` : ''}`];
      const { history, remembers } = entry.data;
      const notes = [kind, ...(history ? [`history: ${history}`] : []), ...(remembers ? ['remembers'] : [])];
      return [`${from} -> ${to} (${notes.join(', ')})`, show(payload)];
    }
    case 'agent-prepared': {
      const { model, tools, prompt } = entry.data;
      const chosen = [
        model && `model ${model}`,
        tools && `tools [${tools.join(', ')}]`,
        prompt && `instructions ${prompt}`,
      ];
      return [`for this run: ${chosen.filter(Boolean).join(', ')}`];
    }
    case 'agent-called':
      return [`asks ${entry.data.name}`];
    case 'conversation':
      return [
        'the caller sends its conversation',
        ...entry.data.conversation.map((line) =>
          line.from === 'tool' ? `${line.name}: ${show(line.result)}` : `${line.from}: ${show(line.text)}`,
        ),
      ];
    case 'user-message':
      return [`user says: ${show(textWithFiles(entry.data))}`];
    case 'model-reply': {
      const { model, parts, durationMs, problem, extras = [] } = entry.data;
      const said = parts.flatMap((part) => (part.type === 'text' && part.text ? [`says: ${show(part.text)}`] : []));
      const heading = `model ${model}${entry.data.replayed ? ', replayed' : ''}${took(durationMs)}${spent(entry.data)}`;
      const read = parts.flatMap((part) =>
        part.type === 'tool-call' && part.readAs ? [`read ${part.readAs.join('; ')}`] : [],
      );
      return [
        heading,
        ...said,
        ...read,
        ...extras.map((extra) => `not used: ${show(extra)}`),
        ...(problem ? [why(problem)] : []),
      ];
    }
    case 'model-failure':
      return [
        `model ${entry.data.model} failed${took(entry.data.durationMs)}${spent(entry.data)}`,
        why(entry.data.error),
        ...(entry.data.without ? [`goes on without ${entry.data.without.join(' and ')}`] : []),
      ];
    case 'context-trimmed': {
      const { tokens, leftOut } = entry.data;
      return [
        `prompt trimmed to about ${tokens} tokens: ${leftOut.turns} turns, ${leftOut.messages} messages left out`,
      ];
    }
    case 'model-switch':
      return [`falls back to ${entry.data.to}`];
    case 'call-result': {
      const result = entry.data;
      // The ledger's entries tell of a write, and the output of `finish`.
      if (result.actionId || result.finished) return [];
      const outcome = result.ok ? `out  ${show(result.output)}` : why(result.error);
      if (result.branch) return [`${result.name} has answered`, outcome];
      return [
        `call ${result.name}${result.readAt ? ', from the cache' : took(result.durationMs)}`,
        `in   ${show(result.input)}`,
        outcome,
      ];
    }
    case 'output': {
      const { output, confidence, basis, durationMs, resolvedBy } = entry.data;
      const heading = `output${resolvedBy ? ` from ${resolvedBy}` : ''}${took(durationMs)}, confidence ${confidence}`;
      return [heading, show(output), ...basis.map(({ source, quote }) => `cites ${source}: ${show(quote)}`)];
    }
    case 'action': {
      const { kind, name, status, attempt, input, result, error, fired = [], by, durationMs } = entry.data;
      const notes = [...(status === 'executing' ? [`attempt ${attempt}`] : []), ...fired, ...(by ? [`by ${by}`] : [])];
      return [
        `${kind} ${name}: ${status}${notes.length > 0 ? ` (${notes.join(', ')})` : ''}${took(durationMs)}`,
        ...(input === undefined ? [] : [`in   ${show(input)}`]),
        ...(result === undefined ? [] : [`out  ${show(result)}`]),
        ...(error ? [why(error)] : []),
        ...watchedLines(entry.data),
      ];
    }
    case 'verdict': {
      const { name, verdict, fired, policy } = entry.data;
      return fired.length > 0
        ? [`policy ${policy} on ${name}: ${verdict} (${fired.join(', ')})`, ...watchedLines(entry.data)]
        : [];
    }
    case 'late-outcome': {
      const { name, attempt, result, error } = entry.data;
      return [`attempt ${attempt} of ${name} answered late`, error ? why(error) : `out  ${show(result)}`];
    }
    case 'review-opened': {
      const { id, kind, by, reasons } = entry.data;
      return [
        `review ${id} opened: ${kind}, for ${by}`,
        ...reasons.map(({ code, message }) => `${code}: ${show(message)}`),
      ];
    }
    case 'review-approved':
      return [`review ${entry.data.id}: first approved by ${entry.data.by}`];
    case 'review-closed': {
      const { id, status, decision, by } = entry.data;
      const outcome = by ? `${decision?.decision} by ${by}` : status;
      return [`review ${id}: ${outcome}`, ...(decision?.reason ? [show(decision.reason)] : [])];
    }
    case 'cue':
      return [`DRILL ${entry.data.text}`];
    case 'fault':
      return [`FAULT ${entry.data.fault} at ${entry.data.target} ${entry.data.detail ?? ''} (rule ${entry.data.rule})`];
    case 'sleep':
      return [`sleeps until ${entry.data.until}`];
    case 'wait':
      return [`waits for event ${show(entry.data.event)} until ${entry.data.deadline}`];
    case 'event':
      return [`event ${show(entry.data.event)} from ${entry.data.by}`, show(entry.data.payload)];
    case 'timeout':
      return [`event ${show(entry.data.event)} timed out`];
    case 'cancel-requested':
      return [`${entry.data.by} cancels the run${entry.data.undo ? ', with undo' : ''}`];
    case 'retry':
      return [`${entry.data.by} retries the run`];
    case 'end': {
      if (entry.data.status === 'completed') return [entry.data.status];
      const { status, error, stack = [] } = entry.data;
      return [status, why(error), ...stack.map((frame) => `at ${show(frame)}`)];
    }
    default:
      return [];
  }
}

function watchedLines({ watched }: { watched?: Watched }): string[] {
  return watched ? [`watched: ${watchedSummary(watched)}`] : [];
}
