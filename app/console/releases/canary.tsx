import type { VNode } from 'preact';
import { type CanarySide, type CandidateState, canaryTraffic } from '../../../src/api/releases.ts';
import { label, percent } from '../text/values.ts';
import { FigureTable } from './figure-table.tsx';

export function Canary({ candidate: { canary, figures, rolledBack } }: { candidate: CandidateState }): VNode | null {
  if (figures.length === 0 && (canary === 0 || rolledBack)) return null;
  const share = ({ count, of }: CanarySide): string => `${count.toLocaleString('en')} of ${of.toLocaleString('en')}`;
  return (
    <>
      <h3>Canary</h3>
      {!rolledBack && <p>It takes {percent(canary)} of new runs, and is rolled back if it does worse beyond chance.</p>}
      {figures.length > 0 && (
        <>
          <FigureTable
            columns={['Subjects with', 'Stable', 'Candidate']}
            rows={figures.map(({ metric, stable, candidate }) => [label(metric), share(stable), share(candidate)])}
          />
          <p class="caption">{canaryTraffic(figures)}</p>
        </>
      )}
    </>
  );
}
