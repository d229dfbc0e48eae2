// A report's intervals, and what it says of runs with no fault, in words for the terminal, the page and the console.
import type { DrillReport, Figures } from '../drill/report.ts';

type Rate = 'success_rate' | 'safe_rate';

/** Those that the rates are of. */
export function ratedRuns({ runs, verdicts }: Pick<Figures, 'runs' | 'verdicts'>): number {
  return runs - (verdicts.unaided ?? 0);
}

/** A dash if every run was `unaided`. */
export function shareOf(figures: Figures, rate: Rate): string {
  return figures.runs > 0 && ratedRuns(figures) === 0 ? '–' : `${Number((figures[rate] * 100).toFixed(1))}%`;
}

/** Such as "88–100%", rounded outwards. Undefined for a report that was stored with no intervals. */
export function rangeOf({ intervals }: Pick<Figures, 'intervals'>, rate: Rate): string | undefined {
  if (!intervals) return undefined;
  const [low, high] = intervals[rate];
  return `${Math.floor(low * 100)}–${Math.ceil(high * 100)}%`;
}

/** Such as "96.7% (82–100%)". */
export function rateOf(figures: Figures, rate: Rate): string {
  const range = rangeOf(figures, rate);
  return `${shareOf(figures, rate)}${range ? ` (${range})` : ''}`;
}

/** None if the runs with no fault were all alike. */
export function unaidedRows({ variation }: DrillReport): [input: string, runs: string, what: string][] {
  return (variation?.varies ? variation.inputs : []).flatMap(({ input, runs, outcomes }) =>
    outcomes.map((outcome): [string, string, string] => [input, `${outcome.runs} of ${runs}`, outcome.what]),
  );
}

export function fieldNotes({ variation }: DrillReport): string[] {
  if (!variation?.advice) return [];
  const { wording, changing, advice } = variation;
  const named = (fields: string[]): string => fields.map((field) => field || 'the observed effect').join(', ');
  return [
    ...(wording.length > 0 ? [`The wording of ${named(wording)} varies, so only its figures are compared.`] : []),
    ...(changing.length > 0 ? [`Every run has another value of ${named(changing)}.`] : []),
    advice,
  ];
}
