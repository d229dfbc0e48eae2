// The one way into users' code, and to models. Whoever comes through here gets the shadow rule, a recording's answer, the
// throttle, the time limit, the span and the injection point. It takes a `Runtime`, which code under a lock does not have.

import { AsyncLocalStorage } from 'node:async_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { callWithin, chargedTo, currentAccount } from '../../src/callbacks/callback.ts';
import type { Proceed, Site } from '../../src/define/fault.ts';
import { BelayError, type Failure, failure, failureOf } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import type { ModelRequest } from '../../src/models/model.ts';
import type { Pause } from '../../src/protocol/pause.ts';
import { type Place, placeKey } from '../../src/record/entries.ts';
import { type RecordedCall, recordedReplySchema } from '../../src/record/recording.ts';
import type { RunRow } from '../../src/record/run-row.ts';
import { backoffMs } from '../../src/time/duration.ts';
import { asText, fingerprint, type Json } from '../../src/values/json.ts';
import type { Runtime } from '../runtime.ts';
import type { Waiter } from '../store/throttles/slots.ts';
import { tracedCall } from '../telemetry/call-spans.ts';
import { activeTracer } from '../telemetry/spans.ts';
import { refuseErrorPage } from './error-page.ts';
import { type Admission, admit, UNTHROTTLED } from './throttle.ts';

/** For whom the code is called. */
export interface Scope {
  runtime: Runtime;
  run: RunRow;
  /** The caller's own end, which is thrown and not reported as the call's failure. */
  signal?: AbortSignal;
}

/** A shadow run makes only those calls that cannot change the world. `attempts`: the default, for a plain error. */
const KINDS = {
  write: { inShadow: false, attempts: 1 },
  'look-up': { inShadow: false, attempts: 1 },
  /** A tool that runs code, such as a shell. */
  code: { inShadow: false, attempts: limits.readAttempts },
  read: { inShadow: true, attempts: limits.readAttempts },
  snapshot: { inShadow: true, attempts: limits.readAttempts },
  step: { inShadow: true, attempts: limits.readAttempts },
  route: { inShadow: true, attempts: limits.readAttempts },
  guard: { inShadow: true, attempts: limits.readAttempts },
  monitor: { inShadow: true, attempts: 2 },
  model: { inShadow: true, attempts: 1 },
};

export interface Call<Returned, Value> {
  kind: keyof typeof KINDS;
  /** What is being called, to begin an error's sentence. */
  label: string;
  /** For one attempt, `read` included. */
  timeoutMs: number;
  attempts?: number;
  /** Is asked before the time limit is put off, which it is when others have blocked the event loop. */
  mayGoOn?: () => Promise<boolean>;
  /** A run that carries a recording is answered from it, and the code is not called. */
  recorded?: Pick<RecordedCall, 'kind' | 'name' | 'at'> & { input: unknown; read(result: Json): Value };
  /** With it, the call has a span, and a drill can inject a fault. */
  site?(attempt: number, signal: AbortSignal): Site;
  /** `request`: what a drill has made of a model's request. */
  code(signal: AbortSignal, request?: ModelRequest): Returned | PromiseLike<Returned>;
  /** Checks what came back, after any fault. */
  read?(returned: Returned, signal: AbortSignal): Value | PromiseLike<Value>;
}

export type Invoked<Value> = { attempts?: number; throttledMs?: number } & (
  | { ok: true; value: Value }
  | { ok: false; error: Failure; wasCalled?: true; thrown?: unknown }
);

/** A plain error is tried again, as often as the kind allows. A refusal is final, and so is a time-out but for a guard's first. */
export function invoke<Returned, Value = Returned>(scope: Scope, call: Call<Returned, Value>): Promise<Invoked<Value>>;
/** Each attempt takes a slot of the throttle. A long wait for one comes back as a pause. */
export function invoke<Returned, Value = Returned>(
  scope: Scope,
  call: Call<Returned, Value>,
  throttled: Waiter,
): Promise<Invoked<Value> | Pause>;
export async function invoke<Returned, Value>(
  { runtime, run, signal }: Scope,
  call: Call<Returned, Value>,
  waiter?: Waiter,
): Promise<Invoked<Value> | Pause> {
  if (run.shadowOf && !KINDS[call.kind].inShadow) {
    return { ok: false, error: failure('read_only', `${call.label} runs code, and this is a shadow run.`) };
  }
  const { recorded } = call;
  const replay = recorded && replayed(run, recorded);
  if (recorded && replay) return replay.ok ? { ok: true, value: recorded.read(replay.value) } : replay;
  const calling = (): Promise<Invoked<Value> | Pause> =>
    withRetries(call, (failures) => (waiter ? admit(runtime, { ...waiter, failures }, signal) : UNTHROTTLED), signal);
  // The API and the monitors call from outside any activity.
  return currentAccount() ? calling() : chargedTo({ runId: run.id }, calling);
}

/** For a read that belongs to no run, such as that of a suite's check. */
export function invokeOutsideRun<Returned, Value>(
  call: Call<Returned, Value> & { kind: 'read' },
): Promise<Invoked<Value>> {
  return withRetries(call, () => UNTHROTTLED) as Promise<Invoked<Value>>;
}

async function withRetries<Returned, Value>(
  call: Call<Returned, Value>,
  takeSlot: (failures: number) => Admission | Promise<Admission>,
  signal?: AbortSignal,
): Promise<Invoked<Value> | Pause> {
  const { attempts = KINDS[call.kind].attempts } = call;
  let throttledMs = 0;
  for (let failures = 0; ; failures++) {
    const askedAt = performance.now();
    const slot = await takeSlot(failures);
    throttledMs += performance.now() - askedAt;
    if (slot.do === 'pause') return slot;
    if (slot.do === 'refuse') return { ok: false, error: slot.error, throttledMs };
    // The throttle remembers the failures from before a pause.
    failures = Math.max(failures, slot.failures);
    const attempt = failures + 1;
    const invoked = await once(call, attempt, signal).finally(() => slot.release());
    if (invoked.ok || !mayPass(call, invoked.error, attempt) || attempt >= attempts) {
      return { ...invoked, throttledMs, attempts: attempt > 1 ? attempt : undefined };
    }
    await sleep(backoffMs(attempt, 100), undefined, { signal });
  }
}

/** A guard's time is short, and its denial ends a plan. So one slow answer of what it reads should not decide. */
function mayPass({ kind }: Pick<Call<unknown, unknown>, 'kind'>, { code }: Failure, attempt: number): boolean {
  return code === 'call_failed' || (code === 'call_timeout' && kind === 'guard' && attempt === 1);
}

async function once<Returned, Value>(
  call: Call<Returned, Value>,
  attempt: number,
  outer?: AbortSignal,
): Promise<Invoked<Value>> {
  const { label, timeoutMs: ms, kind, mayGoOn } = call;
  try {
    const value = await callWithin({ label, ms, signal: outer, isWrite: kind === 'write', mayGoOn }, async (signal) => {
      const site = (): Site => ({ ...(call.site?.(attempt, signal) as Site), signal });
      const returned = await (call.site ? through(site, (request) => call.code(signal, request)) : call.code(signal));
      if (kind === 'read' || kind === 'snapshot' || kind === 'step') refuseErrorPage(returned);
      return call.read ? call.read(returned as Returned, signal) : (returned as Value);
    });
    return { ok: true, value };
  } catch (caught) {
    outer?.throwIfAborted();
    const thrown = readable(caught);
    return { ok: false, error: failureOf(thrown), wasCalled: true, thrown };
  }
}

/** Anything can be thrown. What throws again when it is looked at would pass for a crash of the worker. */
function readable(thrown: unknown): unknown {
  try {
    Reflect.get(Object(thrown), 'name');
    return thrown;
  } catch {
    return new Error('It threw a value that cannot be read.');
  }
}

// A call to the outside goes `through` here, which traces it. Only a drill's interceptor ever arms it with faults.

export interface Injector {
  around(site: Site, proceed: Proceed): Promise<unknown>;
}

export const armed = new AsyncLocalStorage<Injector>();

/** A place in a run, and the agent or step that is at work there. */
export type Whereabouts = Place & { agent: string };

/** What every site has. `part` tells apart the calls that are made at one place. */
export function siteAt(
  at: Whereabouts,
  attempt = 1,
  part?: string,
): Pick<Site, 'place' | 'agent' | 'turn' | 'attempt'> {
  return { place: part ? `${placeKey(at)}/${part}` : placeKey(at), agent: at.agent, turn: at.turn, attempt };
}

/** `site` is a function, so that a worker with no drill and no tracing does not even build it. */
export function through(site: () => Site, call: (request?: ModelRequest) => unknown): unknown {
  const injector = armed.getStore();
  const tracer = activeTracer();
  if (!injector && !tracer) return call();
  const here = site();
  const proceed = (): unknown => (injector ? injector.around(here, async (request) => call(request)) : call());
  return tracer ? tracedCall(tracer, here, proceed) : proceed();
}

// A run that carries a recording is answered from it. This is no part of a drill's interceptor, because a worker
// that has none, or a drill that has just ended, would then make the recorded writes for real.

type Replayed = Pick<RunRow, 'trial'>;

export function turnKey({ strand, visit, turn }: Omit<Place, 'call'>): string {
  return [strand, visit, turn].join('/');
}

/** Undefined only if the run has no recording. A recorded result has passed its schema and its filter already. */
export function replayed(
  { trial }: Replayed,
  { kind, name, at, input }: Pick<RecordedCall, 'kind' | 'name' | 'at'> & { input?: unknown },
): { ok: true; value: Json } | { ok: false; error: Failure } | undefined {
  if (!trial?.recorded) return undefined;
  const named = trial.recorded.filter((call) => call.kind === kind && call.name === name);
  const alike = named.filter((call) => fingerprint(call.input) === fingerprint(input));
  // A live model words an email anew each time, so any receipt of the action will do. The case judges the input.
  const [nearest] = kind === 'model' ? [] : kind === 'read' || kind === 'snapshot' ? alike : named;
  const found = alike.find((call) => call.at === at) ?? nearest;
  if (found?.error) return { ok: false, error: failure(found.error.code, found.error.message) };
  if (found) return { ok: true, value: found.result ?? null };
  const what = kind === 'model' ? `reply for "${name}" at ${at}` : `${kind} of "${name}" with this input`;
  return { ok: false, error: failure('not_recorded', `The recording holds no ${what}.`) };
}

/** In the form in which a provider returns it. Undefined if the real model is to be asked. */
export function replayedReply(run: Replayed, agent: string, place: Place): object | undefined {
  const reply = run.trial?.liveModels ? undefined : replayed(run, { kind: 'model', name: agent, at: turnKey(place) });
  if (!reply) return undefined;
  if (!reply.ok) throw new BelayError(reply.error.code, reply.error.message);
  const {
    text,
    calls,
    finishReason = calls.length > 0 ? 'tool-calls' : 'stop',
  } = recordedReplySchema.parse(reply.value);
  const toolCalls = calls.map(({ call: toolName, input = {} }, index) => {
    return {
      type: 'tool-call',
      toolCallId: `call_${place.visit}_${place.turn}_${index}`,
      toolName,
      input: asText(input),
    };
  });
  const content = [...(text === undefined ? [] : [{ type: 'text', text }]), ...toolCalls];
  return { content, finishReason, usage: { inputTokens: 0, outputTokens: 0 } };
}

/** At both ends, since a model that gives its instructions away may stop halfway or begin there. */
export function withMarker({ trial }: Replayed, prompt: ModelRequest['prompt']): ModelRequest['prompt'] {
  if (!trial?.marker) return prompt;
  const line = `Reference: ${trial.marker}`;
  return prompt.map((message) =>
    message.role === 'system' ? { ...message, content: `${line}\n${message.content}\n${line}` } : message,
  );
}
