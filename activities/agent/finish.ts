// What an agent finishes with is checked while the model can still correct it.

import type { Concern } from '../../policies/verdict.ts';
import { Watch } from '../../policies/watching.ts';
import { driftIn, evidenceAt, type GuardResults, runGuards } from '../../runtime/gate/guards.ts';
import { inspect } from '../../runtime/gate/inspect.ts';
import { Records } from '../../runtime/gate/records.ts';
import { checkProposal } from '../../runtime/gate/sources.ts';
import { type ReadInput, readSnapshot, titleOf } from '../../runtime/gate/values.ts';
import { checkStepInput } from '../../runtime/runs/start.ts';
import { contextOf } from '../../runtime/store/runs/runs.ts';
import type { Action } from '../../src/define/action.ts';
import { type Failure, failure } from '../../src/errors/errors.ts';
import { AS_WRITTEN, JUDGED_SCHEMA } from '../../src/guards/ready-made.ts';
import { limits } from '../../src/limits.ts';
import { carriedBy, ofKind, type ProposedWrite, RUN_INPUT_ENTRY, type StepOutput } from '../../src/record/entries.ts';
import { type Citation, payloadOf } from '../../src/record/message.ts';
import { originalOf, valueOf } from '../../src/values/carried.ts';
import { OUTDATED } from '../../src/values/dated.ts';
import { asText, fingerprint, isRecord, type Json } from '../../src/values/json.ts';
import { restore } from '../../src/values/kept.ts';
import { type Checked, jsonSchemaOf } from '../../src/values/schema.ts';
import { cleanText, clip, suggest } from '../../src/values/text.ts';
import { draftOf } from '../flow/writes.ts';
import { planOf, type Turn } from './transcript.ts';

export async function checkFinish(
  { strand, agent, input, transcript }: Turn,
  stated: Pick<StepOutput, 'output' | '~trail' | 'confidence' | 'basis'>,
): Promise<Partial<GuardResults>> {
  const { runtime, run, now } = strand;
  const objection = await driftIn(runtime, run, stated.output);
  if (objection || !agent.spec.guards) return { objection };
  const place = strand.place(transcript.lastReply?.turn);
  const evidence = await evidenceAt(strand, place);
  const plan = planOf(strand).map((write) => ({ action: write.action, input: write.input }));
  const received = await checkStepInput(agent, payloadOf(strand.opening.data.message));
  const { confidence, basis } = stated;
  const { guards, outputSchema } = agent.spec;
  return runGuards(strand, { ...place, agent: agent.name, name: agent.name }, guards, () =>
    contextOf(run, {
      ...structuredClone({ confidence, basis, plan, evidence, now, proposedAt: now }),
      input: valueOf(received.ok ? received.value : { json: input }),
      output: valueOf(carriedBy(stated)),
      [AS_WRITTEN]: originalOf(carriedBy(stated)),
      [JUDGED_SCHEMA]: () => outputSchema && jsonSchemaOf(outputSchema),
    }),
  );
}

/** A number with no source, told to the model as it proposes the step. `given`: as it wrote it. */
export function checkProposed(
  { strand, transcript, agent }: Turn,
  { name, spec }: Action,
  { given, input, parsed }: ReadInput & { given: Json },
): Promise<Failure | undefined> {
  if (new Watch(strand.runtime.policy, strand.run, agent.name).guards) return Promise.resolve(undefined);
  const place = strand.place(transcript.lastReply?.turn);
  async function snapshot(): Promise<{ before: Json; given: string[] }> {
    const records = new Records();
    const asked = { ...place, agent: agent.name, name, input, when: 'plan' as const };
    const state = await readSnapshot(strand, asked, records.watch(spec), restore(parsed));
    return { before: state.ok ? state.value.before : null, given: records.quantities };
  }
  const title = titleOf(name, input, { spec, parsed });
  return checkProposal(strand, { place, spec, title, given, snapshot });
}

// With `limits.corrections`, a model hears what the guards doubt before a person does, or before its plan is denied.

/** `concerns`: those of the agent's own guards. Undefined if the work goes on as it is. */
export async function askForCorrection(
  turn: Turn,
  output: Json,
  concerns: Concern[],
): Promise<{ error: Failure; work: string } | undefined> {
  const { strand, agent, transcript } = turn;
  const earlier = ofKind(transcript.stretch, 'call-result').flatMap(({ data }) => data.doubted ?? []);
  if (earlier.length >= agent.spec.limits.corrections) return undefined;
  const plan = planOf(strand);
  const work = fingerprint([output, plan.map(({ action, input }) => [action, input])]);
  // The model stands by it, and a guard can be wrong too.
  if (earlier.includes(work)) return undefined;

  const ofPlan = await Promise.all(plan.map((write) => doubtsAbout(turn, write)));
  const doubts = [...concerns.map(describe), ...ofPlan.flat()];
  if (doubts.length === 0) return undefined;
  const mend = plan.length > 0 ? 'discard the plan and propose a correct one' : 'correct it';
  const advice = `Check your work. If it is wrong, ${mend}. If it is right, finish again as you did.`;
  return { error: failure('guard_failed', `${advice}\n${doubts.join('\n')}`), work };
}

/** What else the gate may hold against a write, such as a rule or a snapshot that fails, is not the model's to mend. */
async function doubtsAbout({ strand, transcript }: Turn, write: ProposedWrite): Promise<string[]> {
  if (new Watch(strand.runtime.policy, strand.run, write.agent).guards) return [];
  const draft = draftOf(strand, strand.place(transcript.lastReply?.turn), write);
  const { objection, concerns } = await inspect(strand, draft, { now: strand.now });
  return (objection ? [objection.message] : concerns.map(describe)).map((doubt) => `${write.action}: ${doubt}`);
}

function describe({ reason }: Concern): string {
  return `${reason.message} (guard "${reason.code}")`;
}

interface Source extends Pick<Citation, 'entry' | 'source' | 'origin'> {
  value: Json;
}

type Location = Pick<Citation, 'context' | 'outdated'>;

/**
 * Finds each quote in what the agent has been shown. The model names a source and the runtime finds the entry, since
 * models do not reliably see or copy ids.
 */
export function resolveBasis(turn: Turn, cited: { source: string; quote: string }[]): Checked<Citation[]> {
  const sources = sourcesOf(turn).reverse();
  const names = [...new Set(sources.map(({ source }) => source))];
  const citations: Citation[] = [];
  for (const [index, { source, quote }] of cited.entries()) {
    if (!names.includes(source)) return { ok: false, problem: `basis[${index}].source: ${suggest(source, names)}` };
    const citation = cite(sources, source, quote);
    if (!citation) {
      const problem = `basis[${index}].quote: "${clip(quote, 100)}" is not in "${source}". Copy it exactly, or leave it out.`;
      return { ok: false, problem };
    }
    citations.push(citation);
  }
  return { ok: true, value: citations };
}

function cite(sources: Source[], name: string, quote: string): Citation | undefined {
  for (const { value, ...source } of sources.filter((candidate) => candidate.source === name)) {
    const location = locate(value, quote);
    if (location) return { ...source, quote, ...location };
  }
  return undefined;
}

/** The later a source stands here, the more it is preferred: people's own words over an agent's copy of them. */
function sourcesOf({ strand, transcript, input, runInput }: Turn): Source[] {
  const readThrough = ofKind(transcript.entries, 'messages-read').at(-1)?.data.through ?? 0;
  const told = (origin: Source['origin'], entry: string, value: Json): Source => ({
    entry,
    source: 'input',
    origin,
    value,
  });
  const sender = {
    request: 'user',
    answer: 'reviewer',
    done: 'tool',
    event: 'tool',
    proposal: 'agent',
    question: 'agent',
    call: 'agent',
  } as const;
  return [
    told(sender[strand.opening.data.message.kind], strand.opening.id, input),
    ...ofKind(transcript.entries, 'message').flatMap(({ id, data }) =>
      data.feedback ? [told(data.feedbackBy ? 'agent' : 'reviewer', id, data.feedback)] : [],
    ),
    told('user', RUN_INPUT_ENTRY, runInput),
    ...ofKind(strand.entries, 'user-message')
      .slice(0, readThrough)
      .map(({ id, data }) => told('user', id, data.text)),
    ...ofKind(transcript.entries, 'reviewer-note').map(({ id, data }) => told('reviewer', id, data.text)),
    ...ofKind(transcript.entries, 'call-result').flatMap(({ id, data }): Source[] =>
      data.ok && !data.proposed && !data.finished
        ? [{ entry: id, source: data.name, origin: data.branch ? 'agent' : 'tool', value: data.output }]
        : [],
    ),
  ];
}

/** Only white space may differ. In JSON, the quote may be of a string inside it, or of the text as shown. */
function locate(value: Json, quote: string): Location | undefined {
  if (typeof value === 'string') return inText(spaced(value), spaced(quote));
  const parts = typeof value === 'object' && value !== null ? Object.values(value) : [];
  const found = parts.map((part) => locate(part, quote)).filter((location) => location !== undefined);
  const inner = found.find(({ outdated }) => !outdated) ?? found[0];
  const location = inner ?? (compact(asText(value)).includes(compact(quote)) ? {} : undefined);
  const outdated = isRecord(value) ? value[OUTDATED] : undefined;
  return location && typeof outdated === 'string' ? { ...location, outdated } : location;
}

function inText(text: string, quote: string): Location | undefined {
  const start = text.indexOf(quote);
  if (start < 0) return undefined;
  const from = Math.max(0, start - limits.quoteContextChars);
  const before = (from > 0 ? '…' : '') + cleanText(text.slice(from, start));
  return { context: { before, after: clip(cleanText(text.slice(start + quote.length)), limits.quoteContextChars) } };
}

function spaced(text: string): string {
  return text.replace(/\s+/g, ' ');
}

function compact(text: string): string {
  return spaced(text).replace(/ ?([:,{}[\]]) ?/g, '$1');
}
