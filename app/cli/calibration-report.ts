import type { Calibration, Target } from '../../policies/statistics/calibration.ts';
import { limits } from '../../src/limits.ts';
import { print, printTable } from './terminal.ts';

export type GateReport = Calibration & {
  on: string;
  agent?: string;
  present: { threshold: number; held: number; audit: number };
  /** The gate with the chosen threshold, as an entry of the policy's `confidence`. */
  yaml?: string;
};

const more = (count: number, noun: string): string => `${count} more ${noun}${count === 1 ? '' : 's'}`;
const percent = (share: number): string => `${Number((share * 100).toPrecision(3))}%`;

export function printGate(gate: GateReport, { maxError, confidenceLevel }: Target, index: number): void {
  const { on, agent, observed, labelled, sampled, candidates, present } = gate;
  const load = (held: number): string => percent((held + (observed - held) * present.audit) / observed);
  if (index > 0) print('');
  print(
    `Gate on ${on}${agent ? ` for ${agent}` : ''}: ${observed} observed, ${labelled} labelled, ${sampled} in the even sample.`,
  );
  if (observed === limits.calibrationItems) print('That is the limit, so only the newest were read.');
  if (sampled > 0) {
    print('');
    printTable(
      ['THRESHOLD', 'LABELS', 'WRONG', 'ERROR AT MOST', 'HELD', 'REVIEWED'],
      candidates.map(({ threshold, labels, wrong, errorBound, held }) => [
        ...[threshold, labels, wrong].map(String),
        ...[percent(errorBound), percent(held / observed), load(held)],
      ]),
    );
    print('');
  }
  const aim = `at most ${percent(maxError)} of what passes is wrong, with ${percent(confidenceLevel)} confidence`;
  if (gate.status === 'calibrated') {
    const { threshold, held } = gate.chosen;
    return print(
      `At a threshold of ${threshold}, ${aim}.`,
      `People would review ${load(held)}, audits included, against ${load(present.held)} at the present ${present.threshold}.`,
      ['', 'confidence:', `  ${gate.yaml}`],
    );
  }
  if (gate.status === 'too_many_errors') {
    return print(
      `No threshold shows that ${aim}: at each, the sample has too many errors.`,
      'Have every call reviewed by a rule, improve the agent, or raise --max-error.',
    );
  }
  print(`Too little data to show that ${aim}.`);
  if (gate.shortfall) {
    const { threshold, moreLabels, moreItems, assumes } = gate.shortfall;
    const items = moreItems === undefined ? '' : ` That is about ${more(moreItems, 'observation')}.`;
    print(
      assumes === 'no_more_errors'
        ? `It takes at least ${more(moreLabels, 'label')} in the sample, if none is wrong.${items}`
        : `A threshold of ${threshold} takes about ${more(moreLabels, 'label')} in the sample, if its error rate stays as it is.${items}`,
    );
  }
  if (present.audit === 0) print('The gate has no "audit" rate, so what it passes is never labelled. Give it one.');
  else if (present.audit < 1) print(`Decide open audits, or raise "audit" from ${present.audit}, to get there sooner.`);
}
