// The models that `belay init` can set up.
import { BelayError } from '../../src/errors/errors.ts';
import { suggest } from '../../src/values/text.ts';

export interface StarterModel {
  /** With the newest major version that runs on Node 20. */
  package: string;
  importLine: string;
  /** Declares `model`. */
  code: string;
  /** What the user has to fill in, and what they may. */
  variables: string[];
  optional?: string;
  /** Commands that get a local server ready. */
  setUp?: string[];
}

/** Each is named as its package exports it. */
const PROVIDERS: Record<string, { package: string; usual: string; variables: string[] }> = {
  openai: { package: '@ai-sdk/openai@3', usual: 'gpt-4o', variables: ['OPENAI_API_KEY'] },
  anthropic: { package: '@ai-sdk/anthropic@3', usual: 'claude-sonnet-4-5', variables: ['ANTHROPIC_API_KEY'] },
  google: { package: '@ai-sdk/google@3', usual: 'gemini-2.5-flash', variables: ['GOOGLE_GENERATIVE_AI_API_KEY'] },
  mistral: { package: '@ai-sdk/mistral@3', usual: 'mistral-large-latest', variables: ['MISTRAL_API_KEY'] },
  bedrock: {
    package: '@ai-sdk/amazon-bedrock@4',
    usual: 'us.anthropic.claude-sonnet-4-5-20250929-v1:0',
    variables: ['AWS_REGION', 'AWS_ACCESS_KEY_ID', 'AWS_SECRET_ACCESS_KEY'],
  },
};

const OLLAMA = { usual: 'qwen3:4b-instruct', url: 'http://localhost:11434/v1' };
const STAND_IN = 'stand-in';

export const MODEL_KINDS = [STAND_IN, ...Object.keys(PROVIDERS), 'ollama'];

/** What may stand in a quoted string and in a shell's command as it is. */
const NAME = String.raw`\w[\w.:/@+-]*`;
const SERVED = new RegExp(String.raw`^([./]*${NAME})@(https?://[^\s'\\]+)$`);
const NAMED = new RegExp(String.raw`^([\w-]+)(?:[:/](${NAME}))?$`);

/** Reads `<provider>`, `<provider>:<model>` or `<model>@<URL>`. Undefined is the stand-in. */
export function starterModel(choice: string): StarterModel | undefined {
  const [, served, url] = SERVED.exec(choice) ?? [];
  if (served && url && URL.canParse(url)) return compatible(served, url);

  const [, written = '', name] = NAMED.exec(choice) ?? [];
  const kind = written.toLowerCase();
  if (kind === STAND_IN && !name) return undefined;
  if (kind === 'ollama') {
    const model = name ?? OLLAMA.usual;
    // With its usual window, Ollama drops the start of a long prompt in silence.
    const setUp = ['OLLAMA_CONTEXT_LENGTH=16384 ollama serve    # in a terminal of its own', `ollama pull ${model}`];
    return { ...compatible(model, OLLAMA.url), setUp };
  }
  const provider = Object.hasOwn(PROVIDERS, kind) ? PROVIDERS[kind] : undefined;
  if (!provider) {
    const forms = 'A model may follow, as in openai:gpt-4o. For any OpenAI-compatible server, write <model>@<URL>.';
    throw new BelayError('invalid_usage', `"${choice}" names no model that "belay init" can set up.`, {
      fix: `${suggest(kind, MODEL_KINDS)} ${forms}`,
    });
  }
  const { variables } = provider;
  return {
    package: provider.package,
    importLine: `import { ${kind} } from '${provider.package.replace(/@\d+$/, '')}';`,
    code: `// It reads ${variables.join(', ')}, which .env can hold.\nconst model = ${kind}('${name ?? provider.usual}');`,
    variables,
  };
}

function compatible(name: string, url: string): StarterModel {
  const { username, password } = new URL(url);
  if (username || password) {
    const fix = 'Leave them out, and put the key in .env as BELAY_MODEL_API_KEY.';
    throw new BelayError('invalid_usage', "The model's URL holds a user or a password.", { fix });
  }
  return {
    package: '@ai-sdk/openai-compatible@2',
    importLine: "import { createOpenAICompatible } from '@ai-sdk/openai-compatible';",
    code: `const model = createOpenAICompatible({
  name: 'local',
  baseURL: '${url}',
  apiKey: process.env.BELAY_MODEL_API_KEY,
  // Without these, the schema of a typed answer is not sent, and a streamed reply counts no tokens.
  supportsStructuredOutputs: true,
  includeUsage: true,
})('${name}');`,
    variables: [],
    optional: 'BELAY_MODEL_API_KEY',
  };
}
