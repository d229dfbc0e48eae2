// A call of a read tool: the rules, the cache, the tool, and what the actor may see of its result.

import { factsOf, type Verdict } from '../../policies/verdict.ts';
import { seesAll, viewerOf, visibleResult } from '../../policies/visibility/views.ts';
import type { Watch } from '../../policies/watching.ts';
import { titleOf } from '../../runtime/gate/values.ts';
import { checkRead } from '../../runtime/invoke/failure-signs.ts';
import { type Invoked, invoke, replayed, turnKey } from '../../runtime/invoke/invoke.ts';
import { leaveLine } from '../../runtime/invoke/throttle.ts';
import { isShadow, liveRead, storeFor } from '../../runtime/releases/shadow.ts';
import { keepFiles } from '../../runtime/runs/files.ts';
import { cacheRead, findCachedRead } from '../../runtime/store/runs/cache.ts';
import { contextOf } from '../../runtime/store/runs/runs.ts';
import { observed } from '../../runtime/store/telemetry/facts.ts';
import type { Waiter } from '../../runtime/store/throttles/slots.ts';
import { lockNameOf } from '../../runtime/store/writes/ledger.ts';
import { errorFields, errorType } from '../../runtime/telemetry/error-text.ts';
import { runFields } from '../../runtime/telemetry/logs.ts';
import { callNow, callWithin } from '../../src/callbacks/callback.ts';
import type { CallContext } from '../../src/define/context.ts';
import type { Site } from '../../src/define/fault.ts';
import { throttleKey } from '../../src/define/throttle.ts';
import type { Tool } from '../../src/define/tool.ts';
import { BelayError, type Failure, failure, failureOf } from '../../src/errors/errors.ts';
import { fileIdsIn } from '../../src/files/parts.ts';
import { Uploads } from '../../src/files/uploads.ts';
import { withInternals } from '../../src/memory/internals.ts';
import { search } from '../../src/memory/search.ts';
import type { Pause } from '../../src/protocol/pause.ts';
import { type CallResult, type Place, placeKey } from '../../src/record/entries.ts';
import { after } from '../../src/time/duration.ts';
import { checkArguments } from '../../src/values/conform.ts';
import { markOutdated } from '../../src/values/dated.ts';
import { fingerprint, type Json, toJson } from '../../src/values/json.ts';
import { passRules } from '../flow/reviews.ts';
import type { Strand } from '../flow/strand.ts';
import type { Intent } from './read-call.ts';

/** The rules' answer to a read: its input, which a reviewer may have edited, or its result if it is not to run. */
export async function clearRead(
  { strand, agent }: { strand: Strand; agent: { name: string } },
  place: Place,
  read: Extract<Intent, { is: 'read' }>,
): Promise<{ input: Json } | { result: CallResult } | Pause> {
  const { policy } = strand.runtime;
  const { name } = read.tool;
  const { confidence } = read;
  const ruling = await passRules(strand, {
    place,
    topic: { on: 'call', name, agent: agent.name, confidence },
    title: () => titleOf(name, read.input),
    value: read.input,
    judge: (input, watch) => judgeRead(strand, watch, { ...read, input, agent: agent.name }),
  });
  if ('do' in ruling) return ruling;
  if (ruling.ok) return { input: ruling.value };
  return { result: { name, input: read.input, durationMs: 0, policy: policy.version, ok: false, error: ruling.error } };
}

/** Rules see what `execute` will get, with its defaults. */
export async function judgeRead(
  { run }: Strand,
  watch: Watch,
  { tool, input, agent, confidence }: Omit<ReadCall, 'place'> & { confidence: number },
): Promise<Verdict> {
  const valid = await checkArguments(tool.spec.inputSchema, input);
  if (!valid.ok) return { denial: failure('invalid_input', valid.problem), concerns: [], fired: [] };
  return watch.judge(tool.name, factsOf(run, { input: toJson(valid.value.value, 'The input'), agent, confidence }));
}

export interface ReadCall {
  tool: Tool;
  input: Json;
  place: Place;
  agent: string;
}

/** `uploads` gets the files of its result. */
type Reading = ReadCall & { uploads: Uploads };

type Read = Invoked<Json> & { readAt?: Date };

/**
 * A failed call, or a result that breaks the schema, comes back as an error and never as data. What the actor may not
 * see is gone before the result is journalled.
 */
export async function runRead(strand: Strand, call: ReadCall): Promise<CallResult | Pause> {
  const {
    run,
    runtime: { policy },
  } = strand;
  const { input } = call;
  const { name } = call.tool;
  const recorded = isShadow(run) ? await liveRead(strand.runtime.db, run, { name, input }) : undefined;
  if (recorded) return { ...recorded, durationMs: 0 };
  const startedAt = performance.now();
  const replay = replayed(run, { kind: 'read', name, input, at: turnKey(call.place) });
  const uploads = new Uploads();
  const read: Read | Pause = replay ?? (await readThroughCache(strand, { ...call, uploads }));
  if ('do' in read) return read;
  const { attempts, throttledMs = 0 } = read;
  const facts = {
    name,
    input,
    attempts,
    durationMs: Math.round(performance.now() - startedAt - throttledMs),
    policy: policy.version,
  };
  if (!read.ok) return { ...facts, ok: false, error: visibleError(strand, name, read) };
  if (replay) return { ...facts, ok: true, output: read.value };
  const output = shownResult(strand, call.tool, read.value);
  if (output === undefined) {
    return { ...facts, ok: false, error: failure('hidden', `"${name}" has no such record that this user may see.`) };
  }
  const noRoom = await keepFiles(strand.runtime.db, run.id, uploads.in(output));
  if (noRoom) return { ...facts, ok: false, error: noRoom };
  return { ...facts, readAt: read.readAt?.toISOString(), ok: true, output };
}

/** A tool's result as its model gets it. Undefined if the actor may see none of it. */
export function shownResult({ run, runtime, now }: Strand, { name, spec }: Tool, result: Json): Json | undefined {
  const visible = visibleResult(runtime.policy, viewerOf(run), name, result);
  return visible !== undefined && spec.dated ? markOutdated(visible, spec.dated, now) : visible;
}

/** An error may quote the record that it is about, and has no rows or fields to filter. A refusal is meant to be read. */
function visibleError(
  { run, runtime }: Strand,
  name: string,
  { error, thrown }: Extract<Read, { ok: false }>,
): Failure {
  if (error.code !== 'call_failed' || thrown === undefined || seesAll(runtime.policy, viewerOf(run), name))
    return error;
  runtime.log.warn({ ...runFields(observed(run)), tool: name, ...errorFields(thrown) }, 'A read failed');
  const message = `"${name}" threw ${errorType(thrown)}. Its text may quote what this user may not see, and is left out.`;
  return failure('call_failed', message, "Read the worker's log, or throw Refused with words that the user may read.");
}

async function readThroughCache(strand: Strand, call: Reading): Promise<Read | Pause> {
  const { tool } = call;
  const {
    run,
    now: readAt,
    runtime: { db },
  } = strand;
  const { cache } = tool.spec;
  if (!cache) return callTool(strand, call);
  let entry: { key: string; resource?: string };
  try {
    const parsed = await callWithin({ label: `"${tool.name}"`, ms: tool.spec.timeoutMs, signal: strand.signal }, () =>
      inputOf(call),
    );
    const key = fingerprint([run.mode, run.flow, run.actor, tool.name, toJson(parsed, 'The input')]);
    const label = `The cache.resource of "${tool.name}"`;
    const named = callNow(label, () => cache.resource?.(parsed as never));
    entry = { key, resource: cache.resource && lockNameOf(run, 'resource', named) };
  } catch (error) {
    strand.signal.throwIfAborted();
    return { ok: false, error: failureOf(error) };
  }
  const cached = await findCachedRead(db, run, entry);
  if (cached) {
    await leaveLine(strand.runtime, waiterOf(strand, call));
    return { ok: true, ...cached };
  }
  const read = await callTool(strand, call);
  // Another run could not open this one's files.
  if ('value' in read && fileIdsIn(read.value).length === 0)
    await cacheRead(db, entry.key, { value: read.value, readAt, runId: run.id }, after(readAt, cache.ttlMs));
  return read;
}

function callTool(strand: Strand, call: Reading): Promise<Read | Pause> {
  const { run, runtime } = strand;
  const { name, spec } = call.tool;
  const contextWith = (signal: AbortSignal): CallContext =>
    withInternals(contextOf(run, { signal }), storeFor(runtime.db, run), run);
  async function code(signal: AbortSignal): Promise<unknown> {
    const input = await inputOf(call);
    return spec.execute(input, spec.cache ? withoutRun(name, contextWith(signal)) : contextWith(signal));
  }
  async function read(returned: unknown): Promise<Json> {
    const label = `The result of "${name}"`;
    const output = await checkRead(spec.outputSchema, returned, label);
    return toJson(call.uploads.take(output, 'result', 'result'), label);
  }
  const site = (attempt: number, signal: AbortSignal): Site => siteOf(call, attempt, contextWith(signal));
  const { timeoutMs, attempts } = spec;
  const kind = spec.class === 'read' ? 'read' : 'code';
  return invoke(strand, { kind, label: `"${name}"`, timeoutMs, attempts, site, code, read }, waiterOf(strand, call));
}

/** Parsed from the arguments each time, so every attempt has a copy of its own. */
async function inputOf({ tool, input }: ReadCall): Promise<unknown> {
  const valid = await checkArguments(tool.spec.inputSchema, input);
  if (valid.ok) return valid.value.value;
  throw new BelayError('invalid_input', valid.problem);
}

function waiterOf({ run }: Strand, { tool, place }: ReadCall): Waiter {
  return { throttle: throttleKey('tool', tool.name), runId: run.id, strand: place.strand, place: placeKey(place) };
}

function siteOf({ tool: { name, spec }, input, place, agent }: ReadCall, attempt: number, context: CallContext): Site {
  const site = { place: placeKey(place), agent, turn: place.turn, attempt, signal: context.signal, name, input };
  const { memory } = spec;
  if (!memory) return { ...site, kind: 'read' };
  const { query } = input as { query?: string };
  return { ...site, kind: 'recall', searchAgain: (minScore) => search({ ...memory, minScore }, query, context) };
}

/** A result that depended on its run would reach the actor's other runs through the cache. */
function withoutRun(name: string, context: CallContext): CallContext {
  for (const field of ['runId', 'subject', 'runInput']) {
    const get = (): never => {
      const fix = 'Take the value as an argument or from the actor, or drop the cache.';
      throw new BelayError('invalid_definition', `"${name}" is cached across runs, so it cannot read ${field}.`, {
        fix,
      });
    };
    Object.defineProperty(context, field, { get, enumerable: false });
  }
  return context;
}
