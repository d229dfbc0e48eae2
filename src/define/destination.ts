// What a route returns, and the two destinations that let time pass: `to.wait` and `to.sleep`.
import { idSchema } from '../api/identity.ts';
import { HISTORIES, type History, WAIT_STEP } from '../record/message.ts';
import { after, type Duration, LONGEST_MS } from '../time/duration.ts';
import { isRecord } from '../values/json.ts';
import { DefinitionChecks } from './checks.ts';

/** Where a route sends the run. Only `to` makes one. */
export interface Destination {
  readonly '~destination': true;
  /** @internal A step's name, or one of `BUILT_IN_STEPS`. */
  readonly to: string;
  /** @internal */
  readonly payload: unknown;
  /** @internal */
  readonly next?: string;
  /** @internal */
  readonly handOff?: HandOff;
  /** @internal For how many milliseconds, or until when. */
  readonly sleep?: number | Date;
  /** @internal Of a `to.wait`. */
  readonly timeoutMs?: number;
}

/** What an agent knows when the run comes to it, beside its message and the run's input. */
export interface HandOff {
  /**
   * Of what has happened without it. `none`: only messages that nobody has read. `messages`: all of the user's.
   * `conversation`: also what agents have replied. `everything`: also their calls and results.
   * Default `conversation` for a conversational agent, and `messages` for any other.
   */
  history?: History;
  /** Whether it keeps its own turns from the step's earlier visits. Default true. */
  remember?: boolean;
}

/** @internal */
export function handOffTo(step: string, options: HandOff): HandOff {
  const checks = new DefinitionChecks('Call', `to.${step}`, { anyName: true });
  checks.options(options, ['history', 'remember']);
  const history = options.history && checks.oneOf('history', options.history, HISTORIES);
  return { history, remember: checks.flag('remember', options.remember ?? true) };
}

/** What the step after a `to.wait` gets if no event came in time. No event's payload can have this field. */
export interface TimedOut {
  timedOut: true;
}

export interface Waits<Then> {
  /** Waits for an event of this name, and holds no worker. The step `then` gets its payload, or `{ timedOut: true }`. */
  wait: (options: { event: string; timeout: Duration; then: Then }) => Destination;
  /** Goes to the destination after this long, or at this time: `to.sleep('3d', to.remind(output))`. */
  sleep: (time: Duration | Date, destination: Destination) => Destination;
}

/** @internal */
export const waits: Waits<string> = {
  wait(options) {
    const checks = new DefinitionChecks('Call', 'to.wait', { anyName: true });
    if (!isRecord(options)) checks.fail('it takes { event, timeout, then }.');
    checks.options(options, ['event', 'timeout', 'then']);
    const { event, timeout, then } = options;
    const problem = idSchema.safeParse(event).error?.issues[0]?.message;
    if (problem) checks.fail(`event must be the name of an event. ${problem}.`);
    if (typeof then !== 'string') checks.fail('then must name a step.');
    const timeoutMs = checks.duration('timeout', timeout);
    return { '~destination': true, to: WAIT_STEP, payload: event, next: then, timeoutMs };
  },

  sleep(time, destination) {
    const checks = new DefinitionChecks('Call', 'to.sleep', { anyName: true });
    if (!destination?.['~destination'] || destination.sleep !== undefined) {
      checks.fail("it takes a time and one other destination, as in to.sleep('1h', to.done(output)).");
    }
    if (!(time instanceof Date)) return { ...destination, sleep: checks.duration('the time', time) };
    if (!(time.getTime() - Date.now() <= LONGEST_MS)) checks.fail('the date must be valid, and within ten years.');
    return { ...destination, sleep: time };
  },
};

/** @internal When the visit that a destination opens may begin, and when its wait for an event ends. */
export function timesOf(
  { sleep, timeoutMs }: Pick<Destination, 'sleep' | 'timeoutMs'>,
  now: Date,
): { until?: string; deadline?: string } {
  const start = after(now, Math.max(0, sleep instanceof Date ? sleep.getTime() - now.getTime() : (sleep ?? 0)));
  return {
    until: sleep === undefined ? undefined : start.toISOString(),
    deadline: timeoutMs === undefined ? undefined : after(start, timeoutMs).toISOString(),
  };
}
