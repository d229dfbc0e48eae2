// Applies fault rules to one call. A `Host` keeps the counts: in Postgres for a drill, or in memory for the proxy and
// for `chaosInterceptor`.

import { setTimeout as sleep } from 'node:timers/promises';
import type { Injector } from '../../runtime/invoke/invoke.ts';
import type { Visit } from '../../src/api/drills.ts';
import { type FaultContext, type Proceed, type Site, TARGETS } from '../../src/define/fault.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { draw } from '../../src/values/draw.ts';
import { asText, type Json, parseJson } from '../../src/values/json.ts';
import { callsIn } from '../faults/replies.ts';
import type { FaultRule } from '../rules/rule.ts';
import { type Match, type RunSeed, scheduled } from '../rules/schedule.ts';
import { isAt, pointOf } from './points.ts';

export interface Firing {
  rule: FaultRule;
  site: Site;
  /** Which of its rule's matching calls it was. */
  call: number;
  /** What a fault that alters the reply made of it. */
  output?: unknown;
}

export interface Host extends RunSeed {
  /** The variables of conditions that do not depend on the site. It is told which are read. */
  facts(
    site: Site,
    read: ReadonlySet<string>,
  ): Promise<{ input_prompt: string; flow: string; memory_variables: object }>;
  /** Passes the run's earlier matches to `choose`, one caller at a time, and stores the new ones. Empty once disarmed. */
  recordMatches(choose: (history: readonly Match[]) => { matches: Match[]; firings: Firing[] }): Promise<Firing[]>;
  /** Throws if the drill has ended. */
  checkArmed?(): Promise<void>;
  redeliver?(): void;
  /** Whether the drill has yet to act on a cue of this rule. */
  hasOpenCue?(rule: string): Promise<boolean>;
  /** Count matches, and fire nothing. */
  survey?: boolean;
  /** Set if the run lists its points. `note` stores a visit, and what it returns adds to the rules that fit there. */
  points?: {
    fitting: readonly FaultRule[];
    note(visit: Visit): Promise<(fits: string[]) => Promise<void>>;
  };
}

const ARMED_CHECK_MS = 1000;
const CUE_CHECK_MS = 40;

export class Injection implements Injector {
  readonly #rules: readonly FaultRule[];
  readonly #host: Host;
  /** Calls that run side by side are counted in the order in which they began. */
  #queue: Promise<unknown> = Promise.resolve();

  constructor(rules: readonly FaultRule[], host: Host) {
    this.#rules = rules;
    this.#host = host;
  }

  async around(site: Site, proceed: Proceed): Promise<unknown> {
    const rules = actingOn(site, this.#rules);
    const noteReply = await this.#noteVisit(site);
    let call = proceed;
    const wrapping = rules.filter(({ fault }) => fault.around !== undefined);
    for (const { rule } of (await this.#fire(site, wrapping)).reverse()) {
      const inner = call;
      call = async (request) => {
        const sent = request && site.kind === 'model' ? { ...site, request } : site;
        return rule.fault.around?.((changed = request) => inner(changed), this.#contextOf(rule, sent));
      };
    }
    let reply = await call();
    await noteReply?.(reply);

    const altered = (rule: FaultRule): unknown => this.#altered(rule, site, reply);
    const applicable = rules.filter((rule) => altered(rule) !== undefined);
    for (const { rule } of await this.#fire(site, applicable, { reply, altered })) {
      const changed = altered(rule);
      if (changed !== undefined) reply = changed;
    }
    return reply;
  }

  #altered(rule: FaultRule, site: Site, reply: unknown): unknown {
    try {
      return rule.fault.alter?.(reply, this.#contextOf(rule, site));
    } catch (error) {
      // The reply is no JSON, or too large. A rule that has not fired must not fail the call.
      if (error instanceof BelayError) return undefined;
      throw error;
    }
  }

  /** Before the call, since a fault may kill the worker there. Which faults can change its reply shows only afterwards. */
  async #noteVisit(site: Site): Promise<((reply: unknown) => Promise<void>) | undefined> {
    const { points } = this.#host;
    if (!points) return undefined;
    const rules = actingOn(site, points.fitting);
    const idsOf = async (able: FaultRule[], reply?: unknown): Promise<string[]> =>
      (await this.#match(site, able, reply)).matching.map(({ id }) => id);
    const fits = await idsOf(rules.filter(({ fault }) => fault.around !== undefined));
    const addFits = await points.note({ point: pointOf(site), fits });
    return async (reply) => {
      const made = new Set<string>();
      const altering = rules.filter((rule) => {
        const altered = this.#altered(rule, site, reply);
        if (altered === undefined) return false;
        // Another draw counts only if it makes another reply.
        const text = JSON.stringify(altered);
        const isNew = rule.source.draws_of_run === undefined || !made.has(text);
        made.add(text);
        return isNew;
      });
      if (altering.length > 0) await addFits(await idsOf(altering, reply));
    };
  }

  #fire(
    site: Site,
    rules: FaultRule[],
    after?: { reply: unknown; altered: (rule: FaultRule) => unknown },
  ): Promise<Firing[]> {
    if (rules.length === 0) return Promise.resolve([]);
    const firings = this.#queue.then(async () => {
      const { matching, unknown } = await this.#match(site, rules, after?.reply);
      if (matching.length + unknown.length === 0) return [];
      const { place } = site;
      return this.#host.recordMatches((history) => {
        // A decision is delivered once and a review opens once, however often the run wakes afterwards.
        const isNew = (rule: FaultRule): boolean =>
          !['decision', 'review'].includes(site.kind) ||
          !history.some((match) => match.rule === rule.id && match.place === place);
        const drawn = matching.filter(isNew).map((rule) => ({ rule, ...scheduled(rule, this.#host, place, history) }));
        const fired = this.#host.survey ? [] : drawn.filter(({ fires }) => fires);
        return {
          matches: [
            ...drawn.map(
              (one): Match => ({ rule: one.rule.id, place, outcome: fired.includes(one) ? 'fired' : 'passed' }),
            ),
            ...unknown.map(({ id }): Match => ({ rule: id, place, outcome: 'missing_variable' })),
          ],
          firings: fired.map(({ rule, call }) => ({ rule, site, call, output: after?.altered(rule) })),
        };
      });
    });
    this.#queue = firings.catch(() => {});
    return firings;
  }

  async #match(
    site: Site,
    rules: FaultRule[],
    reply: unknown,
  ): Promise<{ matching: FaultRule[]; unknown: FaultRule[] }> {
    const read = new Set(rules.flatMap(({ condition }) => [...(condition?.variables ?? [])]));
    const shared = read.size > 0 && {
      ...(await this.#host.facts(site, read)),
      agent: site.agent,
      turn: site.turn,
      attempt: site.attempt,
    };
    const views = toolsAt(site, reply).map((tool) => ({ ...shared, ...tool }));
    const answersOf = ({ condition }: FaultRule) =>
      views.map((facts) => condition?.evaluate(facts) ?? { ok: true as const, value: true });
    const matching = rules.filter((rule) => answersOf(rule).some((answer) => answer.ok && answer.value === true));
    return {
      matching,
      unknown: rules.filter((rule) => !matching.includes(rule) && answersOf(rule).every(({ ok }) => !ok)),
    };
  }

  #contextOf(rule: FaultRule, site: Site): FaultContext<unknown> {
    const host = this.#host;
    return {
      site,
      params: rule.params,
      // The rule's id is left out of the seed: shrinking renames rules, and the fault must then do the same thing.
      // So is the run's number where a rule is pinned, so that the rule repeats the fault in any drill.
      random: drawsFrom(
        host.seed,
        rule.source.draws_of_run ?? (rule.source.at || host.points ? 0 : host.number),
        site.place,
        site.attempt,
        rule.fault.name,
      ),
      redeliver: () => host.redeliver?.(),
      async hold() {
        const end = performance.now() + limits.drillHoldMs;
        while (performance.now() < end && (await host.hasOpenCue?.(rule.id))) await sleep(CUE_CHECK_MS);
      },
      async wait(ms) {
        for (const end = performance.now() + ms; performance.now() < end; await host.checkArmed?.()) {
          await sleep(Math.min(ARMED_CHECK_MS, end - performance.now()), undefined, { signal: site.signal });
        }
      },
    };
  }
}

function actingOn(site: Site, rules: readonly FaultRule[]): FaultRule[] {
  const point = pointOf(site);
  return rules.filter(
    ({ target, fault, params, source: { at = point } }) =>
      isAt(point, at) &&
      (TARGETS[target] as readonly string[]).includes(site.kind) &&
      (fault.applies?.(site, params) ?? true),
  );
}

/** At a model's reply, a condition on the tool is tried on each call that it makes. */
function toolsAt(site: Site, reply: unknown): { tool_name: string; tool_input: Json }[] {
  if ('name' in site) return [{ tool_name: site.name ?? '', tool_input: 'input' in site ? site.input : {} }];
  const calls = site.kind === 'model' ? callsIn(reply) : [];
  if (calls.length === 0) return [{ tool_name: '', tool_input: {} }];
  return calls.map(({ toolName = '', input }) => ({ tool_name: toolName, tool_input: parseJson(asText(input)) ?? {} }));
}

/** A sequence of random numbers that `parts` determine. */
export function drawsFrom(...parts: (string | number)[]): () => number {
  let count = 0;
  return () => draw(...parts, count++);
}
