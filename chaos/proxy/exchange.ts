// One call of a model, with faults.
import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import type { Site } from '../../src/define/fault.ts';
import { limits } from '../../src/limits.ts';
import { partsOf } from '../faults/replies.ts';
import { type Firing, Injection } from '../inject/injection.ts';
import type { MatchStore } from '../inject/memory-host.ts';
import type { FaultRule } from '../rules/rule.ts';
import type { Api, ModelCall, Reading, Reply } from './api.ts';
import { finishReasonOf } from './blocks.ts';
import { failureOf, JSON_TYPE, proxyError } from './errors.ts';
import { readEvents, writeStream } from './events.ts';
import { userTextIn } from './prompt.ts';
import { ask, passedOn, RUN_HEADER, readBody } from './upstream.ts';

export interface Faults {
  rules: readonly FaultRule[];
  store: MatchStore;
  onFiring(firing: Firing): void;
  warn(message: string): void;
}

export interface Exchange {
  api: Api;
  call: ModelCall;
  /** The request's body. */
  bytes: Buffer;
  url: URL;
  caller: IncomingMessage;
  response: ServerResponse;
  /** Aborts when the caller goes. */
  signal: AbortSignal;
}

interface Answer {
  from: IncomingMessage;
  body: Buffer;
  events: unknown[];
  reading?: Reading;
}

const FAULTS_HEADER = 'x-belay-faults';
const FAULTS_NAMED = 10;
/** The upstream's own error, or anything else that is no reply of a model, reaches the caller as it is. */
const NO_REPLY = new Error('The answer is no reply of a model.');

export async function exchangeWithFaults(exchange: Exchange, faults: Faults): Promise<void> {
  const { api, call, bytes, url, caller, response, signal } = exchange;
  const { model, turn, request, opening, isStream } = call;
  const fired: string[] = [];
  const host = faults.store.hostFor({
    run: String(caller.headers[RUN_HEADER] ?? opening),
    facts: { input_prompt: userTextIn(request.prompt), flow: '' },
    onFiring(firing) {
      fired.push(encodeURIComponent(firing.rule.id.toWellFormed()));
      response.setHeader(FAULTS_HEADER, fired.slice(0, FAULTS_NAMED).join(', '));
      faults.onFiring(firing);
    },
  });
  const place = `${opening}/${turn}`;
  const site: Site = { kind: 'model', model, request, place, agent: '', turn, attempt: host.attemptAt(place), signal };

  let answer: Answer | undefined;
  async function proceed(sent = request): Promise<unknown> {
    const changed = call.bodyFor(sent);
    const from = await ask(url, caller, signal, changed ? Buffer.from(JSON.stringify(changed)) : bytes);
    // A fault needs the whole reply. One that none can touch flows as it comes, and its matches are only counted.
    host.survey = fired.length === 0 && !faults.rules.some((rule) => rule.fault.alter && host.wouldFire(rule, place));
    const body = host.survey ? await relay(from, response) : await hold(from);
    const events = from.statusCode === 200 ? readEvents(body, isStream) : [];
    answer = { from, body, events, reading: api.readReply(events, isStream) };
    if (answer.reading) return answer.reading.reply;
    if (from.statusCode === 200 && from.complete)
      faults.warn(
        `An answer to POST ${url.pathname} is no finished reply that the proxy can read. No rule was tried on it.`,
      );
    throw NO_REPLY;
  }

  try {
    const reply = await new Injection(faults.rules, host).around(site, proceed);
    if (!answer || reply !== answer.reading?.reply) return sendChanged(exchange, reply, answer);
    call.remember?.(answer.events, answer.events);
    finish(response, answer);
  } catch (error) {
    if (answer && error === NO_REPLY) return finish(response, answer);
    const stream = isStream && !response.headersSent ? answer : undefined;
    if ((error as { code?: string } | undefined)?.code === 'ECONNRESET') return cut(response, stream);
    if (!stream?.reading) throw error;
    // The fault came once the model had answered. A provider would have sent 200 by then, so the error is an event.
    const sent = stream.events.slice(0, stream.events.length >> 1);
    send(exchange, stream, writeStream([...sent, ...api.errorEvents(failureOf(error), sent)]));
  }
}

/** A fault may also answer without asking the upstream. */
function sendChanged(exchange: Exchange, reply: unknown, answer: Answer | undefined): void {
  const { api, call } = exchange;
  const answered = answer?.reading ? answer.events : api.emptyReply(call.model, call.isStream);
  const reading = answer?.reading ?? api.readReply(answered, call.isStream);
  const changed: Reply = { ...(reply as object), content: partsOf(reply) };
  const events = reading?.write({ ...changed, finishReason: finishReasonOf(changed, reading.reply) }) ?? [];
  call.remember?.(answered, events);
  send(exchange, answer, call.isStream ? writeStream(events, api.streamEnd) : JSON.stringify(events[0]));
}

function send({ call, response }: Exchange, answer: Answer | undefined, body: string): void {
  const { 'content-length': _length, ...headers } = passedOn(answer?.from.headers ?? {});
  response.writeHead(200, { ...headers, ...(call.isStream ? { 'content-type': 'text/event-stream' } : JSON_TYPE) });
  response.end(body);
}

export function begin(response: ServerResponse, from: IncomingMessage): ServerResponse {
  return response.writeHead(from.statusCode ?? 502, passedOn(from.headers));
}

/** Leaves the response open. Returns what went through, or nothing if that is too much to keep. */
async function relay(from: IncomingMessage, response: ServerResponse): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  const relayed = pipeline(from, begin(response, from), { end: false });
  from.on('data', (chunk: Buffer) => {
    bytes += chunk.length;
    if (bytes <= limits.proxyBodyBytes) chunks.push(chunk);
  });
  // Some clients hang up at the last event, and go on from that reply. So what has come is still read.
  await relayed.catch(() => response.destroy());
  return Buffer.concat(bytes <= limits.proxyBodyBytes ? chunks : []);
}

async function hold(from: IncomingMessage): Promise<Buffer> {
  const body = await readBody(from);
  if (!body) throw proxyError(502, `The reply is over the limit of ${limits.proxyBodyBytes} bytes.`);
  return body;
}

function finish(response: ServerResponse, { from, body }: Answer): void {
  if (response.headersSent) response.end();
  else begin(response, from).end(body);
}

/** A stream breaks in its middle, where clients do not retry. */
function cut(response: ServerResponse, stream: Answer | undefined): void {
  if (!stream || response.headersSent) response.destroy();
  else begin(response, stream.from).write(stream.body.subarray(0, stream.body.length >> 1), () => response.destroy());
}
