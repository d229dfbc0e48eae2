// Makes a run's row and journal in memory from what a test gives, as a real run would have stored them.
import { randomUUID } from 'node:crypto';
import { agentForRun } from '../../../activities/agent/for-run.ts';
import { type Intent, readCall } from '../../../activities/agent/read-call.ts';
import { shownResult } from '../../../activities/agent/reads.ts';
import { schemasOf } from '../../../activities/agent/toolbox.ts';
import { Transcript } from '../../../activities/agent/transcript.ts';
import { asMeant } from '../../../activities/agent/usable-reply.ts';
import { messagesReadIn, Strand } from '../../../activities/flow/strand.ts';
import { viewerOf, visibleResult } from '../../../policies/visibility/views.ts';
import { checkStepInput, openingOf } from '../../../runtime/runs/start.ts';
import type { Deployment, Runtime } from '../../../runtime/runtime.ts';
import type { Database } from '../../../runtime/store/database/database.ts';
import type { Agent } from '../../../src/define/agent.ts';
import { STABLE } from '../../../src/define/candidate.ts';
import type { Actor } from '../../../src/define/context.ts';
import { isEach } from '../../../src/define/steps.ts';
import { BelayError } from '../../../src/errors/errors.ts';
import {
  type CallResult,
  type Entry,
  type EntryData,
  type EntryKind,
  entry,
  type Place,
  type ReplyPart,
} from '../../../src/record/entries.ts';
import { message } from '../../../src/record/message.ts';
import type { RunRow } from '../../../src/record/run-row.ts';
import { after, DURATION_HINT, type Duration, parseDuration } from '../../../src/time/duration.ts';
import { checkValue } from '../../../src/values/conform.ts';
import { asText, type Json, toJson } from '../../../src/values/json.ts';
import { findStep, findUse, misuse, needsServer, type Position } from './find.ts';
import { GivenWrites } from './given-writes.ts';
import type { EarlierWrite, GivenRun, Seen } from './types.ts';

const NO_DATABASE = new Proxy({} as Database, {
  get: () => () => {
    throw needsServer('A call that holds a file');
  },
});
const NO_LOG = { debug() {}, info() {}, warn() {}, error() {} };

export class Scene {
  readonly writes = new GivenWrites();
  readonly #runtime: Runtime;
  readonly #run: RunRow;
  readonly #given: GivenRun;
  readonly #entries: Entry[] = [];
  readonly #times = new Map<Entry, Date>();
  #agent: Agent | undefined;
  #turn = 0;

  private constructor(deployment: Deployment, given: GivenRun, flow: string) {
    const journal = () =>
      this.#entries.map((one, seq) => ({
        ...one,
        seq: `${seq}`,
        version: 1,
        at: this.#times.get(one) ?? this.#run.now,
      }));
    const keyHolders = (key: string): [] => {
      this.writes.refuseTakenKey(key);
      return [];
    };
    const totalWith = this.writes.totalWith.bind(this.writes);
    this.#runtime = { ...deployment, db: NO_DATABASE, log: NO_LOG, given: { journal, keyHolders, totalWith } };
    this.#given = given;
    this.#run = rowOf(flow, given);
  }

  /** `visits`: how often the run has come to this step. */
  static async set(deployment: Deployment, given: GivenRun, position: Position, visits = 1): Promise<Scene> {
    const scene = new Scene(deployment, given, position.flow.name);
    await scene.#arrive(position, visits);
    if (position.agent) await scene.#prepare(position.agent);
    for (const write of given.earlier ?? []) await scene.#count(write);
    for (const seen of given.seen ?? []) await scene.#see(seen);
    return scene;
  }

  /** A new one each time, so that nothing is ever waiting to be saved. */
  get strand(): Strand {
    return Strand.inMemory(this.#runtime, this.#run, this.#entries);
  }

  /** With the instructions and the tools that it has chosen for this run. */
  get agent(): Agent {
    if (!this.#agent) throw misuse('Only an agent has a plan, and this step is none.');
    return this.#agent;
  }

  isSnapshotGiven(action: string): boolean {
    return Object.hasOwn(this.#given.snapshots ?? {}, action);
  }

  record<Kind extends EntryKind>(place: Place, kind: Kind, data: EntryData[Kind], at?: Date): void {
    const added = entry(place, kind, data, kind === 'message' ? undefined : this.#entries.length) as Entry;
    this.#entries.push(added);
    if (at) this.#times.set(added, at);
  }

  /** The agent's model makes one call, and the agent loop reads it. */
  async modelCalls(name: string, input: unknown): Promise<{ place: Place; intent: Intent }> {
    const { strand, agent } = this;
    const call = asMeant({ id: `call_${this.#turn}`, name, arguments: asText(input) }, schemasOf(strand, agent));
    const place = this.#modelSays({ type: 'tool-call', ...call });
    const known = { input: strand.opening.data.message.payload, runInput: this.#run.input };
    const turn = { strand, agent, ...known, transcript: new Transcript(strand) };
    const intent = await readCall(turn, call, { isAlone: true });
    if (intent.is === 'answered') this.record(place, 'call-result', intent.result);
    return { place, intent };
  }

  #modelSays(part: ReplyPart): Place {
    const place = this.strand.place(++this.#turn);
    const tokens = { input: 0, output: 0 };
    this.record(place, 'model-reply', { model: 'given', parts: [part], finishReason: 'stop', tokens, durationMs: 0 });
    return place;
  }

  async #arrive({ flow, path }: Position, visits: number): Promise<void> {
    const { catalog } = this.#runtime;
    const { input, opening } = await openingOf(catalog, this.#run).catch(async (error: unknown) => {
      if (!(error instanceof BelayError) || error.code !== 'invalid_input') throw error;
      const fitsFlow = (await checkValue(flow.spec.inputSchema, this.#run.input)).ok;
      const refuser = `${fitsFlow ? 'The first step' : 'The inputSchema'} of the flow "${flow.name}"`;
      const fix = 'Give the input that the whole run starts with. What a later step gets goes in "received".';
      throw new BelayError(error.code, `${refuser} refuses the given input. ${error.message}`, { fix });
    });
    this.#run.input = input;
    this.#entries.push(opening);
    const { received } = this.#given;
    const { from = flow.spec.start, message: sent = opening.data.message.payload } = received ?? {};
    const payload = toJson(sent, 'The message');
    if (received) {
      const step = catalog.step(flow, path);
      const valid = await checkStepInput(isEach(step) ? undefined : step, { json: payload });
      if (!valid.ok) throw misuse(`"${path}" cannot take the message from "${from}". ${valid.problem}`);
      // What a model has written is no source for a value, and what code has made may be.
      if (findStep(catalog, { ...this.#given, flow: flow.name }, from).agent) {
        this.#modelSays({ type: 'text', text: asText(payload) });
        this.record(this.strand.place(), 'output', { output: payload, confidence: 0, basis: [], plan: [] });
      }
    }
    const handed = received
      ? message({ from, to: path, kind: 'proposal', payload })
      : { ...opening.data.message, to: path };
    const more = path === flow.spec.start ? Math.max(visits - 1, received ? 1 : 0) : visits;
    for (let visit = 2; visit < more + 2; visit++) this.record({ ...opening, visit }, 'message', { message: handed });
    this.#turn = 0;
  }

  async #prepare(defined: Agent): Promise<void> {
    const agent = await agentForRun(this.strand, defined);
    if (!('do' in agent)) this.#agent = agent;
    else if (agent.do === 'ask') throw new BelayError(agent.doubt.code, agent.doubt.message);
  }

  async #count({ call, input, ago, actor = this.#run.actor, subject, before }: EarlierWrite): Promise<void> {
    const action = findUse(this.#runtime.catalog, this.#run.flow, call);
    if (action.kind !== 'action') throw misuse(`"${call}" is a tool, and "earlier" takes actions.`);
    const run = { ...this.#run, ...originOf(actor, subject) };
    await this.writes.addGiven({ runtime: this.#runtime, run }, action, { ...this.#made(call, ago, before), input });
  }

  #made(
    call: string,
    ago?: Duration,
    before = this.#given.snapshots?.[call],
  ): { before: unknown; agent: string; agoMs: number } {
    return { before, agent: this.#agent?.name ?? this.strand.opening.data.message.to, agoMs: msOf(ago) };
  }

  async #see(seen: Seen): Promise<void> {
    const { strand } = this;
    const at = after(this.#run.now, -msOf(seen.ago));
    if ('user' in seen) {
      const number = messagesReadIn(this.#entries) + 1;
      this.record(strand.place(), 'user-message', { number, text: seen.user, by: this.#run.actor.id }, at);
      this.record(strand.place(), 'messages-read', { through: number });
    } else if ('reply' in seen) {
      const place = this.#modelSays({ type: 'text', text: seen.reply });
      const [from, to] = [strand.opening.data.message.to, this.#run.actor.id];
      const question = message({ from, to, kind: 'question', payload: seen.reply });
      this.record(place, 'reply', { message: question, waitsUntil: at.toISOString() }, at);
    } else if ('call' in seen) {
      const result = await this.#resultOf(seen);
      const place = this.#modelSays({
        type: 'tool-call',
        id: `call_${this.#turn}`,
        name: seen.call,
        arguments: asText(result.input),
      });
      this.record(place, 'call-result', result, at);
    } else throw misuse('Each entry of "seen" needs "user", "reply" or "call".');
  }

  /** As the model got it: parsed by its schema, and without what the actor may not see. */
  async #resultOf({ call: name, input = {}, result, ago }: Extract<Seen, { call: string }>): Promise<CallResult> {
    const { strand } = this;
    const use = findUse(this.#runtime.catalog, this.#run.flow, name);
    const valid = await checkValue((use.kind === 'tool' ? use.spec : use.spec.operations.write).outputSchema, result);
    if (!valid.ok) throw misuse(`The result of "${name}" in "seen" breaks its schema: ${valid.problem}.`);
    const returned = toJson(valid.value, `The result of "${name}"`);
    if (use.kind === 'action') {
      const written = await this.writes.addGiven(strand, use, { ...this.#made(name, ago), input });
      const receipt = visibleResult(this.#runtime.policy, viewerOf(this.#run), name, returned) ?? null;
      const output = { status: 'applied', result: receipt };
      return { name, input: written, actionId: randomUUID(), durationMs: 0, ok: true, output };
    }
    const output = shownResult(strand, use, returned);
    if (output === undefined) throw misuse(`The policy hides the result of "${name}" in "seen" from this actor.`);
    return { name, input: toJson(input, 'The input'), durationMs: 0, ok: true, output };
  }
}

function msOf(ago: Duration | undefined): number {
  const ms = ago === undefined ? 0 : parseDuration(ago);
  if (ms === undefined) throw misuse(`ago: ${ago} is no duration.`, DURATION_HINT);
  return ms;
}

function originOf(actor: Actor, subject: string | undefined): Pick<RunRow, 'id' | 'actor' | 'tenant' | 'subject'> {
  return { id: randomUUID(), actor, tenant: actor.tenant ?? '', subject: subject ?? null };
}

function rowOf(flow: string, given: GivenRun): RunRow {
  const { actor = { id: 'user', roles: [] }, subject, readOnly = false, now = new Date(), seen = [] } = given;
  const input: Json = toJson(given.input, 'The input');
  const createdAt = after(now, -Math.max(0, ...seen.map(({ ago }) => msOf(ago))));
  return {
    ...originOf(actor, subject),
    ...{ flow, input, readOnly, now, createdAt, requestHash: '', startedBy: actor.id, variant: STABLE, messages: 0 },
    mode: 'live',
    status: 'running',
    ...{ cancel: null, shadowOf: null, canary: null, canaryShare: null, drillId: null, trial: null, caller: null },
    ...{ proposedIn: null, conversation: null, callHash: null, traceContext: null, erasing: false },
    ...{ output: null, error: null, closedAt: null },
  };
}
