// Watch mode: which rules and guards only record what they would have done. The policy alone says so.

import { allWatching, type Watched, type WatchedReason, type Watching } from '../src/api/watching.ts';
import type { RunRow } from '../src/record/run-row.ts';
import type { Policy, Rule } from './policy.ts';
import { type Concern, type Facts, judge, type Verdict } from './verdict.ts';

/** Undefined if the policy enforces everything. */
export function watchingOf({ watchedAgents, rules }: Policy): Watching | undefined {
  const ids = (watch: boolean): string[] => rules.filter((rule) => rule.watch === watch).map(({ id }) => id);
  return allWatching([{ agents: [...watchedAgents], except: ids(false), rules: ids(true) }]);
}

/** What is watched on one agent's call. */
export class Watch {
  /** The guards of actions, and the checks of sources. */
  readonly guards: boolean;
  readonly #policy: Policy;
  readonly #applies: boolean;
  readonly #heldBy: readonly string[];

  /** `heldBy`: the checks that have sent this very call to a person. They stay enforced on it. */
  constructor(policy: Policy, { mode }: Pick<RunRow, 'mode'>, agent: string, heldBy: readonly string[] = []) {
    this.#policy = policy;
    this.#heldBy = heldBy;
    // Drills and suites test the whole gate. A shadow run is compared with a live one, so it is treated alike.
    this.#applies = !mode.startsWith('drill');
    this.guards = this.#applies && policy.watchedAgents.includes(agent);
  }

  hasRule({ id, watch }: Rule): boolean {
    return this.#applies && (watch ?? this.guards) && !this.#heldBy.includes(id);
  }

  hasGuard(name: string): boolean {
    return this.guards && !this.#heldBy.includes(name);
  }

  /** Whether a write may go uncounted if the total cannot be evaluated on it. Only if no enforced rule reads the total. */
  hasTotal(name: string): boolean {
    const readers = this.#policy.rules.filter(
      ({ when }) => when.fields.includes(`totals.${name}`) || when.fields.includes('totals'),
    );
    return readers.length > 0 ? readers.every((rule) => this.hasRule(rule)) : this.guards;
  }

  /** The verdict of the enforced rules, with that of the others in `watched`. Both kinds are among `fired`. */
  judge(on: string, facts: Facts): Verdict {
    const policy = this.#policy;
    const watched = policy.rules.filter((rule) => rule.on.includes(on) && this.hasRule(rule));
    if (watched.length === 0) return judge(policy, on, facts);
    const verdict = judge({ ...policy, rules: policy.rules.filter((rule) => !watched.includes(rule)) }, on, facts);
    const reasons = watched.flatMap((rule): WatchedReason[] => {
      const { id: code, when } = rule;
      const { denial, concerns } = judge({ ...policy, rules: [rule] }, on, facts);
      if (!denial) return concerns.map(wouldHold);
      return [{ verdict: 'deny', code, message: denial.message, when: when.source, values: when.valuesRead(facts) }];
    });
    const checks = watched.map(({ id }) => id);
    return { ...verdict, fired: [...verdict.fired, ...codesOf(reasons)], watched: watchedOf(checks, reasons) };
  }
}

export function wouldHold({ reason, by }: Concern): WatchedReason {
  return { ...reason, verdict: 'review', by };
}

export function codesOf(reasons: readonly { code: string }[] = []): string[] {
  return reasons.map(({ code }) => code);
}

/** Undefined if nothing was watched. */
export function watchedOf(checks: string[], reasons: WatchedReason[]): Watched | undefined {
  const all = [...new Set([...checks, ...codesOf(reasons)])];
  const verdict = reasons.some((reason) => reason.verdict === 'deny') ? 'deny' : (reasons[0]?.verdict ?? 'allow');
  return all.length > 0 ? { verdict, checks: all, reasons } : undefined;
}

/** The record of a write that is judged again. What would have stopped it earlier stands, unless that is enforced now. */
export function afterRecheck(
  earlier: Watched | null,
  now: Watched | undefined,
  enforced: string[],
): Watched | undefined {
  const standing = (earlier?.reasons ?? []).filter(({ code }) => !enforced.includes(code));
  const added = (now?.reasons ?? []).filter(({ code }) => !codesOf(standing).includes(code));
  const checks = [...(earlier?.checks ?? []), ...(now?.checks ?? [])].filter((check) => !enforced.includes(check));
  return watchedOf(checks, [...standing, ...added]);
}

/** For the journal, where no snapshot stands beside them by which to tell which values a reader may see. */
export function withoutValues(watched: Watched | undefined): Watched | undefined {
  return watched && { ...watched, reasons: watched.reasons.map(({ values: _values, ...reason }) => reason) };
}

/** The checks that were enforced, and fired, in these earlier verdicts on one call. */
export function enforcedIn(verdicts: { fired?: string[]; watched?: Watched }[]): string[] {
  return verdicts.flatMap(({ fired = [], watched }) => fired.filter((id) => !codesOf(watched?.reasons).includes(id)));
}
