// The ledger counts a shadow run's write as applied, so that the run goes on as a live one would. A person is told the truth.
import type { VNode } from 'preact';
import type { RunSummary, TraceEntry } from '../../../src/api/resources.ts';
import type { Entry } from '../../../src/record/entries.ts';
import { Notice } from '../parts/states.tsx';
import type { Description } from '../runs/describe.ts';
import type { Status } from '../text/statuses.ts';
import { plainTitle } from '../text/values.ts';

export const NEVER_WRITTEN: Status = ['Never written', 'plain'];

export function isSimulated({ mode }: RunSummary, { status }: { status?: string }): boolean {
  return mode === 'shadow' && (status === 'applied' || status === 'duplicate');
}

/** Mends the description of a write that was only simulated. */
export function inShadow(run: RunSummary, traced: TraceEntry, description: Description): Description {
  const { kind, data } = traced as unknown as Entry;
  if (kind !== 'action' || !isSimulated(run, data)) return description;
  const [words, tone] = NEVER_WRITTEN;
  return { ...description, heading: `${words}: ${plainTitle(data)}`, tone };
}

export function ShadowNotice({ run }: { run: RunSummary }): VNode | null {
  if (run.mode !== 'shadow') return null;
  return (
    <Notice tone="accent">
      This is a shadow run of the candidate <a href="/releases">{run.variant}</a>. Nothing in it was written, and no
      customer saw it.
    </Notice>
  );
}
