import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { RunResult } from '../../../chaos/drill/measured.ts';
import type { DrillReport, Figures } from '../../../chaos/drill/report.ts';
import { ratedRuns, shareOf } from '../../../chaos/reports/variation.ts';
import { type DrillVerdict, VERDICTS } from '../../../src/api/drills.ts';
import { Dialog } from '../parts/dialog.tsx';
import { label } from '../text/values.ts';
import { type Stories, Story } from './story.tsx';
import { countOf, inWords, runVerdict, verdictsIn } from './verdicts.tsx';
import { placeName } from './words.ts';

const worstOf = (figures: Figures): DrillVerdict => verdictsIn(figures).at(-1) ?? 'recovered';
const rank = (figures: Figures): number => VERDICTS.indexOf(worstOf(figures)) - figures.success_rate / 2;

export function HeatMap({ report, ...stories }: Stories & { report: DrillReport }): VNode {
  // A report that was stored without examples still has its worst runs.
  const runs = [...(report.examples ?? []), ...report.results];
  function runShowing(target: string, fault: string): RunResult | undefined {
    const isIt = (fired?: RunResult['faults'][number]): boolean => fired?.target === target && fired.fault === fault;
    return runs.find(({ faults }) => isIt(faults[0])) ?? runs.find(({ faults }) => faults.some(isIt));
  }
  return (
    <>
      <p class="muted">
        The share of runs that recovered from each fault. A cell has the colour of its worst run, and opens that run.
      </p>
      {Object.entries(report.faults).map(([target, byFault]) => (
        <div key={target}>
          <h3>{placeName(target)}</h3>
          <ul class="heat">
            {Object.entries(byFault)
              .sort(([, a], [, b]) => rank(b) - rank(a))
              .map(([fault, figures]) => (
                <Cell key={fault} fault={fault} figures={figures} run={runShowing(target, fault)} {...stories} />
              ))}
          </ul>
        </div>
      ))}
    </>
  );
}

function Cell({
  fault,
  figures,
  run,
  ...stories
}: Stories & { fault: string; figures: Figures; run?: RunResult }): VNode {
  const [isOpen, setOpen] = useState(false);
  const worst = worstOf(figures);
  return (
    <li>
      <button type="button" class={runVerdict(worst)[1]} disabled={!run} onClick={() => setOpen(true)}>
        <bdi>{label(fault)}</bdi>
        <span>
          <strong>{shareOf(figures, 'success_rate')}</strong> of {ratedRuns(figures)} recovered
        </span>
        {worst !== 'recovered' && <span>{countOf(figures, worst)}</span>}
      </button>
      {isOpen && run && (
        <Dialog heading={label(fault)} onClose={() => setOpen(false)}>
          <p class="muted">
            Its runs: {inWords(figures)}. {figures.runs > 1 && 'None did worse than this one.'}
          </p>
          <Story run={run} {...stories} />
          <div class="buttons">
            <button type="button" class="button large" onClick={() => setOpen(false)}>
              Close
            </button>
          </div>
        </Dialog>
      )}
    </li>
  );
}
