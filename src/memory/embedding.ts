import { BelayError, describeError } from '../errors/errors.ts';
import { limits } from '../limits.ts';
import type { Encoding } from './statements.ts';

/** Any AI SDK embedding model of specification v2, v3 or v4, such as `openai.embedding('text-embedding-3-small')`. */
export interface EmbeddingModel {
  readonly specificationVersion: 'v2' | 'v3' | 'v4';
  readonly provider: string;
  readonly modelId: string;
  // `never` admits each specification's own options type. What is passed is `{ values, abortSignal }`.
  doEmbed(options: never): PromiseLike<{ embeddings: number[][] }>;
}

const FLOAT_BYTES = 4;

/** Scaled to length 1, so that a dot product is the cosine. */
export async function embed(model: EmbeddingModel, text: string, abortSignal: AbortSignal): Promise<number[]> {
  const label = `The embedding model "${nameOf(model)}"`;
  let vector: unknown;
  try {
    vector = (await model.doEmbed({ values: [text], abortSignal } as never)).embeddings?.[0];
  } catch (error) {
    const status = (error as { statusCode?: number } | undefined)?.statusCode;
    // The provider's own words may repeat the key.
    if (status === 401 || status === 403) throw new BelayError('model_unauthorized', `${label} refused the API key.`);
    throw new Error(`${label} failed: ${describeError(error)}`, { cause: error });
  }
  const length = Array.isArray(vector) && vector.length <= limits.memoryDimensions ? Math.hypot(...vector) : 0;
  if (length > 0 && Number.isFinite(length)) return (vector as number[]).map((part) => part / length);
  const problem = `${label} returned no usable vector: up to ${limits.memoryDimensions} finite numbers, not all 0.`;
  throw new BelayError('model_protocol_error', problem);
}

export function packed(vector: number[]): Buffer {
  const bytes = Buffer.alloc(vector.length * FLOAT_BYTES);
  for (const [index, part] of vector.entries()) bytes.writeFloatLE(part, index * FLOAT_BYTES);
  return bytes;
}

export function unpacked(bytes: Buffer): number[] {
  return Array.from({ length: bytes.length / FLOAT_BYTES }, (_, index) => bytes.readFloatLE(index * FLOAT_BYTES));
}

export function cosine(vector: number[], stored: Buffer): number {
  const floats = new DataView(stored.buffer, stored.byteOffset, stored.length);
  return vector.reduce((sum, part, index) => sum + part * floats.getFloat32(index * FLOAT_BYTES, true), 0);
}

/** A model's dimensions are known only once it has answered. */
export function encodingOf(model: EmbeddingModel | undefined, vector?: number[]): Encoding {
  return { model: model ? nameOf(model) : null, dimensions: vector?.length ?? null };
}

/** Vectors of two models can be compared without any error, and the ranking is then noise. */
export function requireEncoding(memory: string, stored: Encoding | undefined, used: Encoding): void {
  if (!stored || (stored.model === used.model && (used.dimensions ?? stored.dimensions) === stored.dimensions)) return;
  const problem = `Memory "${memory}" was stored with ${described(stored)}, and is now given ${described(used)}.`;
  throw new BelayError('embedding_mismatch', problem);
}

function described({ model, dimensions }: Encoding): string {
  if (model === null) return 'no embedding model';
  return dimensions === null ? `"${model}"` : `"${model}" (${dimensions} dimensions)`;
}

export function nameOf({ provider, modelId }: EmbeddingModel): string {
  return `${provider}/${modelId}`;
}
