import type { VNode } from 'preact';
import { HOUR_MS, MINUTE_MS } from '../../../src/time/duration.ts';
import { useNowMs } from '../data/identity.ts';
import { countdown, dateAndTime, elapsed, period } from '../text/time.ts';

export function TimeLeft({ until }: { until: string }): VNode {
  const leftMs = Date.parse(until) - useNowMs();
  const urgency = leftMs < 15 * MINUTE_MS ? 'bad' : leftMs < HOUR_MS ? 'warn' : '';
  return (
    <time class={`time-left ${urgency}`} dateTime={until} title={dateAndTime(until)}>
      {leftMs > 0 ? `${countdown(leftMs)} left` : 'Time is up'}
    </time>
  );
}

export function Ago({ at }: { at: string }): VNode {
  const agoMs = useNowMs() - Date.parse(at);
  return (
    <time dateTime={at} title={dateAndTime(at)}>
      {agoMs < MINUTE_MS ? 'just now' : `${period(agoMs < HOUR_MS ? agoMs : agoMs - (agoMs % HOUR_MS))} ago`}
    </time>
  );
}

/** It goes on counting until there is an end. */
export function Elapsed({ from, until }: { from: string; until?: string }): VNode {
  const nowMs = useNowMs();
  return <>{until ? elapsed(Date.parse(until) - Date.parse(from)) : countdown(nowMs - Date.parse(from))}</>;
}
