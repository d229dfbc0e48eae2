// A rule or guard that is watched stops nothing. The gate only records what it would have done.
import type { ReviewReason } from './reason.ts';

/** What is not enforced. */
export interface Watching {
  /** No rule, and no guard of an action, stops their calls. */
  agents: string[];
  /** The rules that are enforced on those agents all the same. */
  except: string[];
  /** They stop no agent's calls. */
  rules: string[];
}

export const WATCHED_VERDICTS = ['allow', 'review', 'deny'] as const;
export type WatchedVerdict = (typeof WATCHED_VERDICTS)[number];

/** For lists. `stopped` is `review` or `deny`. */
export const WATCHED_FILTERS = ['any', 'stopped', 'review', 'deny'] as const;
export type WatchedFilter = (typeof WATCHED_FILTERS)[number];

export interface WatchedReason extends ReviewReason {
  verdict: 'review' | 'deny';
  /** The role that would have been asked. */
  by?: string;
}

/** What the watched rules and guards made of one call. */
export interface Watched {
  verdict: WatchedVerdict;
  /** The rules and guards that were watched on it, whether or not they objected. */
  checks: string[];
  reasons: WatchedReason[];
}

/** One rule or guard, on one action, tool or agent. */
export interface WatchedCount {
  check: string;
  name: string;
  /** False for a tool's reads and an agent's messages, which the ledger does not list. */
  isWrite: boolean;
  calls: number;
  review: number;
  deny: number;
  /** The latest runs in which it objected. */
  runIds: string[];
}

export interface WatchReport {
  /** Left out if everything is enforced now. */
  watching?: Watching;
  /** Each write counts once, by the strictest verdict that it would have had. */
  writes: { calls: number; review: number; deny: number };
  items: WatchedCount[];
}

export const WATCHED_WORDS: Record<WatchedVerdict, string> = {
  allow: 'would pass',
  review: 'would be held',
  deny: 'would be denied',
};

/** One sentence, the same on every screen. */
export function notEnforced({ agents, except, rules }: Watching): string {
  const list = (names: string[]): string => new Intl.ListFormat('en').format(names.map((name) => `"${name}"`));
  const parts = [
    agents.length > 0 &&
      `the rules and guards on ${list(agents)}${except.length > 0 ? `, except ${list(except)}` : ''}`,
    rules.length > 0 && `the ${rules.length > 1 ? 'rules' : 'rule'} ${list(rules)}`,
  ];
  return `Not enforced: ${parts.filter(Boolean).join('; ')}.`;
}

export function watchNotice(watching: Watching): string {
  return `Watch mode is on. ${notEnforced(watching)}`;
}

/** A pass says nothing of what protects live runs. */
export function trialNotice(watching: Watching): string {
  return `These runs met every rule and guard, but live runs do not. ${watchNotice(watching)}`;
}

/** All that any of several policies leaves unenforced. Undefined if that is nothing. */
export function allWatching(each: Watching[]): Watching | undefined {
  const all = (part: keyof Watching): string[] => [...new Set(each.flatMap((one) => one[part]))].sort();
  const [agents, rules] = [all('agents'), all('rules')];
  const isAlwaysEnforced = (id: string): boolean =>
    !rules.includes(id) && each.every((one) => one.agents.length === 0 || one.except.includes(id));
  const except = agents.length > 0 ? all('except').filter(isAlwaysEnforced) : [];
  return agents.length + rules.length > 0 ? { agents, except, rules } : undefined;
}

export function watchedSummary({ verdict, reasons }: Watched): string {
  const codes = reasons.map(({ code }) => code).join(', ');
  return WATCHED_WORDS[verdict] + (codes && ` (${codes})`);
}
