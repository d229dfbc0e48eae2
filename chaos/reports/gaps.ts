// What a drill did not try, in sentences. The console shows them too, so this loads nothing of the runner's.
import { count } from '../../src/values/text.ts';
import type { Gaps, UnjudgedRun } from '../drill/gaps.ts';
import type { Coverage } from '../search/coverage.ts';

const RANGES_SHOWN = 12;

const HEADINGS: Record<UnjudgedRun['reason'], string> = {
  not_reached: 'Dropped',
  tried_again: 'Tried again',
  no_fault_taken: 'Not judged',
  no_role: 'Not tried',
  refused_input: 'Refused',
  cut_short: 'Cut short',
  no_rule: 'Not started',
};

export function gapLines({
  workers = [],
  left_out: leftOut,
  unjudged = [],
  unjudged_omitted: omitted,
  coverage,
}: Gaps & { coverage?: Coverage }): string[] {
  const left = Object.values(coverage?.stages ?? {}).reduce((total, stage) => total + stage.left, 0);
  const allSteps = workers.reduce((total, { steps }) => total + steps, 0);
  const lacking = workers.filter(({ why }) => why !== undefined);
  const reasons = [...new Set(unjudged.map(({ reason }) => reason))];
  return [
    ...(left > 0 ? [`The search ended with ${count(left, 'run')} left in the stages that it had begun.`] : []),
    ...(leftOut ? [`Left out of the default packs: ${namesOf(leftOut.rules)}. ${leftOut.why}`] : []),
    ...lacking.map(
      ({ name, steps_without_faults: steps, why }) =>
        `The worker ${name} left faults out of ${steps} of the drill's ${allSteps} steps. ${why}`,
    ),
    ...(lacking.length > 0
      ? ['A run that was spared a fault in this way has no verdict, unless it is wrong or stuck.']
      : []),
    ...reasons.map((wanted) => lineOf(unjudged.filter(({ reason }) => reason === wanted))),
    ...(omitted ? [`${omitted} more runs have no verdict. The drill's own JSON report lists them.`] : []),
  ];
}

/** The rules of one fault have one id as far as the first dot. */
function namesOf(rules: string[]): string {
  const faults = new Set(rules.map((id) => id.replace(/\..*/, '')));
  return `the ${rules.length} rules of ${[...faults].join(', ')}`;
}

/** The runs have one reason. */
function lineOf(runs: UnjudgedRun[]): string {
  const [{ number, reason, why }] = runs as [UnjudgedRun];
  const parts =
    reason === 'tried_again'
      ? runs.map((run) => `${run.number} as ${run.judged_as}`)
      : rangesOf(runs.map((run) => run.number));
  const more = parts.length > RANGES_SHOWN ? ` and others, ${runs.length} in all` : '';
  const whose = runs.every((run) => run.why === why) ? '' : `Run ${number}: `;
  const because = reason === 'tried_again' ? 'The first try did not get its faults.' : whose + why;
  const numbers = `${runs.length > 1 ? 'runs' : 'run'} ${parts.slice(0, RANGES_SHOWN).join(', ')}${more}`;
  return `${HEADINGS[reason]}: ${numbers}. ${because}`;
}

function rangesOf(ascending: number[]): string[] {
  const firsts = ascending.filter((number, at) => ascending[at - 1] !== number - 1);
  const lasts = ascending.filter((number, at) => ascending[at + 1] !== number + 1);
  return firsts.map((first, at) => (first === lasts[at] ? `${first}` : `${first} to ${lasts[at]}`));
}
