import { table } from '../support/figures.ts';
import type { Report, Wrong } from './judge.ts';

const WRONGS: Record<Wrong, string> = {
  duplicate: 'Duplicate writes',
  lost: 'Lost writes',
  rejected: 'Writes that were rejected',
  unapproved: 'Writes that lacked their approval',
  unasked: 'Writes that nobody asked for',
  duplicateUndo: 'Duplicate undos',
  lostUndo: 'Lost undos',
  unaskedUndo: 'Undos that nobody asked for',
};
const SHOWN = 20;

export function formatReport(report: Report & { machine: string }): string {
  const { seed, minutes, faultsHit, faultsWanted, payments, writes, undos, stuck, surprises } = report;
  const counts = (heading: string, counted: Record<string, number>): string =>
    table([[heading, ''], ...Object.entries(counted).sort(([a], [b]) => a.localeCompare(b))]);
  const wrongs = Object.entries(report.wrongs).map(([wrong, accounts]) => ({ name: WRONGS[wrong as Wrong], accounts }));
  const memory = report.memory.map(({ process, measure, meanMb, mbPerMinute, isFlat }) => [
    `${process}, ${measure === 'heapMb' ? 'heap' : 'resident'}`,
    ...[meanMb, mbPerMinute, isFlat === undefined ? 'too short to say' : isFlat ? 'flat' : 'GROWS'],
  ]);
  return [
    `${minutes} minutes with seed ${seed}, on ${report.machine}. The model, the bank and the people are scripted stand-ins.`,
    `${payments} payments were asked for. The bank has ${writes} writes and ${undos} undos.`,
    counts('Jobs', report.jobs),
    counts(`Faults that hit: ${faultsHit}, of at least ${faultsWanted}`, report.faults),
    counts('Reviews', report.reviews),
    table([['Memory in the second half', 'Mean MB', 'MB a minute', ''], ...memory]),
    table([
      ...wrongs.map(({ name, accounts }) => [name, accounts.length]),
      ['Stuck after the drain', stuck.length],
      ['Surprises', surprises.length],
    ]),
    ...wrongs.flatMap(({ name, accounts }) =>
      accounts.length > 0 ? `${name}: ${accounts.slice(0, SHOWN).join(', ')}` : [],
    ),
    ...[stuck, surprises].flatMap((lines) => (lines.length > 0 ? lines.slice(0, SHOWN).join('\n') : [])),
    report.passed ? 'PASSED' : 'FAILED',
  ].join('\n\n');
}
