import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Bank, startBank } from '../support/bank.ts';
import { meterCpu } from '../support/cpu.ts';
import { median, rounded } from '../support/figures.ts';
import { type Bench, MACHINE } from '../support/harness.ts';
import type { Timed } from '../support/load.ts';
import { withPeakMb } from '../support/memory.ts';
import { CONTENDERS, type Contender, type Name } from './contenders.ts';
import { preparePeers } from './peers.ts';
import { type Figures, judge, type Report, type Trial } from './report.ts';

export interface Plan {
  trials: number;
  runs: number;
  peers: boolean;
  /** Bare Temporal always runs, since the others are measured against it. */
  only?: Name[];
}

const AT_ONCE = 50;
const WARM_UP = 300;
const ONE_BY_ONE = 20;
/** Temporal goes on with a closed workflow's tasks, which count as this contender's CPU and should not slow the next. */
const REST_MS = 1500;

export async function benchmark(bench: Bench, plan: Plan): Promise<Report> {
  const isEntered = (name: Name): boolean =>
    name === 'bareTemporal' || ((plan.only?.includes(name) ?? true) && (plan.peers || !CONTENDERS[name].isPeer));
  const hasPeers = (Object.keys(CONTENDERS) as Name[]).some((name) => CONTENDERS[name].isPeer && isEntered(name));
  const node = hasPeers ? await preparePeers(bench.signal) : process.execPath;
  const bank = bench.keep(await startBank());
  const entered: { name: Name; contender: Contender; trials: Trial[] }[] = [];
  for (const name of Object.keys(CONTENDERS) as Name[]) {
    if (!isEntered(name)) continue;
    bench.signal.throwIfAborted();
    console.error(`Warming up: ${CONTENDERS[name].label}`);
    const contender = await CONTENDERS[name].start({ ...bench, node, bankUrl: bank.url });
    await checkedLoad(contender, bank, WARM_UP, AT_ONCE);
    entered.push({ name, contender, trials: [] });
  }

  for (let trial = 1; trial <= plan.trials; trial++) {
    for (const { name, contender, trials } of trial % 2 === 1 ? entered : entered.toReversed()) {
      console.error(`Trial ${trial} of ${plan.trials}: ${CONTENDERS[name].label}`);
      // Pools have closed their idle connections since this contender's last turn.
      await checkedLoad(contender, bank, AT_ONCE / 2, AT_ONCE / 2);
      const { eachMs } = await checkedLoad(contender, bank, ONE_BY_ONE, 1);
      const used = meterCpu(contender.processes);
      const [{ elapsedMs }, workerMb] = await withPeakMb(
        contender.pid,
        checkedLoad(contender, bank, plan.runs, AT_ONCE),
      );
      await sleep(REST_MS, undefined, { signal: bench.signal });
      const cpuMsPerRun = mapValues(used(), (ms) => rounded(ms / plan.runs));
      trials.push({
        p50Ms: rounded(median(eachMs)),
        runsPerSecond: rounded(plan.runs / (elapsedMs / 1000)),
        workerMb,
        cpuMsPerRun,
      });
    }
  }
  const figures = Object.fromEntries(entered.map(({ name, trials }) => [name, summarise(trials)]));
  const machine = `${MACHINE}, Node ${execFileSync(node, ['-p', 'process.versions.node'], { encoding: 'utf8' }).trim()}`;
  return { ...figures, ...judge(figures), machine };
}

/** A figure counts only if the bank paid each order once. */
async function checkedLoad(contender: Contender, bank: Bank, runs: number, atOnce: number): Promise<Timed> {
  const orderIds = Array.from({ length: runs }, () => randomUUID());
  const timed = await contender.run({ orderIds, atOnce });
  const wrong = orderIds.filter((orderId) => bank.refundsOf(orderId) !== 1);
  if (wrong.length > 0) throw new Error(`${wrong.length} of ${runs} orders were not refunded exactly once.`);
  return timed;
}

function summarise(trials: Trial[]): Figures {
  return {
    runsPerSecond: rounded(median(trials.map(({ runsPerSecond }) => runsPerSecond))),
    p50Ms: rounded(median(trials.map(({ p50Ms }) => p50Ms))),
    workerMb: Math.max(...trials.map(({ workerMb }) => workerMb)),
    cpuMsPerRun: mapValues(trials[0]?.cpuMsPerRun ?? {}, (_, name) =>
      rounded(median(trials.map(({ cpuMsPerRun }) => cpuMsPerRun[name] ?? 0))),
    ),
    trials,
  };
}

function mapValues(
  values: Record<string, number>,
  change: (value: number, name: string) => number,
): Record<string, number> {
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, change(value, name)]));
}
