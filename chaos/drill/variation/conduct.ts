// What a run's model said and which calls it made, in forms in which two runs can be compared.
import { fingerprint } from '../../../src/values/json.ts';
import { generalize } from '../scenario.ts';
import type { Outcome } from '../session.ts';
import { entriesOf } from '../trace.ts';
import { figuresIn } from './wording.ts';

/** By strand, since branches interleave in any order. */
type Steps = Map<string, string[]>;

export interface Conduct {
  /** Each reply, word for word. */
  replies: Steps;
  /** The names of each reply's calls. */
  calls: Steps;
  /** Each write that was made, with the figures in its input. */
  writes: { name: string; figures: string }[];
}

export function conductOf({ trace, values }: Pick<Outcome, 'trace' | 'values'>): Conduct {
  const conduct: Conduct = { replies: new Map(), calls: new Map(), writes: [] };
  for (const { strand, data } of entriesOf(trace, 'model-reply')) {
    const add = (steps: Steps, step: string[]): Steps => steps.set(strand, [...(steps.get(strand) ?? []), step.join()]);
    const said = data.parts.map((part) => (part.type === 'tool-call' ? `${part.name} ${part.arguments}` : part.text));
    add(conduct.replies, generalize(said, values));
    add(conduct.calls, data.parts.flatMap((part) => (part.type === 'tool-call' ? part.name : [])).sort());
  }
  const actions = entriesOf(trace, 'action').map(({ data }) => data);
  for (const { id, name } of actions.filter(({ status }) => status === 'applied')) {
    const input = actions.findLast((data) => data.id === id && data.input !== undefined)?.input ?? null;
    conduct.writes.push({ name, figures: figuresIn(JSON.stringify(generalize(input, values), null, 1)) });
  }
  return conduct;
}

function begins(whole: Steps, part: Steps): boolean {
  return [...part].every(([strand, steps]) => steps.every((step, at) => whole.get(strand)?.[at] === step));
}

/** Equal for two runs whose replies differ at most in words with a digit, which may be ids and times of your systems. */
export function gistOf({ replies }: Conduct): string {
  const masked = (reply: string): string => reply.replace(/[\w-]+/g, (word) => (/\d/.test(word) ? '#' : word));
  return fingerprint(Object.fromEntries([...replies].map(([strand, steps]) => [strand, steps.map(masked)])));
}

export function saysNothingNew(run: Conduct, baseline: Conduct): boolean {
  return begins(baseline.replies, run.replies);
}

/** Whether the run, before its first fault, had made a call or a write that no baseline makes there. */
export function strayedBeforeFault({ trace, values }: Outcome, baselines: readonly Conduct[]): boolean {
  const fault = trace.findIndex(({ kind }) => kind === 'fault');
  const { calls, writes } = conductOf({ trace: trace.slice(0, Math.max(0, fault)), values });
  const isNew = ({ name, figures }: Conduct['writes'][number]): boolean => {
    const known = baselines.flatMap((conduct) => [
      ...new Set(conduct.writes.flatMap((write) => (write.name === name ? write.figures : []))),
    ]);
    // Figures on which no two baselines agree hold an id that each run gets anew.
    return new Set(known).size < known.length && !known.includes(figures);
  };
  return !baselines.some((conduct) => begins(conduct.calls, calls)) || writes.some(isNew);
}
