import { createAnthropic } from '@ai-sdk/anthropic';
import { createOpenAI } from '@ai-sdk/openai';
import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { BelayError, type LanguageModel } from 'belay-agents';
import { standIn } from './stand-in/model.ts';

export interface ModelChoice {
  model: LanguageModel;
  /** Takes over when the first keeps failing, or will not answer. */
  fallback?: LanguageModel;
  /** Tells whoever reads the output what produced it. */
  notice: string;
}

const FORMS =
  'Set it to openai:<model>, anthropic:<model> or <model>@<OpenAI-compatible URL>, such as ' +
  'llama3.1@http://localhost:11434/v1. Unset it for the rule-based stand-in.';

/** Reads BELAY_MODEL and BELAY_FALLBACK_MODEL. Nothing is called until an agent runs. */
export function chooseModel(env: NodeJS.ProcessEnv): ModelChoice {
  const [model, fallback] = ['BELAY_MODEL', 'BELAY_FALLBACK_MODEL'].map((variable) => providerModel(variable, env));
  if (model) return { model, fallback, notice: `Model: ${model.modelId}, through ${model.provider}.` };
  return {
    model: standIn,
    fallback: fallback ?? { ...standIn, provider: 'second-stand-in' },
    notice: 'Model: a rule-based stand-in, no language model. BELAY_MODEL picks a real one.',
  };
}

function providerModel(variable: string, env: NodeJS.ProcessEnv): LanguageModel | undefined {
  const choice = env[variable]?.trim();
  if (!choice) return undefined;
  // Before the prefixes, since a local model's name may hold a colon.
  const [, served, baseURL] = /^(\S+?)@(https?:\/\/\S+)$/.exec(choice) ?? [];
  if (served && baseURL && URL.canParse(baseURL)) return compatibleModel(served, baseURL, env);

  const [, provider, name = ''] = /^(\w+):([^\s@]+)$/.exec(choice) ?? [];
  if (provider === 'openai') {
    return createOpenAI({ apiKey: apiKey(env, variable, 'OPENAI_API_KEY'), baseURL: env.OPENAI_BASE_URL })(name);
  }
  if (provider === 'anthropic') {
    return createAnthropic({ apiKey: apiKey(env, variable, 'ANTHROPIC_API_KEY'), baseURL: env.ANTHROPIC_BASE_URL })(
      name,
    );
  }
  throw new BelayError('invalid_config', `${variable} is "${choice}", which names no model.`, { fix: FORMS });
}

function compatibleModel(name: string, baseURL: string, env: NodeJS.ProcessEnv): LanguageModel {
  const seed = env.BELAY_MODEL_SEED?.trim();
  if (seed && !/^\d{1,9}$/.test(seed)) {
    const fix = 'Set it to a whole number such as 1, or unset it.';
    throw new BelayError('invalid_config', `BELAY_MODEL_SEED is "${seed}", which is no seed.`, { fix });
  }
  return createOpenAICompatible({
    name: 'openai-compatible',
    baseURL,
    apiKey: env.BELAY_MODEL_API_KEY,
    // Without these, the provider leaves out the schema of a typed answer, and a stream counts no tokens.
    supportsStructuredOutputs: true,
    includeUsage: true,
    // Ollama samples at temperature 1 unless the request says otherwise, whatever the model's own settings are.
    transformRequestBody: (body) => (seed ? { ...body, temperature: 0, seed: Number(seed) } : body),
  })(name);
}

function apiKey(env: NodeJS.ProcessEnv, chooser: string, variable: string): string {
  const key = env[variable];
  if (key) return key;
  // Belay sets this while it answers from a recording alone.
  if (env.BELAY_REPLAYING) return '';
  const fix = `Set ${variable}, or unset ${chooser}.`;
  throw new BelayError('invalid_config', `${chooser} needs ${variable}, which is not set.`, { fix });
}
