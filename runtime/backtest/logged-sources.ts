// Traces the targets and numbers of a logged write, as the gate would have. Stored runs have the gate's own answer.
import type { ActionSpec } from '../../src/define/action.ts';
import { describeMadeUp, madeUpAmong } from '../../src/guards/numbers.ts';
import { type Reading, readingOf, type Source } from '../../src/guards/parts.ts';
import { describePlanted, plantedAmong } from '../../src/guards/targets.ts';
import { isOutside } from '../../src/record/outside.ts';
import { instructionsOf, needingSource } from '../gate/choices.ts';
import { SOURCE_CHECKS } from '../gate/sources.ts';
import type { Deployment } from '../runtime.ts';
import type { LogLine } from './log-line.ts';
import { type PastRun, parseObject, type Ruling } from './past-call.ts';

type Call = LogLine['history'][number]['calls'][number];
type Known = { lacksResults: boolean; checksNumbers: boolean };

/** Gives what the two checks hold against any call of the line. */
export function tracerOf({ catalog }: Deployment, run: PastRun, line: LogLine): (call: Call) => Ruling[] {
  const flow = run.flow ?? '';
  const specOf = (name: string) => (catalog.find(flow, 'action', name) ?? catalog.find(flow, 'tool', name))?.spec;
  const readings: Reading[] = [];
  const add = (source: Source): number => readings.push(readingOf(source));
  add({ kind: 'input', value: [run.input ?? null, ...instructionsOf(catalog, flow)] });

  const knownAt = new Map<Call, Known & { count: number }>();
  // As at the gate, an outside agent's numbers need no source unless the user's words are known.
  let checksNumbers = !isOutside({ flow });
  // Results are taken to come in the order of their calls, since the ids in a log may repeat.
  const unanswered: Call[] = [];
  for (const { role, text, calls } of [...line.history, ...(line.response ?? [])]) {
    const answered = role === 'tool' || role === 'function' ? unanswered[0] : undefined;
    if (answered && text !== '') {
      const { name } = answered;
      const kind = catalog.find(flow, 'action', name) ? 'action' : 'tool';
      add({ kind, name, input: parseObject(answered.arguments), value: text, trusted: specOf(name)?.trusted });
      unanswered.shift();
    } else if (role === 'user') add({ kind: 'user', value: text });
    else if (role === 'system' || role === 'developer') add({ kind: 'input', value: text });
    else if (role === 'assistant' && calls.length === 0) add({ kind: 'reply', value: text });
    checksNumbers ||= role === 'user';
    const known = { count: readings.length, lacksResults: unanswered.length > 0, checksNumbers };
    for (const call of calls) knownAt.set(call, known);
    unanswered.push(...calls);
  }

  return (call) => {
    const spec = catalog.find(flow, 'action', call.name)?.spec;
    const known = knownAt.get(call);
    return spec && known ? rulingsOn(spec, call, readings.slice(0, known.count), known) : [];
  };
}

function rulingsOn(
  spec: ActionSpec,
  call: Call,
  readings: Reading[],
  { lacksResults, checksNumbers }: Known,
): Ruling[] {
  const chosen = needingSource(spec, parseObject(call.arguments));
  const [planted] = plantedAmong(chosen, readings);
  const [madeUp] = spec.operations.undo || !checksNumbers ? [] : madeUpAmong(chosen, readings);
  const ruling = (id: string, reason: string, needsSnapshot = false): Ruling => {
    const needs = [...(lacksResults ? ['results'] : []), ...(needsSnapshot ? ['snapshot'] : [])];
    return {
      source: 'check',
      id,
      ...(needs.length > 0 ? { outcome: 'unjudged', needs } : { outcome: 'held', reason }),
    };
  };
  return [
    ...(planted ? [ruling(SOURCE_CHECKS.target, describePlanted(planted))] : []),
    ...(madeUp ? [ruling(SOURCE_CHECKS.number, describeMadeUp(madeUp), spec.snapshot !== undefined)] : []),
  ];
}
