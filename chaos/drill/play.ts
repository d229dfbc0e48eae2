// Drives one run over the API as its users and reviewers would, until nobody has anything left to do.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../src/api/client.ts';
import { personIn } from '../../src/api/person.ts';
import type { Decision, Page, Review, Run, TraceEntry } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { type Scenario, type ScriptedReview, standInFor } from './scenario.ts';
import { dueWaitsMsOf, entriesOf } from './trace.ts';

export interface Played {
  run: Run;
  reviews: Review[];
  trace: TraceEntry[];
  /** It was still moving at the deadline. */
  timedOut: boolean;
  durationMs: number;
  /** The run that a fault has started on the same records. */
  second?: Played;
}

/** The script's decision on a review, if it has one, and the way to send one. */
export interface Deciding {
  scripted?: Decision;
  decide(this: void, decision: Decision): Promise<Review>;
}

/** Steps in where a fault has people depart from the script. */
export interface Director {
  /** Comes before each step of the script. Says whether the run is moving, or leaves that to the script. */
  look(run: Run): Promise<boolean | undefined>;
  /** What the reviewer does in place of giving the script's decision, if anything. */
  reviewerOf?(review: Review): ((deciding: Deciding) => Promise<void>) | undefined;
  skips(step: 'reply' | 'undo'): boolean;
}

export interface PlayOptions {
  runId: string;
  scenario: Scenario;
  deadlineMs: number;
  /** Limits what the script answers. If it approved a faulty write, the script would be to blame and not the flow. */
  mayDecide?: (review: Review) => boolean;
  /** A wait that the script has no event for times out, and does not stay open. */
  timesOut?: boolean;
  director?: Director;
  signal?: AbortSignal;
}

/** A commit that was delayed still has to reach its target. */
const LINGER_MARGIN_MS = 1000;
/** Between two looks at the signal. */
const LONGEST_WAIT_MS = 2000;

/** With a negative deadline, it only looks. */
export async function play(
  client: Client,
  { runId, scenario, deadlineMs, mayDecide = () => true, timesOut, director, signal }: PlayOptions,
): Promise<Played> {
  let startedAt = performance.now();
  /** A run that waits out a model's outage or a write's `settlesWithin` does as it should, so its deadline moves. */
  let dueWaitsMs = 0;
  const script = (scenario.reviews ?? []).map(
    (line): ScriptedReview => (typeof line === 'string' ? { decision: line } : line),
  );
  const replies = [...(scenario.replies ?? [])];
  const events = [...(scenario.events ?? [])];
  let mustUndo = scenario.undo === true;
  const reviewsOf = (): Promise<Review[]> => everyPage((after) => client.reviews.list({ run: runId, after }));
  const traceOf = (): Promise<TraceEntry[]> => everyPage((after) => client.runs.trace(runId, { after }));

  async function endWait(): Promise<boolean> {
    const name = entriesOf(await traceOf(), 'wait').at(-1)?.data.event ?? '';
    const at = events.findIndex((event) => event.name === name);
    if (at < 0 && !timesOut) return false;
    const [end = { name, timedOut: true }] = at < 0 ? [] : events.splice(at, 1);
    return Boolean(await client.drills.endWait(runId, end));
  }

  /** False if it stays open. */
  async function answer(review: Review): Promise<boolean> {
    const at = mayDecide(review) ? script.findIndex((line) => fits(line, review)) : -1;
    const scripted = script.splice(at, Number(at >= 0)).map(({ on: _on, ...decision }) => decision)[0];
    const decide = (decision: Decision): Promise<Review> =>
      client.reviews.decide(review.id, {
        ...decision,
        onBehalfOf: personIn(review.by),
        standIn: standInFor(review, decision),
      });
    const reviewer = director?.reviewerOf?.(review);
    if (reviewer) await reviewer({ scripted, decide });
    else if (scripted) await decide(scripted).catch(unless('superseded', 'expired'));
    return Boolean(reviewer ?? scripted);
  }

  /** Gives the next scripted decision, reply, event or undo. False if there is none and the run will not move by itself. */
  async function takeNextStep(run: Run): Promise<boolean> {
    if (run.status === 'running' || run.waitingFor === 'action') return true;
    const open = (await reviewsOf()).filter(({ status }) => status === 'open');
    for (const review of open) if (await answer(review)) return true;
    const text = run.waitingFor === 'message' && !director?.skips('reply') ? replies.shift() : undefined;
    if (text !== undefined) return Boolean(await client.runs.send(runId, { text }));
    if (run.waitingFor === 'event') return endWait();
    if (mustUndo && run.status === 'completed' && !director?.skips('undo')) {
      mustUndo = false;
      await client.runs.undo(runId).catch(unless('not_undoable'));
      return true;
    }
    const isBeingUndone = run.actions.some(({ status, undoId }) => status === 'applied' && undoId);
    return isBeingUndone && open.every(({ kind }) => kind === 'audit');
  }

  const outwaited = new Set<string>();
  /** A delayed call may yet land and set the run going again. False if none is left to wait for. */
  async function outwaitFaults(trace: TraceEntry[]): Promise<boolean> {
    const lingering = entriesOf(trace, 'fault').filter(
      ({ id, data }) => data.lingersMs !== undefined && !outwaited.has(id),
    );
    if (lingering.length === 0) return false;
    for (const { id } of lingering) outwaited.add(id);
    const ms = Math.max(...lingering.map(({ data }) => data.lingersMs ?? 0)) + LINGER_MARGIN_MS;
    await sleep(ms, undefined, { signal });
    // The wait is not the run's own time.
    startedAt += ms;
    return true;
  }

  /** Left to the server where it can be, since a search would otherwise spend much of its time on asking. */
  function nextState(): Promise<Run> {
    const timeoutMs = Math.min(LONGEST_WAIT_MS, startedAt + deadlineMs + dueWaitsMs - performance.now());
    if (director || timeoutMs <= 0) return client.runs.get(runId);
    return client.runs.wait(runId, { timeoutMs }).catch((error: unknown) => {
      unless('call_timeout')(error);
      return client.runs.get(runId);
    });
  }

  for (let pauseMs = 20; ; pauseMs = Math.min(pauseMs * 1.3, 300)) {
    signal?.throwIfAborted();
    const run = await nextState();
    const isMoving = (await director?.look(run)) ?? (await takeNextStep(run));
    const durationMs = Math.round(performance.now() - startedAt);
    if (isMoving && deadlineMs >= 0 && durationMs > deadlineMs + dueWaitsMs)
      dueWaitsMs = dueWaitsMsOf(await traceOf(), limits.drillSettlingDeadlines * deadlineMs);
    if (!isMoving || durationMs > deadlineMs + dueWaitsMs) {
      // The trace last, so that it tells of whatever has closed a review.
      const reviews = await reviewsOf();
      const trace = await traceOf();
      if (isMoving || deadlineMs < 0 || !(await outwaitFaults(trace)))
        return { run, reviews, trace, timedOut: isMoving, durationMs };
    }
    await sleep(pauseMs);
  }
}

function fits({ on, decision }: ScriptedReview, { action, kind, reasons, allowedDecisions }: Review): boolean {
  const names = [action, kind, ...reasons.map(({ code }) => code)];
  return allowedDecisions.includes(decision) && (on === undefined || names.includes(on));
}

function unless(...codes: string[]): (error: unknown) => void {
  return (error) => {
    if (!(error instanceof BelayError && codes.includes(error.code))) throw error;
  };
}

export async function everyPage<Item>(read: (after: string | undefined) => Promise<Page<Item>>): Promise<Item[]> {
  const items: Item[] = [];
  let after: string | undefined;
  do {
    const page = await read(after);
    items.push(...page.items);
    after = page.next;
  } while (after);
  return items;
}
