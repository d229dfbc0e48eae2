// What a fault was and what followed it, in words. A stored report has no traces, and its runs may be on other servers.
import type { TraceEntry } from '../../src/api/resources.ts';
import { MAIN_STRAND } from '../../src/protocol/activities.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { isRecord } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';
import type { FaultRule } from '../rules/rule.ts';
import { entriesOf, type Traced } from './trace.ts';

const MOST_STEPS = 8;
const STEP_CHARS = 100;

/** A fault's description names its parameters, which this fills in. */
export function injectedBy({ fault, params }: FaultRule): string | undefined {
  return fault.description?.replace(/\b[a-z]+(?:_[a-z]+)+\b|(?<=\bat )point\b/g, (name) => {
    const value = isRecord(params) ? params[name] : undefined;
    if (typeof value === 'number') return name.endsWith('_ms') ? formatDuration(value) : String(value);
    return name === 'point' && typeof value === 'string' ? `the point "${value}"` : name;
  });
}

/** Each kind of step once, from the first fault on. A long story keeps its start and its end. */
export function whatFollowed(trace: readonly TraceEntry[]): string[] {
  const entries = entriesOf(trace);
  const start = entries.findIndex(({ kind }) => kind === 'fault');
  const steps = start < 0 ? [] : [...new Set(entries.slice(start).flatMap((entry) => stepOf(entry) ?? []))];
  const kept = steps.length > MOST_STEPS ? [...steps.slice(0, MOST_STEPS - 3), '…', ...steps.slice(-2)] : steps;
  return kept.map((step) => clip(step, STEP_CHARS));
}

const OF_A_WRITE: Record<string, string> = {
  applied: 'went through',
  duplicate: 'was known for a repeat, and not sent',
  denied: 'was denied by the gate',
  refused: 'was refused',
  unknown: 'had an unknown outcome',
  undone: 'was undone',
};

const ENDINGS: Record<string, string> = { completed: 'completed', failed: 'failed' };

function stepOf({ kind, data, strand }: Traced): string | undefined {
  switch (kind) {
    case 'model-failure':
      return 'A call of the model failed.';
    case 'model-switch':
      return `It fell back to the model ${data.to}.`;
    case 'model-reply':
      return data.problem && "The model's reply could not be used.";
    case 'call-result':
      if (data.actionId) return undefined;
      if (!data.ok) return `A call of "${data.name}" did not go through.`;
      return (data.attempts ?? 1) > 1 ? `"${data.name}" answered on attempt ${data.attempts}.` : undefined;
    case 'action': {
      const write = `${data.kind === 'undo' ? 'The undo of' : 'The write'} "${data.name}"`;
      if (data.status === 'executing' && data.attempt > 1) return `${write} was sent again.`;
      return OF_A_WRITE[data.status] && `${write} ${OF_A_WRITE[data.status]}.`;
    }
    case 'message':
      return data.feedbackBy && `"${data.feedbackBy}" sent the work back.`;
    case 'review-opened':
      return data.kind === 'audit'
        ? undefined
        : `A person was asked ${data.kind === 'approval' ? 'to approve' : 'for help'}.`;
    case 'cue':
      return data.text;
    case 'reply':
      return 'The agent replied to the user.';
    case 'end':
      if (strand !== MAIN_STRAND) return undefined;
      return `The run ${ENDINGS[data.status] ?? `was ${data.status}`}.`;
    default:
      return undefined;
  }
}
