import { concern, factsOf, judge } from '../../policies/verdict.ts';
import type { GuardResults } from '../../runtime/gate/guards.ts';
import { guardSuppliedOutput } from '../../runtime/gate/supplied-output.ts';
import { invoke, through } from '../../runtime/invoke/invoke.ts';
import { checkStepInput } from '../../runtime/runs/start.ts';
import type { Agent } from '../../src/define/agent.ts';
import type { Site } from '../../src/define/fault.ts';
import { type Destination, destinations, type FlowSpec, isAgent } from '../../src/define/flow.ts';
import { BelayError, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { ofKind, placeKey, type StepOutput } from '../../src/record/entries.ts';
import { BUILT_IN_STEPS, type Message, message } from '../../src/record/message.ts';
import { asText, isRecord, type Json, toJson } from '../../src/values/json.ts';
import { clip, suggest } from '../../src/values/text.ts';
import { passRules } from './reviews.ts';
import { end, type Move, resume, type Strand } from './strand.ts';
import { followVerdict, isReplyCheck, verifierOf } from './verification.ts';
import { currentStep } from './visit.ts';

/** Takes a step's output through the rules on its agent, and then through its route. */
export async function handOver(strand: Strand, stated: StepOutput): Promise<Move> {
  const { message: received, next } = strand.opening.data;
  const step = currentStep(strand);
  const parsed = await checkStepInput(step, received.payload);
  const input = parsed.ok ? toJson(parsed.value, 'The message') : received.payload;
  const gated = isAgent(step) ? await gateMessage(strand, step, input, stated) : stated;
  if ('do' in gated) return gated;
  const passed = isAgent(step) && step.spec.verifies ? followVerdict(strand, step, gated) : gated;
  if ('do' in passed) return passed;
  const { output, confidence, basis, plan, resolvedBy } = passed;
  if (!strand.isMain) return { do: 'end', ending: { status: 'completed', output, plan } };

  const from = received.to;
  const kind: Message['kind'] = resolvedBy ? 'answer' : from === BUILT_IN_STEPS.commit ? 'done' : 'proposal';
  const flow = strand.runtime.catalog.flow(strand.run)?.spec;
  if (!flow?.routes.has(from)) {
    // A conversation that the user has left ends on a reply that has been checked already.
    const isChecked = resolvedBy !== undefined || strand.here('reply').at(-1)?.data.message.payload === output;
    const verifier = isAgent(step) && !isChecked ? verifierOf(strand, step) : undefined;
    const to = verifier ?? next ?? BUILT_IN_STEPS.done;
    // A step's output is held to the flow's outputSchema, even if a person supplied it.
    const handed = { from, to, kind: step ? 'proposal' : kind, payload: output, confidence, basis } as const;
    return { do: 'go', opening: { message: message(handed) } };
  }

  if (strand.hasUnsaved) await strand.save();
  const label = `The route from "${from}"`;
  const code = (): ReturnType<typeof route> => route(strand, flow, input, passed);
  const routed = await invoke(strand, { kind: 'route', label, timeoutMs: limits.stepTimeoutMs, code });
  if (!routed.ok) return end('failed', failure('step_failed', `${label} failed: ${routed.error.message}`));
  const { to, next: then } = routed.value;
  const site = (): Site => ({ kind: 'message', place: placeKey(strand.place()), agent: from, turn: 0, attempt: 1, to });
  const sent = routed.value.payload;
  const payload = flow.steps.has(to) ? ((await through(site, () => sent)) as Json) : sent;
  return {
    do: 'go',
    opening: { message: message({ from, to, kind: 'proposal', payload, confidence, basis }), next: then },
  };
}

async function gateMessage(strand: Strand, agent: Agent, input: Json, stated: StepOutput): Promise<StepOutput | Move> {
  const { confidence, held = [] } = stated;
  const { run, runtime, opening } = strand;
  const ruling = await passRules(strand, {
    place: strand.place(),
    topic: { on: 'message', step: opening.data.message.to, agent: agent.name, confidence, stepInput: input },
    title: () => clip(`${agent.name} says: ${asText(stated.output)}`, 300),
    value: stated.output,
    isResolved: stated.resolvedBy !== undefined,
    async judge(output) {
      const verdict = judge(runtime.policy, agent.name, factsOf(run, { input, output, agent: agent.name, confidence }));
      // The model's own output met its guards in `finish`.
      const isOwn = output === stated.output && !stated.resolvedBy;
      const guarded: GuardResults = isOwn
        ? {
            fired: held.map(({ code }) => code),
            concerns: held.map(({ by, ...reason }) => concern(runtime.policy, reason, by)),
          }
        : await guardSuppliedOutput(strand, {
            ...stated,
            agent,
            place: strand.place(),
            input,
            output,
            now: strand.now,
          });
      return {
        denial: guarded.objection ?? verdict.denial,
        fired: [...guarded.fired, ...verdict.fired],
        concerns: [...guarded.concerns, ...verdict.concerns],
      };
    },
  });
  if ('do' in ruling) return ruling;
  if (ruling.ok) return { ...stated, output: ruling.value };
  return (ruling.sentBack && resume(strand, opening.visit, { text: ruling.sentBack })) || end('rejected', ruling.error);
}

async function route(
  { run, entries, opening }: Strand,
  flow: FlowSpec,
  input: Json,
  { output, plan, confidence, basis }: StepOutput,
): Promise<Omit<Destination, 'payload'> & { payload: Json }> {
  const from = opening.data.message.to;
  const context = structuredClone({
    ...{ input, output, confidence, basis, runInput: run.input, actor: run.actor, subject: run.subject ?? undefined },
    plan: plan.map((write) => ({ action: write.action, input: write.input })),
    visits: ofKind(entries, 'message').filter((one) => one.data.message.to === from && !isReplyCheck(one)).length,
  });
  const chosen = await flow.routes.get(from)?.({ ...context, to: destinations(Object.fromEntries(flow.steps)) });
  if (!isRecord(chosen) || !chosen['~destination']) {
    throw new BelayError(
      'invalid_definition',
      'It must return the result of to.<step>(), to.done(), to.commit() or to.human().',
    );
  }
  const destination = chosen as unknown as Destination;
  const { next } = destination;
  if (next !== undefined && !flow.steps.has(next)) {
    throw new BelayError(
      'invalid_definition',
      `"then" must name a step. ${suggest(`${next}`, [...flow.steps.keys()])}`,
    );
  }
  return { ...destination, payload: toJson(destination.payload, 'Its message') };
}
