import type { Answer } from '../replies/format.ts';
import { Replay } from '../replies/replay.ts';
import { type EmbeddingModel, embed, nameOf, packed, unpacked } from './embedding.ts';
import type { Internals } from './internals.ts';

/** From the run's recording, if it has one. */
export async function embedFor(
  { db, run }: Internals,
  { memory, model, text, signal }: { memory: string; model: EmbeddingModel; text: string; signal: AbortSignal },
): Promise<number[]> {
  if (!run.trial?.replies) return embed(model, text, signal);
  const replay = new Replay(db, run, { agent: memory, model: nameOf(model), parts: [['text', text]] });
  async function ask(): Promise<Answer | undefined> {
    const vector = await embed(model, text, signal).catch(async (error: unknown) => {
      await replay.learn(undefined);
      throw error;
    });
    return replay.learn({ vector: packed(vector).toString('base64') });
  }
  // Also a new one is used as it was stored, so that its scores are those of a replay to the last digit.
  const answer = (await replay.find()) ?? (await ask());
  return unpacked(Buffer.from(answer && 'vector' in answer ? answer.vector : '', 'base64'));
}
