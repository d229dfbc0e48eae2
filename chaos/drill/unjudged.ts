// Accounts for each number of a drill that has no verdict of its own.
import { limits } from '../../src/limits.ts';
import { count } from '../../src/values/text.ts';
import type { Gaps, UnjudgedRun } from './gaps.ts';
import type { Planned } from './plan.ts';

/** A further try at a run has a number of its own, so that it draws afresh and can be replayed. */
export function numberOfTry(number: number, earlierTries: number): number {
  return number + earlierTries * limits.drillRuns;
}

export function plannedNumberOf(numberOfItsTry: number): number {
  return ((numberOfItsTry - 1) % limits.drillRuns) + 1;
}

interface Course {
  /** Undefined if the drill ended before it had a plan. */
  planned?: Planned[];
  judged: { number: number }[];
  /** Those that ended without a verdict. */
  dropped: UnjudgedRun[];
}

/** Every number that was planned or asked for is then in `judged` or in the answer, and none is in both. */
export function unjudgedOf(
  { planned, judged, dropped }: Course,
  { runs = 0, replay, aborted }: { runs?: number; replay?: number; aborted?: string },
): UnjudgedRun[] {
  const tries = new Map(judged.map(({ number }) => [replay ?? plannedNumberOf(number), number]));
  const droppedBy = new Map(dropped.map((run) => [run.number, run]));
  const all = Array.from({ length: Math.max(runs, planned?.length ?? 0) }, (_, index) => index + 1);
  return (replay === undefined ? all : [replay]).flatMap((number): UnjudgedRun[] => {
    const judgedAs = tries.get(number);
    if (judgedAs === number) return [];
    const rules = planned?.[plannedNumberOf(number) - 1]?.rules.map(({ id }) => String(id));
    const own = droppedBy.get(number);
    if (own) return [{ ...own, rules }];
    if (judgedAs !== undefined) {
      const why = `The first try did not get its faults, so run ${judgedAs} has the verdict.`;
      return [{ number, reason: 'tried_again', why, rules, judged_as: judgedAs }];
    }
    if (planned?.length === 0) return [{ number, reason: 'no_rule', why: 'No rule found anything to act on.' }];
    return [cutShort(number, rules, aborted)];
  });
}

export function cutShort(number: number, rules: string[] | undefined, aborted = ''): UnjudgedRun {
  return { number, reason: 'cut_short', why: `The drill ended first. ${aborted}`.trim(), rules };
}

/** What was not tried has not been passed. `isSurveyPartial`: a worker left the packs' rules out of a baseline. */
export function doubtsAbout({ unjudged = [], workers = [] }: Gaps, isSurveyPartial: boolean): string[] {
  const runsWith = (wanted: UnjudgedRun['reason']): number => unjudged.filter(({ reason }) => reason === wanted).length;
  const [spared, refused] = [runsWith('no_fault_taken'), runsWith('refused_input')];
  const causes = [...new Set(workers.flatMap(({ why }) => why ?? []))].join(' ');
  const untaken = [
    ...(spared > 0 ? [`${count(spared, 'run')} could not be judged`] : []),
    ...(isSurveyPartial ? ['the baselines did not show all that the packs could act on'] : []),
  ];
  return [
    ...(untaken.length > 0
      ? [`Inconclusive: ${untaken.join(', and ')}, since a worker left faults out. ${causes}`]
      : []),
    ...(refused > 0 ? [`Inconclusive: the input of ${count(refused, 'run')} was refused.`] : []),
  ];
}
