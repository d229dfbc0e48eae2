// An agent whose instructions, model or tools are chosen for each run.
import { invoke } from '../../runtime/invoke/invoke.ts';
import { contextOf } from '../../runtime/store/runs/runs.ts';
import type { Agent, AgentSpec } from '../../src/define/agent.ts';
import { BelayError, failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { isLanguageModel, modelName } from '../../src/models/model.ts';
import { type EntryData, ofKind } from '../../src/record/entries.ts';
import { fingerprint } from '../../src/values/json.ts';
import { suggest } from '../../src/values/text.ts';
import { ask, type Move, type Strand } from '../flow/strand.ts';
import { usableBy } from './toolbox.ts';

/** The agent with its choices made. A model cannot be stored, so each worker asks anew, and the journal notes a change. */
export async function agentForRun(strand: Strand, agent: Agent): Promise<Agent | Move> {
  const { forRun } = agent.spec;
  if (!forRun) return agent;
  if (strand.hasUnsaved) await strand.save();
  const label = `Setting up "${agent.name}"`;
  const code = (signal: AbortSignal): Promise<AgentSpec> => choose(strand, agent, signal);
  const chosen = await invoke(strand, { kind: 'step', label, timeoutMs: limits.stepTimeoutMs, code });
  // It may have writes in review, so the run must not end here.
  if (!chosen.ok)
    return ask(failure('step_failed', `${label} failed: ${chosen.error.message}`, 'Mend it, then answer.'));

  const prepared = { ...agent, spec: chosen.value };
  const { models, instructions } = chosen.value;
  const choices: EntryData['agent-prepared'] = {
    agent: agent.name,
    model: forRun.model && models.map(modelName)[0],
    tools: forRun.activeTools && usableBy(prepared).map(({ name }) => name),
    ...(forRun.instructions && { prompt: fingerprint(instructions).slice(0, 12), '~instructions': instructions }),
  };
  const earlier = ofKind(strand.entries, 'agent-prepared');
  const last = earlier.findLast(({ data }) => data.agent === agent.name);
  if (JSON.stringify(last?.data) !== JSON.stringify(choices))
    strand.record(strand.place(), 'agent-prepared', choices, earlier.length);
  return prepared;
}

async function choose({ run, runtime }: Strand, agent: Agent, signal: AbortSignal): Promise<AgentSpec> {
  const { spec } = agent;
  const context = () => contextOf(run, { signal });
  const { model, instructions, activeTools } = spec.forRun ?? {};
  const text = instructions ? await instructions(context()) : spec.instructions;
  if (typeof text !== 'string') refuse('instructions must return text.');

  const models = model ? [await model(context()), ...spec.models] : spec.models;
  if (!models.every(isLanguageModel)) refuse("model must return an AI SDK provider model, such as openai('gpt-4o').");
  runtime.catalog.requirePrices(run, models);

  const all = usableBy(agent).map(({ name }) => name);
  const names: readonly string[] = activeTools ? await activeTools(context()) : all;
  if (!Array.isArray(names as unknown)) refuse('activeTools must return a list of names.');
  for (const name of names.filter((chosen) => !all.includes(chosen)))
    refuse(`activeTools names ${JSON.stringify(name)}, which it has not been given. ${suggest(`${name}`, all)}`);
  const active = <Named extends { name: string }>(listed: readonly Named[]): Named[] =>
    listed.filter(({ name }) => names.includes(name));
  return {
    ...spec,
    ...{ models, instructions: text },
    ...{ tools: active(spec.tools), agents: active(spec.agents), proposes: active(spec.proposes) },
  };
}

function refuse(problem: string): never {
  throw new BelayError('invalid_definition', problem);
}
