// Takes one of the drill's own servers away for a while, and lets the drill itself sit that out.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Trial } from '../../src/api/drills.ts';
import type { ClientOptions } from '../../src/api/transport.ts';
import { isRecord, type Json } from '../../src/values/json.ts';
import type { FaultRule } from '../rules/rule.ts';

/** Servers that the drill has started for itself, and may crash. */
export type OwnServers = Partial<Record<'postgres' | 'temporal', { kill(): Promise<void>; start(): Promise<void> }>>;

const SERVER_OF: Record<string, keyof OwnServers> = { postgres_away: 'postgres', temporal_away: 'temporal' };

export function isOutage(fault: string): boolean {
  return Object.hasOwn(SERVER_OF, fault);
}

export class Outages {
  readonly #servers: OwnServers;
  /** Settles once every server is back. */
  #over: Promise<void> = Promise.resolve();
  /** Counts the beginnings and the ends of Postgres's outages, so it is odd during one. */
  #changes = 0;

  constructor(servers: OwnServers = {}) {
    this.#servers = servers;
  }

  /** Returns once the server is down. One outage follows another. */
  async begin(fault: string, ms: number): Promise<void> {
    const name = SERVER_OF[fault];
    const server = name && this.#servers[name];
    if (!server) return;
    const step = Number(name === 'postgres');
    const down = this.#over.then(() => {
      this.#changes += step;
      return server.kill();
    });
    this.#over = down
      .then(() => sleep(ms))
      .then(() => server.start())
      .finally(() => (this.#changes += step));
    // Whoever asks for `over` hears of a failure.
    this.#over.catch(() => {});
    await down;
  }

  over(): Promise<void> {
    return this.#over;
  }

  /** Does `work` again once Postgres is back, if it has failed while Postgres was away. */
  async despite<T>(work: () => Promise<T>, hasFailed: (result: T) => boolean): Promise<T> {
    for (;;) {
      if (this.#changes % 2 === 1) await this.#over;
      const before = this.#changes;
      const result = await work();
      if (!hasFailed(result) || this.#changes === before) return result;
    }
  }

  /** A client whose requests wait for Postgres. */
  patient(target: ClientOptions): ClientOptions {
    const { fetch: send = fetch } = target;
    if (!this.#servers.postgres) return target;
    return {
      ...target,
      fetch: (url, init) =>
        this.despite(
          () => send(url, init),
          ({ status }) => status >= 500,
        ),
    };
  }

  /** Without the outages that this drill cannot cause, which then match nothing. */
  possible(trial: Trial): Trial {
    const isPossible = (rule: Json): boolean => {
      const inject = isRecord(rule) && isRecord(rule.inject) ? rule.inject : {};
      return inject.type !== 'outage_fault' || this.#canCause(inject.fault as string);
    };
    const { rules, points } = trial;
    return {
      ...trial,
      rules: rules.filter(isPossible),
      points: points && { ...points, fitting: points.fitting.filter(isPossible) },
    };
  }

  /** Says why some of these rules are not applicable. */
  notice(rules: readonly FaultRule[]): string | undefined {
    if (rules.every(({ fault }) => fault.type !== 'outage_fault' || this.#canCause(fault.name))) return undefined;
    return this.#servers.temporal
      ? 'Outages of Postgres are not applicable: the drill ran on PGlite. Install Postgres.'
      : 'Outages are not applicable: a drill stops only servers that it has started itself. Leave out --url.';
  }

  #canCause(fault: string): boolean {
    const name = SERVER_OF[fault];
    return name !== undefined && this.#servers[name] !== undefined;
  }
}

/** A person's time is the price of a doubt about the world. Belay's own servers being away should raise none. */
export function costlyOutages(
  results: readonly { number: number; verdict: string; why?: string; faults: { fault: string }[] }[],
): string[] {
  return results
    .filter(({ faults }) => faults.length > 0 && faults.every(({ fault }) => isOutage(fault)))
    .filter(({ verdict }) => verdict === 'escalated' || verdict === 'failed')
    .map(({ number, verdict, why }) => `Run ${number} ${verdict} for no more than an outage. ${why}`);
}
