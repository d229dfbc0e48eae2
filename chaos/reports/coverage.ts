// A search's coverage, in words and rows that the terminal, the page and the console share.
import { count } from '../../src/values/text.ts';
import type { Coverage, Stage } from '../search/coverage.ts';

const CALLS_SHOWN = 12;

export const STAGE_NAMES: Record<Stage, string> = {
  singles: 'One fault',
  recovery: 'During recovery',
  pairs: 'Pairs',
};

export const COVERAGE_HEADINGS = ['Stage', 'Possible', 'Tried', 'Pruned', 'Not reached', 'Left'];

export function coverageRows({ stages }: Coverage): [string, ...string[]][] {
  return Object.entries(STAGE_NAMES).map(([stage, name]) => {
    const counts = stages[stage as Stage];
    if (!counts) return [name, 'not begun', '', '', '', ''];
    return [name, ...[counts.possible, counts.tried, counts.pruned, counts.not_reached, counts.left].map(String)];
  });
}

export function coverageSentences(coverage: Coverage): string[] {
  const { complete, stages, points, resumed, recovery_only: afterFaults, never_called: unused = [] } = coverage;
  const kinds = Object.entries(points);
  const total = (of: 'passed' | 'covered'): number => kinds.reduce((sum, [, counts]) => sum + counts[of], 0);
  const byKind = kinds.map(
    ([kind, { passed, covered }]) => `${kind} ${covered === passed ? '' : `${covered} of `}${passed}`,
  );
  // Until the single faults are tried, a look-up or an undo may only be waiting for the one that leads to it.
  const advice = stages.singles?.left === 0 ? ' Add inputs that do.' : '';
  return [
    `The search is ${complete ? 'complete' : 'not complete'}. It covered ${total('covered')} of the baselines' ${count(total('passed'), 'point')}: ${byKind.join(', ')}.`,
    ...(resumed
      ? [`It took ${count(resumed.runs, 'run')} from a checkpoint that was begun on ${resumed.begun_at.slice(0, 10)}.`]
      : []),
    ...(afterFaults.length > 0 ? [`Only recovery reached: ${listed(afterFaults)}.`] : []),
    ...(unused.length > 0 ? [`No run called: ${listed(unused)}.${advice}`] : []),
  ];
}

function listed(calls: string[]): string {
  const more = calls.length - CALLS_SHOWN;
  return `${calls.slice(0, CALLS_SHOWN).join(', ')}${more > 0 ? `, and ${more} more` : ''}`;
}
