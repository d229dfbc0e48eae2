import type { Judged } from '../drill/report.ts';

/** The fields of a trace that hold what users, models and systems wrote. */
const BULK = ['input', 'output', 'message', 'text', 'before', 'result', 'extras', 'plan', 'basis'];

/** Without what a report reads only of wrong runs. A search keeps thousands of runs in memory. */
export function slim(judged: Judged): Judged {
  const { outcome } = judged;
  const trace = outcome.trace.map((traced) => {
    // A cue's text is a step of the run's story.
    const kept = Object.entries(traced.data as object).filter(
      ([field]) => traced.kind === 'cue' || !BULK.includes(field),
    );
    return { ...traced, data: Object.fromEntries(kept) };
  });
  return { ...judged, outcome: { ...outcome, trace, visits: undefined, run: { ...outcome.run, actions: [] } } };
}
