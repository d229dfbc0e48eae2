// What stands between an agent and a model that other runs use too: its circuit breaker, and its throttle.
import { admit, leaveLine, UNTHROTTLED } from '../../runtime/invoke/throttle.ts';
import {
  claimProbe,
  findOpenBreaker,
  noteFailure,
  noteReply,
  type OpenBreaker,
  type Request,
  returnProbe,
} from '../../runtime/store/throttles/breakers.ts';
import { throttleKey } from '../../src/define/throttle.ts';
import type { ErrorCode } from '../../src/errors/codes.ts';
import { describeError, type Failure, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { BreakerSpec } from '../../src/models/options.ts';
import type { Pause } from '../../src/protocol/pause.ts';
import { type Place, placeKey } from '../../src/record/entries.ts';
import { after, SECOND_MS } from '../../src/time/duration.ts';
import type { Strand } from '../flow/strand.ts';

interface Wish {
  model: string;
  /** Of the turn. */
  place: Place;
  timeoutMs: number;
  hasFallback: boolean;
}

/** Undefined if the request was abandoned. */
export type Heard = 'reply' | ErrorCode | undefined;

export type Permit =
  /** `settle` has to be called once, and never throws. */
  { do: 'go'; settle(heard: Heard): Promise<void> } | Denial;

type Denial = Pause | { do: 'refuse'; error: Failure };

/** Failures that say something about the provider, and not about one run's prompt or the model's words. */
const OUTAGES: readonly Heard[] = ['model_unavailable', 'model_timeout', 'model_rate_limited', 'model_protocol_error'];
/** How soon those who wait look whether a probe has closed the breaker. */
const PROBE_CHECK_MS = 5 * SECOND_MS;

export async function permitFor({ runtime, run, signal }: Strand, wish: Wish): Promise<Permit> {
  const { db, catalog } = runtime;
  const { model, place } = wish;
  // A drill's faults must not reach live runs, and what live runs meet must not change a seeded drill.
  const breaker = run.mode === 'live' ? catalog.models.get(model)?.breaker : undefined;
  const waiter = { throttle: throttleKey('model', model), runId: run.id, strand: place.strand, place: placeKey(place) };
  const isRecorded = (run.trial?.recorded && !run.trial.liveModels) || run.trial?.replies?.mayAsk === false;
  for (;;) {
    let open = breaker && (await findOpenBreaker(db, model));
    if (open && open.openUntil > open.now) {
      await leaveLine(runtime, waiter);
      return whileOpen(open, wish);
    }
    const slot = isRecorded ? UNTHROTTLED : await admit(runtime, waiter, signal);
    if (slot.do !== 'go') return slot;

    let probe: string | undefined;
    let mayGo = false;
    try {
      // It may have opened during the wait. A probe is claimed only now, or it could be left waiting in line.
      if (breaker && slot !== UNTHROTTLED) open = await findOpenBreaker(db, model);
      probe = open && (await claimProbe(db, model, wish.timeoutMs + SECOND_MS));
      mayGo = !open || probe !== undefined;
    } finally {
      if (!mayGo) await slot.release({ used: false });
    }
    if (!mayGo) continue;
    return {
      do: 'go',
      async settle(heard) {
        // First, so that the next in line finds the breaker as this request has left it.
        if (breaker) await tellBreaker(runtime, breaker, { model, probe }, heard);
        await slot.release();
      },
    };
  }
}

function whileOpen({ failures, code, failedAt, openedAt, openUntil, probe, now }: OpenBreaker, wish: Wish): Denial {
  const isHopeless = !probe && failedAt >= after(openedAt, limits.breakerWaitMs);
  if (wish.hasFallback || isHopeless) {
    const message = `Its circuit breaker is open: ${failures} requests in a row failed, the last with ${code}.`;
    return { do: 'refuse', error: failure('model_circuit_open', message) };
  }
  // With jitter, so that the first to come back probes, and a quick reply lets the rest go on.
  const until = after(probe ? after(now, PROBE_CHECK_MS) : openUntil, Math.random() * SECOND_MS);
  return { do: 'pause', until, breaker: wish.model };
}

async function tellBreaker(
  { db, log }: Strand['runtime'],
  breaker: BreakerSpec,
  request: Request,
  heard: Heard,
): Promise<void> {
  const { model, probe } = request;
  try {
    if (heard === 'reply') {
      await noteReply(db, request);
      if (probe) log.info({ model }, 'A circuit breaker has closed');
    } else if (heard && OUTAGES.includes(heard)) {
      const hasOpened = await noteFailure(db, request, { ...breaker, code: heard });
      if (hasOpened) log.warn({ model, code: heard }, 'A circuit breaker has opened');
    } else if (probe) await returnProbe(db, request);
  } catch (error) {
    log.warn({ model, error: describeError(error) }, 'A circuit breaker could not be told of a request');
  }
}
