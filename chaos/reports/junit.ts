import { needsLook, type RunResult } from '../drill/measured.ts';
import type { DrillReport } from '../drill/report.ts';
import { detailsOf } from './findings.ts';
import { rulesThatFired } from './terminal.ts';

export interface TestCase {
  group: string;
  name: string;
  durationMs: number;
  failure?: { type: string; message: string; details?: string };
  /** Why it has no verdict. */
  skipped?: string;
}

export function junit(suite: string, cases: readonly TestCase[]): string {
  const counts = `name="${xml(suite)}" tests="${cases.length}" failures="${cases.filter(({ failure }) => failure).length}" errors="0"`;
  const skips = cases.filter(({ skipped }) => skipped).length;
  const lines = cases.map(({ group, name, durationMs, failure, skipped }) => {
    const opening = `    <testcase classname="${xml(group)}" name="${xml(name)}" time="${durationMs / 1000}"`;
    if (skipped) return `${opening}><skipped message="${xml(skipped)}"/></testcase>`;
    if (!failure) return `${opening}/>`;
    return `${opening}><failure type="${xml(failure.type)}" message="${xml(failure.message)}">${xml(failure.details ?? '')}</failure></testcase>`;
  });
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${counts}>`,
    `  <testsuite ${counts}${skips > 0 ? ` skipped="${skips}"` : ''}>`,
    ...lines,
    '  </testsuite>',
    '</testsuites>',
    '',
  ].join('\n');
}

/** One case a run, and one for the drill as a whole, which also fails on a threshold or a rule that never fired. */
export function drillJunit({ name, results, unjudged = [], findings = [], failures, passed }: DrillReport): string {
  const causeOf = ({ number }: RunResult): string[] =>
    findings.filter((finding) => finding.runs.includes(number)).flatMap((finding) => [...detailsOf(finding), '']);
  const runs = results.map(
    (result): TestCase => ({
      group: `${name}.${result.input}`,
      name: `run ${result.number}: ${rulesThatFired(result)}`,
      durationMs: result.duration_ms,
      failure: needsLook(result)
        ? {
            type: result.verdict,
            message: result.why ?? '',
            details: [...causeOf(result), JSON.stringify(result.trace, null, 1)].join('\n'),
          }
        : undefined,
    }),
  );
  const rest = unjudged.map(
    ({ number, reason, rules = [], why }): TestCase => ({
      ...{ group: name, name: `run ${number}: ${rules.join(', ') || 'no rule'}` },
      ...{ durationMs: 0, skipped: `${reason}: ${why}` },
    }),
  );
  const whole = {
    group: name,
    name: 'the drill passes',
    durationMs: 0,
    failure: passed ? undefined : { type: 'drill', message: failures.join(' ') },
  };
  return junit(name, [...runs, ...rest, whole]);
}

/** XML 1.0 cannot hold most control characters, even as references. */
function xml(text: string): string {
  return text
    .toWellFormed()
    .replace(/(?![\t\n\r])[\p{Cc}\uFFFE\uFFFF]/gu, '\uFFFD')
    .replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
