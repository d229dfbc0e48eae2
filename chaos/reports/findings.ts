// A drill's findings as lines of text.
import { count } from '../../src/values/text.ts';
import { type Finding, NO_REMEDY, UNCONFIRMED } from '../findings/finding.ts';

const FINDINGS_SHOWN = 20;
const NUMBERS_SHOWN = 8;

export function findingLines(findings: readonly Finding[]): string[] {
  const lines = findings
    .slice(0, FINDINGS_SHOWN)
    .flatMap((finding, index) => [
      '',
      `Finding ${index + 1} of ${findings.length}: ${runsOf(finding)}`,
      ...detailsOf(finding).map((line) => `  ${line}`),
    ]);
  const rest = findings.length - FINDINGS_SHOWN;
  return rest > 0 ? [...lines, '', `And ${rest} more, which --html and --json have.`] : lines;
}

export function runsOf({ runs, verdict }: Finding): string {
  const numbers = [...runs.slice(0, NUMBERS_SHOWN), ...(runs.length > NUMBERS_SHOWN ? ['…'] : [])];
  return `${count(runs.length, `${verdict === 'stuck' ? 'stuck' : 'wrong'} run`)} (${numbers.join(', ')})`;
}

export function detailsOf({ what, remedy, alternatives, reproduction }: Finding): string[] {
  const { input, command, confirmed } = reproduction;
  return [
    what,
    `Remedy: ${remedy?.advice ?? NO_REMEDY}`,
    ...alternatives.map(({ advice }) => `Or: ${advice}`),
    ...(command ? [`Reproduce it on "${input}":`, `  ${command}`] : []),
    ...(confirmed ? [] : [UNCONFIRMED]),
  ];
}

export function caseHint(findings: readonly Finding[]): string[] {
  const hint = 'To make a finding a case of the suite, add "--case cases/NAME.yaml" to its command.';
  return findings.some(({ reproduction }) => reproduction.command) ? ['', hint] : [];
}
