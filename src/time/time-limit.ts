import { BelayError } from '../errors/errors.ts';
import { formatDuration } from './duration.ts';

interface TimeLimit {
  /** What is being waited for, to begin the error's sentence. */
  label: string;
  ms: number;
  signal?: AbortSignal;
  /** Is asked whenever the time is up, and may grant more. */
  moreTime?: () => Promise<number> | undefined;
}

/** Stops waiting at the limit even if `work` ignores its signal, and throws `call_timeout`. */
export async function withTimeLimit<T>(
  { label, ms, signal: outer, moreTime }: TimeLimit,
  work: (signal: AbortSignal) => T | PromiseLike<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  const abandoned = new Promise<never>((_, reject) => {
    controller.signal.addEventListener('abort', () => reject(controller.signal.reason));
  });
  let timer: ReturnType<typeof setTimeout> | undefined = setTimeout(timeIsUp, ms);
  function timeIsUp(): void {
    const asked = moreTime?.();
    if (asked) void asked.then(putOff, () => putOff(0));
    else putOff(0);
  }
  function putOff(moreMs: number): void {
    if (!timer) return;
    if (moreMs > 0) timer = setTimeout(timeIsUp, moreMs);
    else controller.abort(new BelayError('call_timeout', `${label} did not answer within ${formatDuration(ms)}.`));
  }
  const passOn = (): void => controller.abort(outer?.reason);
  outer?.addEventListener('abort', passOn);
  try {
    return await Promise.race([abandoned, (async () => work(controller.signal))()]);
  } finally {
    clearTimeout(timer);
    timer = undefined;
    outer?.removeEventListener('abort', passOn);
  }
}
