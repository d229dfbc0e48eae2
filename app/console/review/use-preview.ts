import { useLayoutEffect, useState } from 'preact/hooks';
import type { DecisionPreview } from '../../../src/api/deciding.ts';
import { asProblem, type Problem, pathOf, post } from '../data/api.ts';

const TYPING_PAUSE_MS = 250;
const RETRY_MS = 2000;

export interface Tried {
  preview?: DecisionPreview;
  problem?: Problem;
}

/** What the server says of this edit, and never of an earlier one. Nothing is asked while `input` is undefined. */
export function usePreview(reviewId: string, input: unknown): Tried {
  const json = JSON.stringify(input);
  const [tried, setTried] = useState<Tried & { json: string }>();
  useLayoutEffect(() => {
    if (input === undefined) return undefined;
    let isWanted = true;
    async function ask(): Promise<void> {
      const path = `${pathOf('reviews', reviewId)}/preview`;
      const answer: Tried = await post<DecisionPreview>(path, { decision: 'edit', input }).then(
        (preview) => ({ preview }),
        (error: unknown) => ({ problem: asProblem(error) }),
      );
      if (!isWanted) return;
      setTried({ ...answer, json });
      if (answer.problem?.code === 'unavailable') timer = setTimeout(() => void ask(), RETRY_MS);
    }
    let timer = setTimeout(() => void ask(), TYPING_PAUSE_MS);
    return () => {
      isWanted = false;
      clearTimeout(timer);
    };
  }, [json]);
  return tried && tried.json === json ? tried : {};
}
