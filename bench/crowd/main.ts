import { loadavg } from 'node:os';
import { Option } from 'commander';
import { rounded, table } from '../support/figures.ts';
import { type Bench, benchCommand, MACHINE, runBench } from '../support/harness.ts';
import { formatTargets } from '../support/targets.ts';
import { backlog, type Finding, inFlight, SLOW_MS, startRig, threeCalls } from './parts.ts';

const PARTS = {
  backlog: { measure: backlog, runs: 2000 },
  calls: { measure: threeCalls, runs: 300 },
  held: { measure: inFlight, runs: 1300 },
};
const NAMES = Object.keys(PARTS) as (keyof typeof PARTS)[];
const MODEL = `A stand-in model over HTTP, whose slow calls take ${SLOW_MS / 1000} s`;

const options = benchCommand('bench:crowd', 'Measures a worker with slow models, and a quiet tenant beside a backlog.')
  .addOption(new Option('--only <parts...>', 'leave out the rest').choices(NAMES).default(NAMES))
  .option('--small', 'start a fifth of the runs, for a quick look')
  .parse()
  .opts<{ json?: boolean; only: typeof NAMES; small?: boolean }>();

interface Report {
  passed: boolean;
  findings: (Finding & { part: string; load: number })[];
  model: string;
  machine: string;
}

async function benchmark(bench: Bench): Promise<Report> {
  const findings: Report['findings'] = [];
  for (const part of options.only) {
    console.error(`Measuring: ${part}`);
    const { measure, runs } = PARTS[part];
    const rig = await startRig(bench);
    for (let warmed = 0; warmed < 20; warmed++) await rig.quietRun();
    const finding = await measure(rig, options.small ? runs / 5 : runs);
    findings.push({ part, ...finding, load: rounded(loadavg()[0] ?? 0) });
    console.error(JSON.stringify(findings.at(-1)?.figures));
    await rig.stop();
  }
  const passed = findings.every(({ targets }) => targets.every(({ met }) => met));
  return { passed, findings, model: MODEL, machine: `${MACHINE}, Node ${process.versions.node}` };
}

const inWords = (name: string): string => name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);

await runBench(options, benchmark, ({ findings, model, machine }) => {
  const tables = findings.map(({ part, figures, load }) => {
    const rows = Object.entries({ ...figures, loadAverage: load }).map(([name, value]) => [inWords(name), value]);
    return table([[part.toUpperCase(), ''], ...rows]);
  });
  return [...tables, formatTargets(findings.flatMap(({ targets }) => targets)), `${model}, on ${machine}.`].join(
    '\n\n',
  );
});
