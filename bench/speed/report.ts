import { pairedRatio, type Ratio, rounded, table } from '../support/figures.ts';
import { formatTargets, type Target, target } from '../support/targets.ts';
import { CONTENDERS, type Name } from './contenders.ts';

export interface Trial {
  runsPerSecond: number;
  p50Ms: number;
  workerMb: number;
  /** By process. `load` is the benchmark's own, with the bank. */
  cpuMsPerRun: Record<string, number>;
}

export type Figures = Trial & { trials: Trial[] };

type Results = Partial<Record<Name, Figures>>;
type Ratios = Partial<Record<Name, Record<'runsPerSecond' | 'p50Ms' | 'cpuMsPerRun', Ratio>>>;

/** `ratios`: against bare Temporal. */
export type Report = Results & { passed: boolean; targets: Target[]; ratios: Ratios; machine: string };

function totalCpuMs({ cpuMsPerRun }: Trial): number {
  return rounded(Object.values(cpuMsPerRun).reduce((sum, ms) => sum + ms, 0));
}

function against(one: Figures, other: Figures): NonNullable<Ratios[Name]> {
  const of = (figure: (trial: Trial) => number): Ratio => pairedRatio(one.trials.map(figure), other.trials.map(figure));
  return {
    runsPerSecond: of((trial) => trial.runsPerSecond),
    p50Ms: of((trial) => trial.p50Ms),
    cpuMsPerRun: of(totalCpuMs),
  };
}

/** A worker with a write queue pays for two more activities, and is shown without a target. */
export function judge(results: Results): Pick<Report, 'passed' | 'targets' | 'ratios'> {
  const { bareTemporal: bare, ...others } = results;
  const ratios: Ratios = Object.fromEntries(
    Object.entries(others).map(([name, figures]) => [name, against(figures, bare as Figures)]),
  );
  const targets = (['belay', 'belaySeparate'] as const).flatMap((name) => {
    const [figures, ratio] = [results[name], ratios[name]];
    if (!figures || !ratio) return [];
    const { label } = CONTENDERS[name];
    const againstPlugin = results.aiSdk ? [against(figures, results.aiSdk).runsPerSecond.ratio] : [];
    return [
      target(`${label}: runs/s against bare Temporal`, ratio.runsPerSecond.ratio, '>=', 1.5),
      target(`${label}: p50 against bare Temporal`, ratio.p50Ms.ratio, '<=', 1),
      ...againstPlugin.map((value) => target(`${label}: runs/s against @temporalio/ai-sdk`, value, '>=', 2.5)),
      target(`${label}: worker MB`, figures.workerMb, '<=', 450),
    ];
  });
  return { passed: targets.every(({ met }) => met), targets, ratios };
}

const PROCESSES = ['api', 'worker', 'writer', 'temporal', 'postgres', 'load'];

export function formatReport(report: Report): string {
  const entered = (Object.keys(CONTENDERS) as Name[]).flatMap((name) => {
    const figures = report[name];
    return figures ? [{ ...figures, label: CONTENDERS[name].label, ratio: report.ratios[name]?.runsPerSecond }] : [];
  });
  const speed = table([
    ['', 'p50 ms, one at a time', 'Runs/s, 50 at a time', 'Against bare Temporal', '95% interval', 'Worker MB'],
    ...entered.map(({ label, p50Ms, runsPerSecond, ratio, workerMb }) => [
      label,
      p50Ms,
      runsPerSecond,
      ratio?.ratio ?? '',
      ratio?.interval?.join(' to ') ?? '',
      workerMb,
    ]),
  ]);
  const cpu = table([
    ['CPU ms for each run', ...PROCESSES, 'in all'],
    ...entered.map((figures) => [
      figures.label,
      ...PROCESSES.map((name) => figures.cpuMsPerRun[name] ?? ''),
      totalCpuMs(figures),
    ]),
  ]);
  const footer = `An instant stand-in model, on ${report.machine}.`;
  return [speed, cpu, formatTargets(report.targets), footer].join('\n\n');
}
