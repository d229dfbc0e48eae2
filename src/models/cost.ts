// What a request to a model costs. It is worked out once and journalled, so a later price does not rewrite history.

import { z } from 'zod';
import type { DefinitionChecks } from '../define/checks.ts';
import type { ErrorCode } from '../errors/codes.ts';
import { isRecord } from '../values/json.ts';

/** `input` and `output` are wholes. The others are parts of them, and are left out if there were none. */
export interface Tokens {
  input: number;
  output: number;
  /** Of the input: read from the provider's prompt cache. */
  cacheRead?: number;
  /** Of the input: written to that cache. */
  cacheWrite?: number;
  /** Of the output. */
  reasoning?: number;
}

/** In US dollars per million tokens, as providers publish it. */
export interface Price {
  /** The price of input tokens that are not cached. */
  input: number;
  /** The price of output tokens, including reasoning. */
  output: number;
  /** The price of tokens read from the prompt cache. Default: `input`, with the cost marked as estimated. */
  cacheRead?: number;
  /** The price of tokens written to the prompt cache. Default: `input`, with the cost marked as estimated. */
  cacheWrite?: number;
}

export interface Priced {
  /** In US dollars, by the model's price when the reply came. Left out if the config had none. */
  cost?: number;
  /** Some of the tokens were cached, and the price did not cover that. */
  costEstimated?: true;
}

/** What a request that gave no reply has cost. Empty if the provider turned it down, which is free. */
export interface FailureCharge extends Priced {
  /** Of a reply that came but was thrown away, such as a refusal. */
  tokens?: Tokens;
  /** The provider may have done the work, and never said how much that was. */
  usageUnknown?: true;
}

const MILLION = 1e6;
/** Below any real price per million tokens, and above any real price per token, which is the likely mistake. */
const LOWEST_PRICE = 0.001;
const MAY_BE_BILLED: readonly ErrorCode[] = [
  'model_timeout',
  'model_unavailable',
  'model_protocol_error',
  'model_refused',
  'too_large',
];
const NEVER_CONNECTED: readonly unknown[] = ['ECONNREFUSED', 'ENOTFOUND', 'EAI_AGAIN'];

/** @internal */
export function checkedPrice(checks: DefinitionChecks, price: Price | undefined): Price | undefined {
  if (price === undefined) return undefined;
  const unit = 'US dollars per million tokens';
  if (!isRecord(price as unknown)) checks.fail(`price must be such as { input: 2.5, output: 10 }, in ${unit}.`);
  const kinds = ['input', 'output', 'cacheRead', 'cacheWrite'] as const;
  checks.options(price, kinds, 'price.');
  for (const kind of kinds) {
    const rate = price[kind];
    if (rate === undefined && kind.startsWith('cache')) continue;
    if (rate === undefined || !Number.isFinite(rate) || rate < 0 || rate > MILLION) {
      checks.fail(`price.${kind} must be a number from 0 to ${MILLION}, in ${unit}.`);
    }
    if (rate > 0 && rate < LOWEST_PRICE) {
      checks.fail(`price.${kind} is ${rate}, which looks like the price of one token. Give it in ${unit}.`);
    }
  }
  return { ...price };
}

export function costOf(tokens: Tokens, price: Price | undefined): Priced {
  if (!price) return {};
  const { input, output, cacheRead = 0, cacheWrite = 0 } = tokens;
  const items: [count: number, rate: number | undefined][] = [
    [Math.max(0, input - cacheRead - cacheWrite), price.input],
    [cacheRead, price.cacheRead],
    [cacheWrite, price.cacheWrite],
    [output, price.output],
  ];
  // Whole numbers add up exactly, so the one division gives 0.3 where floats would give 0.30000000000000004.
  const picodollars = items.reduce((sum, [count, rate = price.input]) => sum + count * Math.round(rate * MILLION), 0);
  // A model whose input is free, such as one on the user's own machine, has no price for its cache to give.
  const isGuessed = price.input > 0 && items.some(([count, rate]) => count > 0 && rate === undefined);
  return { cost: picodollars / MILLION ** 2, costEstimated: isGuessed || undefined };
}

/** Undefined unless what `doGenerate` returned has both counts. */
export function chargeOfResult(returned: unknown, price: Price | undefined): (Priced & { tokens: Tokens }) | undefined {
  const { input, output, ...parts } = readUsage(returned);
  if (input === undefined || output === undefined) return undefined;
  const tokens = { input, output, ...parts };
  return { tokens, ...costOf(tokens, price) };
}

/** `returned` is set if the request got that far. `code` is what `thrown` was classified as. */
export function chargeOfFailure(
  { returned, thrown, code }: { returned: unknown; thrown: unknown; code: string },
  price: Price | undefined,
): FailureCharge {
  const { statusCode, cause } = isRecord(thrown) ? thrown : {};
  const wasTurnedDown = Number(statusCode) >= 400 || (isRecord(cause) && NEVER_CONNECTED.includes(cause.code));
  const mayBeBilled = !wasTurnedDown && MAY_BE_BILLED.some((known) => known === code);
  return chargeOfResult(returned, price) ?? (mayBeBilled ? { usageUnknown: true } : {});
}

/** Which count of a run's cost this request adds to, if any. The query in store/usage.ts sorts them the same way. */
export function whyInexact(
  charge: FailureCharge & { tokensEstimated?: true },
): 'unpriced' | 'unreported' | 'estimated' | undefined {
  const { tokens, cost, usageUnknown, tokensEstimated, costEstimated } = charge;
  if (usageUnknown) return 'unreported';
  // No tokens cost nothing at any price, so a function model or a replayed reply needs none.
  if (cost === undefined) return tokens && tokens.input + tokens.output > 0 ? 'unpriced' : undefined;
  return cost > 0 && (tokensEstimated || costEstimated) ? 'estimated' : undefined;
}

// Providers and specifications disagree on what a count includes. Past this file, it is as `Tokens` says.

const count = z.int().nonnegative().optional().catch(undefined);
const optional = <Shape extends z.ZodRawShape>(shape: Shape) => z.object(shape).optional().catch(undefined);

/** Specifications v3 and v4. `raw` is the provider's own report. */
const nestedUsage = z.object({
  inputTokens: z.object({ total: count, cacheRead: count, cacheWrite: count }),
  outputTokens: optional({ total: count, reasoning: count }),
  raw: optional({ total_tokens: count }),
});

/** Specification v2, which has no place for writes to the cache. */
const flatUsage = z
  .object({
    inputTokens: count,
    outputTokens: count,
    totalTokens: count,
    cachedInputTokens: count,
    reasoningTokens: count,
  })
  .catch({});

const result = z
  .object({
    usage: z.unknown().optional(),
    providerMetadata: optional({
      anthropic: optional({ cacheCreationInputTokens: count }),
      bedrock: optional({ usage: optional({ cacheWriteInputTokens: count }) }),
    }),
  })
  .catch({});

/** The counts in what `doGenerate` returned. One that is missing or is no count is left out. Never throws. */
export function readUsage(returned: unknown): Partial<Tokens> {
  const { usage, providerMetadata } = result.parse(returned);
  const nested = nestedUsage.safeParse(usage).data;
  if (nested) {
    const { total: input, cacheRead, cacheWrite } = nested.inputTokens;
    const { total: output, reasoning } = nested.outputTokens ?? {};
    // Provider packages put 0 for a count that the server left out, and no prompt is empty.
    if (input === 0) return { output: output || undefined };
    return settled({ input, output, cacheRead, cacheWrite, reasoning }, nested.raw?.total_tokens);
  }

  const flat = flatUsage.parse(usage);
  const { inputTokens: input, outputTokens: output, cachedInputTokens: cacheRead, reasoningTokens: reasoning } = flat;
  const { anthropic, bedrock } = providerMetadata ?? {};
  // Anthropic and Bedrock count the cache beside the input. Where no metadata names them, a part above its whole does.
  const leavesCacheOut = input !== undefined && (anthropic || bedrock || (cacheRead ?? 0) > input);
  if (!leavesCacheOut) return settled({ input, output, cacheRead, reasoning }, flat.totalTokens);
  const cacheWrite = anthropic?.cacheCreationInputTokens ?? bedrock?.usage?.cacheWriteInputTokens;
  return settled({ input: input + (cacheRead ?? 0) + (cacheWrite ?? 0), output, cacheRead, cacheWrite, reasoning });
}

/** xAI, and Gemini under v2, count reasoning beside the output and not within it, which their `total` gives away. */
function settled({ input, output, cacheRead, cacheWrite, reasoning = 0 }: Partial<Tokens>, total?: number) {
  const isBeside = output !== undefined && (reasoning > output || total === (input ?? 0) + output + reasoning);
  return {
    input,
    output: isBeside ? output + reasoning : output,
    cacheRead: cacheRead || undefined,
    cacheWrite: cacheWrite || undefined,
    reasoning: reasoning || undefined,
  } satisfies Partial<Tokens>;
}
