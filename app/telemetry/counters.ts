// What one process counts. A label's values come from the config or from a fixed list, never from a run's data.
import { Counter, Histogram, type Registry } from 'prom-client';
import { modeOf } from '../../runtime/store/runs/runs.ts';
import { type Fact, verdictsIn } from '../../runtime/store/telemetry/facts.ts';
import { knownCode } from '../../runtime/telemetry/error-text.ts';
import { definedName } from '../../runtime/telemetry/names.ts';
import type { Catalog } from '../../src/define/catalog.ts';
import { errorCodes } from '../../src/errors/codes.ts';
import { whyInexact } from '../../src/models/cost.ts';
import type { CallResult, Entry, EntryData } from '../../src/record/entries.ts';
import { SECOND_MS } from '../../src/time/duration.ts';

const CALL_SECONDS = [0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300];
/** Up to a week, for whatever may wait for a person. */
const WAIT_SECONDS = [0.1, 0.5, 2.5, 10, 30, 60, 300, 900, 3600, 14_400, 86_400, 604_800];

export type Instruments = ReturnType<typeof createInstruments>;

export function createInstruments(registry: Registry) {
  const counter = <Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> =>
    new Counter({ name: `belay_${name}_total`, help, labelNames, registers: [registry] });
  const histogram = <Label extends string>(name: string, help: string, labelNames: Label[], buckets = CALL_SECONDS) =>
    new Histogram({ name: `belay_${name}_duration_seconds`, help, labelNames, buckets, registers: [registry] });

  return {
    runsStarted: counter('runs_started', 'Live runs started.', ['flow']),
    runsClosed: counter('runs_closed', 'Live runs closed.', ['flow', 'status']),
    runsRetried: counter('runs_retried', 'Failed runs that were opened again. Each closes once more.', ['flow']),
    runSeconds: histogram('run', 'From the start of a run to its close, waits included.', ['flow'], WAIT_SECONDS),
    stepSeconds: histogram('step', 'Time that a step spent in its calls, waits left out.', ['flow', 'step']),
    modelCalls: counter('model_calls', 'Requests to models. The outcome is "ok" or an error code.', [
      'model',
      'outcome',
    ]),
    modelSeconds: histogram('model', 'Of one request to a model.', ['model']),
    tokens: counter('tokens', 'Tokens of model replies, in runs of every mode.', ['flow', 'model', 'type', 'mode']),
    tokenParts: counter('token_parts', 'Those of belay_tokens_total that were cached or reasoning.', [
      'flow',
      'model',
      'type',
      'mode',
    ]),
    cost: counter('cost_usd', 'What models with a price have cost, in runs of every mode.', ['flow', 'model', 'mode']),
    inexactCosts: counter('inexact_costs', 'Requests to models whose cost is left out or estimated.', [
      'flow',
      'model',
      'reason',
      'mode',
    ]),
    toolCalls: counter('tool_calls', 'Reads, and attempts at writes and undos.', ['flow', 'tool', 'kind', 'outcome']),
    toolSeconds: histogram('tool', 'Of a read, or of one attempt at a write or an undo.', ['tool', 'kind']),
    verdicts: counter('verdicts', "The gate's verdicts on writes, reads and messages.", ['flow', 'name', 'verdict']),
    rulesFired: counter('rules_fired', 'Rules and guards that fired in a verdict.', ['flow', 'rule']),
    watched: counter('watched', 'What watched rules and guards would have done.', ['flow', 'rule', 'verdict']),
    reviewsOpened: counter('reviews_opened', 'Reviews opened.', ['flow', 'kind']),
    reviewsClosed: counter('reviews_closed', 'Reviews closed.', ['flow', 'kind', 'outcome']),
    reviewSeconds: histogram('review', "From the opening of a review to a person's decision.", ['kind'], WAIT_SECONDS),
    deadlocks: counter('deadlocks', 'Transactions that Postgres stopped to end a deadlock. Each is run again.', []),
    activitySeconds: histogram('activity', 'Of one attempt at a Temporal activity.', ['activity', 'outcome']),
    requests: counter('http_requests', 'Requests to the API.', ['method', 'route', 'status']),
    requestSeconds: histogram('http_request', 'Until the API begins its answer.', ['method', 'route']),
  };
}

interface Counting {
  meters: Instruments;
  catalog: Catalog;
  flow: string;
}

const seconds = (ms: number): number => Math.max(0, ms) / SECOND_MS;

/** Drill and shadow runs are left out, so that they page nobody. Only what they spend on models counts. */
export function countFact(meters: Instruments, catalog: Catalog, fact: Fact): void {
  const { flow, mode } = fact.run;
  if (fact.is === 'journalled') countSpending(meters, fact);
  if (mode !== 'live') return;
  const counting = { meters, catalog, flow };

  for (const { name, verdict, fired, watched } of verdictsIn(fact)) {
    meters.verdicts.inc({ flow, name: definedName(catalog, name), verdict });
    for (const rule of fired) meters.rulesFired.inc({ flow, rule });
    for (const rule of watched?.checks ?? []) {
      const reason = watched?.reasons.find(({ code }) => code === rule);
      meters.watched.inc({ flow, rule, verdict: reason?.verdict ?? 'allow' });
    }
  }
  switch (fact.is) {
    case 'run-started':
      return meters.runsStarted.inc({ flow });
    case 'run-closed':
      meters.runsClosed.inc({ flow, status: fact.ending.status });
      return meters.runSeconds.observe({ flow }, seconds(fact.durationMs));
    case 'journalled':
      for (const entry of fact.entries) countEntry(counting, entry, fact.journal);
      return;
    case 'action-moved':
      return countAttempt(counting, fact.move);
    case 'review-opened':
      return meters.reviewsOpened.inc({ flow, kind: fact.kind });
    case 'review-closed':
      if (fact.status === 'decided') meters.reviewSeconds.observe({ kind: fact.kind }, seconds(fact.durationMs));
      return meters.reviewsClosed.inc({ flow, kind: fact.kind, outcome: fact.outcome });
    case 'requested':
      if (fact.what === 'retry') meters.runsRetried.inc({ flow });
      return;
  }
}

function countSpending(meters: Instruments, { run, entries }: Extract<Fact, { is: 'journalled' }>): void {
  for (const { kind, data } of entries) {
    if (kind !== 'model-reply' && kind !== 'model-failure') continue;
    const labels = { flow: run.flow, model: data.model, mode: modeOf(run) };
    const { tokens, cost } = data;
    if (tokens) {
      for (const type of ['input', 'output'] as const) meters.tokens.inc({ ...labels, type }, tokens[type]);
      const parts = { cache_read: tokens.cacheRead, cache_write: tokens.cacheWrite, reasoning: tokens.reasoning };
      for (const [type, count = 0] of Object.entries(parts)) meters.tokenParts.inc({ ...labels, type }, count);
    }
    if (cost !== undefined) meters.cost.inc(labels, cost);
    const reason = whyInexact(data);
    if (reason) meters.inexactCosts.inc({ ...labels, reason });
  }
}

function countEntry({ meters, catalog, flow }: Counting, entry: Entry, journal: readonly Entry[]): void {
  if (entry.kind === 'model-reply' || entry.kind === 'model-failure') {
    const { model, durationMs } = entry.data;
    meters.modelCalls.inc({ model, outcome: entry.kind === 'model-reply' ? 'ok' : knownCode(entry.data.error.code) });
    meters.modelSeconds.observe({ model }, seconds(durationMs));
  } else if (entry.kind === 'call-result') {
    const outcome = outcomeOfCall(entry.data);
    if (!outcome) return;
    const { name, durationMs } = entry.data;
    const tool = name === 'finish' ? name : definedName(catalog, name);
    const kind = catalog.find(flow, 'action', name) ? 'write' : 'read';
    meters.toolCalls.inc({ flow, tool, kind, outcome });
    if (outcome !== 'denied' && outcome !== 'invalid') meters.toolSeconds.observe({ tool, kind }, seconds(durationMs));
  } else if (entry.kind === 'output' && !entry.data.resolvedBy) {
    const visit = journal.filter((other) => other.visit === entry.visit);
    const step = visit.find((other) => other.kind === 'message')?.data.message.to;
    const ms = entry.data.durationMs ?? timeInCalls(visit);
    if (step && ms !== undefined) meters.stepSeconds.observe({ flow, step }, seconds(ms));
  }
}

/** Undefined for a write, which the ledger counts, and for a proposal or a `finish` that went well. */
function outcomeOfCall(result: CallResult): string | undefined {
  if (result.actionId) return undefined;
  if (result.ok) return result.policy ? 'ok' : undefined;
  const code = knownCode(result.error.code);
  if (code === 'refused' || code === 'hidden') return 'refused';
  if (code === 'model_output_invalid' || code === 'model_output_cut_off') return 'invalid';
  return errorCodes[code][0] === 'environment' || code === 'invalid_definition' ? 'failed' : 'denied';
}

/** A change of status ends an attempt if it has a duration, or if the attempt's worker was lost. */
function countAttempt({ meters, catalog, flow }: Counting, move: EntryData['action']): void {
  const { name, kind, status, durationMs, error } = move;
  if (durationMs === undefined && status !== 'unknown') return;
  const tool = definedName(catalog, name);
  const failure = status === 'unknown' ? status : error?.code === 'refused' ? 'refused' : 'failed';
  meters.toolCalls.inc({ flow, tool, kind, outcome: status === 'applied' ? 'ok' : failure });
  if (durationMs !== undefined) meters.toolSeconds.observe({ tool, kind }, seconds(durationMs));
}

/** The reads of one turn run side by side, so only the slowest counts. Undefined if the visit made no call. */
function timeInCalls(visit: Entry[]): number | undefined {
  const times = new Map<string, number>();
  for (const { id, turn, kind, data } of visit) {
    if (kind === 'model-reply' || kind === 'model-failure') times.set(id, data.durationMs);
    else if (kind === 'action' && data.kind === 'write' && data.durationMs !== undefined)
      times.set(id, data.durationMs);
    else if (kind === 'call-result' && !data.actionId) {
      times.set(`reads/${turn}`, Math.max(times.get(`reads/${turn}`) ?? 0, data.durationMs));
    }
  }
  return times.size > 0 ? [...times.values()].reduce((sum, ms) => sum + ms) : undefined;
}
