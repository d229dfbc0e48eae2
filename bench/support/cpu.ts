// CPU time by process, from Linux's /proc. Elsewhere there are no figures.
import { readdirSync, readFileSync } from 'node:fs';

/** Linux counts in ticks of 10 ms, whatever its own clock. */
const TICK_MS = 10;

interface Stat {
  pid: number;
  parent: number;
  command: string;
  ownMs: number;
  /** Of its children that have ended. */
  childrenMs: number;
}

function statOf(pid: string): Stat[] {
  try {
    const [, command = '', rest = ''] = /\((.*)\) (.*)/s.exec(readFileSync(`/proc/${pid}/stat`, 'utf8')) ?? [];
    const fields = rest.split(' ').map(Number);
    const ms = (at: number): number => ((fields[at] ?? 0) + (fields[at + 1] ?? 0)) * TICK_MS;
    return [{ pid: Number(pid), parent: fields[1] ?? 0, command, ownMs: ms(11), childrenMs: ms(13) }];
  } catch {
    // It has ended since it was listed.
    return [];
  }
}

/** So far, for each of these processes, for the servers that this one has started, and for this one as `load`. */
function cpuMs(named: Record<string, number>): Record<string, number> {
  if (process.platform !== 'linux') return {};
  const all = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? statOf(name) : []));
  const parents = new Map(all.map(({ pid, parent }) => [pid, parent]));
  const isOurs = (pid = 0): boolean => pid === process.pid || (pid > 1 && isOurs(parents.get(pid)));
  const server = (name: string): number =>
    all
      .filter(({ pid, command }) => command.startsWith(name) && isOurs(pid))
      .reduce((sum, { ownMs, childrenMs }) => sum + ownMs + childrenMs, 0);
  const own = Object.entries({ ...named, load: process.pid }).map(([name, id]): [string, number] => [
    name,
    all.find(({ pid }) => pid === id)?.ownMs ?? 0,
  ]);
  return { ...Object.fromEntries(own), temporal: server('temporal'), postgres: server('postgres') };
}

/** Returns a function that tells how much each has used since. */
export function meterCpu(named: Record<string, number>): () => Record<string, number> {
  const before = cpuMs(named);
  return () => Object.fromEntries(Object.entries(cpuMs(named)).map(([name, ms]) => [name, ms - (before[name] ?? 0)]));
}
