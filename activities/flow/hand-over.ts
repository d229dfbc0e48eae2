import { concern, factsOf, type Verdict } from '../../policies/verdict.ts';
import type { Watch } from '../../policies/watching.ts';
import type { GuardResults } from '../../runtime/gate/guards.ts';
import { guardSuppliedOutput } from '../../runtime/gate/supplied-output.ts';
import { invoke, siteAt, through } from '../../runtime/invoke/invoke.ts';
import { checkStepInput } from '../../runtime/runs/start.ts';
import type { Agent } from '../../src/define/agent.ts';
import { type Destination, timesOf } from '../../src/define/destination.ts';
import type { Site } from '../../src/define/fault.ts';
import { destinations, type FlowSpec } from '../../src/define/flow.ts';
import { isAgent } from '../../src/define/steps.ts';
import { BelayError, failure } from '../../src/errors/errors.ts';
import { saveFiles } from '../../src/files/statements.ts';
import { Uploads } from '../../src/files/uploads.ts';
import { limits } from '../../src/limits.ts';
import { asOutput, carriedBy, ofKind, type StepOutput, suppliedIn } from '../../src/record/entries.ts';
import { asPayload, BUILT_IN_STEPS, type Message, message, payloadOf } from '../../src/record/message.ts';
import { type Carried, carry, carryFromCode, originalOf, valueOf } from '../../src/values/carried.ts';
import { asText, isRecord } from '../../src/values/json.ts';
import { clip, suggest } from '../../src/values/text.ts';
import { fail } from './failing.ts';
import { passRules } from './reviews.ts';
import { currentStep, end, type Move, resume, runInputOf, type Strand } from './strand.ts';
import { followVerdict, isReplyCheck, verifierOf } from './verification.ts';

/** Takes a step's output through the rules on its agent, and then through its route. */
export async function handOver(strand: Strand, stated: StepOutput): Promise<Move> {
  const step = currentStep(strand);
  const input = await inputOfStep(strand);
  const gated = isAgent(step) ? await gateMessage(strand, step, input, stated) : stated;
  if ('do' in gated) return gated;
  const passed = isAgent(step) && step.spec.verifies ? followVerdict(strand, step, gated) : gated;
  return 'do' in passed ? passed : passOn(strand, input, passed);
}

/** What the current step was given. Unparsed if a person has stood in for a step that could not take it. */
export async function inputOfStep(strand: Strand): Promise<Carried> {
  const received = payloadOf(strand.opening.data.message);
  const parsed = await checkStepInput(currentStep(strand), received);
  return parsed.ok ? parsed.value : received;
}

/** Where an output goes once it has passed: along its step's route, or else to its verifier or the end. */
export async function passOn(strand: Strand, input: Carried, passed: StepOutput): Promise<Move> {
  const { message: received, next } = strand.opening.data;
  const step = currentStep(strand);
  const { confidence, basis, plan, resolvedBy } = passed;
  const output = carriedBy(passed);
  if (!strand.isMain) return { do: 'end', ending: { status: 'completed', ...asOutput(output), plan } };

  const from = received.to;
  const kind: Message['kind'] = resolvedBy ? 'answer' : from === BUILT_IN_STEPS.commit ? 'done' : 'proposal';
  const flow = strand.runtime.catalog.flow(strand.run)?.spec;
  if (!flow?.routes.has(from)) {
    // A conversation that the user has left ends on a reply that has been checked already.
    const isChecked = resolvedBy !== undefined || strand.here('reply').at(-1)?.data.message.payload === output.json;
    const verifier = isAgent(step) && !isChecked ? verifierOf(strand, step) : undefined;
    const to = verifier ?? next ?? BUILT_IN_STEPS.done;
    // A step's output is held to the flow's outputSchema, even if a person supplied it.
    const handed = { from, to, kind: step ? 'proposal' : kind, ...asPayload(output), confidence, basis } as const;
    return { do: 'go', opening: { message: message(handed) } };
  }

  if (strand.hasUnsaved) await strand.save();
  const label = `The route from "${from}"`;
  const code = (): ReturnType<typeof route> => route(strand, flow, input, passed);
  const at = { ...strand.place(), agent: from };
  const routed = await invoke(strand, {
    ...{ kind: 'route', label, timeoutMs: limits.stepTimeoutMs, code },
    site: (attempt) => ({ ...siteAt(at, attempt), kind: 'route', name: from }),
  });
  if (!routed.ok)
    return fail(strand, failure('step_failed', `${label} failed: ${routed.error.message}`), routed.thrown);
  const { to, next: then, handOff } = routed.value;
  const site = (): Site => ({ ...siteAt(at), kind: 'message', to });
  const sent = routed.value.payload;
  const arrived = flow.steps.has(to) ? await through(site, () => sent.json) : sent.json;
  const payload = asPayload(arrived === sent.json ? sent : carry(arrived, 'Its message', [sent.trail]));
  return {
    do: 'go',
    opening: {
      message: message({ from, to, kind: 'proposal', ...payload, confidence, basis }),
      next: then,
      ...timesOf(routed.value, strand.now),
    },
    handOff,
  };
}

async function gateMessage(
  strand: Strand,
  agent: Agent,
  received: Carried,
  stated: StepOutput,
): Promise<StepOutput | Move> {
  const { confidence } = stated;
  const { opening } = strand;
  const edit = strand
    .here('review-closed')
    .findLast(({ turn, data }) => turn === 0 && data.decision?.decision === 'edit');
  const current = edit?.data.decision ? suppliedIn(edit.data.decision) : carriedBy(stated);
  const isOwn = !edit && !stated.resolvedBy;
  // The reviewer sees it in the form that its schema takes, since that is the form of an edit.
  const shown = originalOf(carriedBy(stated));
  const ruling = await passRules(strand, {
    place: strand.place(),
    topic: { on: 'message', step: opening.data.message.to, agent: agent.name, confidence, stepInput: received.json },
    title: () => clip(`${agent.name} says: ${asText(shown)}`, 300),
    value: shown,
    isResolved: stated.resolvedBy !== undefined,
    judge: (_value, watch) =>
      judgeMessage(strand, watch, { agent, input: received, stated, supplied: isOwn ? undefined : current }),
  });
  if ('do' in ruling) return ruling;
  if (ruling.ok) return { ...stated, ...asOutput(current) };
  return (ruling.sentBack && resume(strand, opening.visit, { text: ruling.sentBack })) || end('rejected', ruling.error);
}

interface Said {
  agent: Agent;
  input: Carried;
  stated: StepOutput;
  /** What a person has put in the place of the model's output. */
  supplied?: Carried;
}

export async function judgeMessage(
  strand: Strand,
  watch: Watch,
  { agent, input, stated, supplied }: Said,
): Promise<Verdict> {
  const { run, runtime, now } = strand;
  const { confidence, held = [] } = stated;
  const output = supplied ?? carriedBy(stated);
  const verdict = watch.judge(
    agent.name,
    factsOf(run, { input: input.json, output: output.json, agent: agent.name, confidence }),
  );
  // The model's own output met its guards in `finish`.
  const guarded: GuardResults = supplied
    ? await guardSuppliedOutput(strand, { ...stated, agent, place: strand.place(), input, output, now })
    : {
        fired: held.map(({ code }) => code),
        concerns: held.map(({ by, ...reason }) => concern(runtime.policy, reason, by)),
      };
  return {
    denial: guarded.objection ?? verdict.denial,
    fired: [...guarded.fired, ...verdict.fired],
    concerns: [...guarded.concerns, ...verdict.concerns],
    watched: verdict.watched,
  };
}

async function route(
  strand: Strand,
  flow: FlowSpec,
  input: Carried,
  stated: StepOutput,
): Promise<Omit<Destination, 'payload'> & { payload: Carried }> {
  const { run, entries, opening } = strand;
  const { plan, confidence, basis } = stated;
  const [output, runInput] = [carriedBy(stated), runInputOf(strand)];
  const from = opening.data.message.to;
  const context = structuredClone({
    ...{ confidence, basis, actor: run.actor, subject: run.subject ?? undefined },
    plan: plan.map((write) => ({ action: write.action, input: write.input })),
    visits: ofKind(entries, 'message').filter((one) => one.data.message.to === from && !isReplyCheck(one)).length,
  });
  const values = { input: valueOf(input), output: valueOf(output), runInput: valueOf(runInput) };
  const chosen = await flow.routes.get(from)?.({
    ...context,
    ...values,
    to: destinations(Object.fromEntries(flow.steps)),
  });
  if (!isRecord(chosen) || !chosen['~destination']) {
    throw new BelayError(
      'invalid_definition',
      'It must return the result of to.<step>(), to.done(), to.commit(), to.human(), to.wait() or to.sleep().',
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
  const uploads = new Uploads();
  const sent = uploads.take(destination.payload, 'result', 'message');
  const payload = carryFromCode(sent, 'Its message', [output, input, runInput, { json: context.plan }]);
  await saveFiles(strand.runtime.db, run.id, uploads.in(payload.json));
  return { ...destination, payload };
}
