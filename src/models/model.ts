/**
 * Any AI SDK provider model of specification v2, v3 or v4. Belay calls `doGenerate` itself, so that no layer below it
 * retries and no version of the `ai` package is needed.
 */
export interface LanguageModel {
  readonly specificationVersion: 'v2' | 'v3' | 'v4';
  readonly provider?: string;
  readonly modelId?: string;
  // `never` admits each specification's own options type. What is passed is a `ModelRequest`.
  doGenerate(options: never): PromiseLike<unknown>;
  /** Is called instead for an agent with `stream`. */
  doStream?(options: never): PromiseLike<unknown>;
}

/** Passed to the provider as they are. */
export interface ModelSettings {
  /** The sampling temperature. */
  temperature?: number;
  /** The threshold of nucleus sampling. */
  topP?: number;
  /** The seed for sampling, where the provider takes one. */
  seed?: number;
  /** The longest reply, in tokens. Default: 8,192, or a quarter of `contextWindow` if that is less. */
  maxOutputTokens?: number;
  /** Options that only one provider knows, under its name, as in the AI SDK. */
  providerOptions?: Record<string, Record<string, unknown>>;
}

/** The part of a request that the three specifications share. */
export interface ModelRequest extends ModelSettings {
  prompt: PromptMessage[];
  tools?: { type: 'function'; name: string; description: string; inputSchema: object }[];
  toolChoice?: { type: 'required' } | { type: 'tool'; toolName: string };
  /** The reply's text is to be JSON of this schema. */
  responseFormat?: { type: 'json'; schema: object; name: string };
  abortSignal?: AbortSignal;
}

export type PromptMessage =
  | { role: 'system'; content: string }
  | { role: 'user'; content: UserPart[] }
  | { role: 'assistant'; content: AssistantPart[] }
  | { role: 'tool'; content: ToolResultPart[] };

/** A file's `data` is base64, which specification v4 wraps. */
export type UserPart =
  | { type: 'text'; text: string }
  | {
      type: 'file';
      mediaType: string;
      data: string | { type: 'data'; data: string };
      filename?: string;
      text?: undefined;
    };

export type AssistantPart =
  | { type: 'text' | 'reasoning'; text: string; providerOptions?: unknown }
  | { type: 'tool-call'; toolCallId: string; toolName: string; input: unknown; providerOptions?: unknown };

export interface ToolResultPart {
  type: 'tool-result';
  toolCallId: string;
  toolName: string;
  output: { type: 'json'; value: unknown } | { type: 'text' | 'error-text'; value: string };
}

export function modelName({ provider, modelId }: LanguageModel): string {
  return [provider, modelId].filter(Boolean).join('/') || 'model';
}

export function isLanguageModel(model: LanguageModel | undefined): boolean {
  return typeof model?.doGenerate === 'function' && ['v2', 'v3', 'v4'].includes(model.specificationVersion);
}
