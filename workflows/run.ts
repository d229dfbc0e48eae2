// Belay's workflows. Those of a run and of an undo call activities until they say stop, and sleep in between.
import { defineSearchAttributeKey } from '@temporalio/common';
import {
  ActivityCancellationType,
  type ActivityOptions,
  condition,
  continueAsNew,
  defineSignal,
  proxyActivities,
  setCurrentDetails,
  setHandler,
  sleep,
  workflowInfo,
} from '@temporalio/workflow';
import {
  type Act,
  type ActionRef,
  type Activities,
  type Branch,
  lanesFor,
  MAIN_STRAND,
  type Next,
  type Pace,
  type Stop,
  type StrandRef,
  type Thought,
  USUAL_PACE,
  WAKE_SIGNAL,
  type Wait,
} from '../src/protocol/activities.ts';
import { Branches } from './branches.ts';

/** Every flow runs as this one workflow. It knows no step, prompt or policy, so deploys never break its replay. */
export function belayRun(main: StrandRef, pace: Pace = USUAL_PACE): Promise<string | undefined> {
  return drive(main, pace, (signals) => advance(main, pace, { signals }));
}

/** How many have come so far. Workflows share this module, so it must keep nothing of one. */
type Signals = () => number;

/** Moves a strand until it waits or ends. Only the main one has `signals`. `mustMove`: at least once, however long the history is. */
async function advance(
  ref: StrandRef,
  pace: Pace,
  { signals, room, mustMove = false }: { signals?: Signals; room?: number; mustMove?: boolean },
): Promise<Wait | Stop> {
  for (let isDue = mustMove; isDue || !historyIsLong(pace); isDue = false) {
    const read = signals?.() ?? 0;
    const next = await think(ref, pace);
    if (next.do === 'act') await act(next, pace);
    else if (next.do === 'branch' && next.news && signals) await moveBranches(ref, next, pace, { signals, read });
    else if (next.do === 'branch') await advanceBranches(ref, next, pace, room);
    else if (next.do !== 'again') return next;
  }
  return { do: 'wait', ms: 1 };
}

/** While branches move, a new history makes them all wait for the slowest, so it is put off. */
const LONGER_WITH_BRANCHES = 4;
/** Temporal ends a workflow at 51,200 events. */
const FULL_HISTORY_EVENTS = 20_000;

/** `read`: how many signals had come when the main strand read Postgres. */
function moveBranches(
  { runId }: StrandRef,
  branch: Branch,
  pace: Pace,
  { signals, read: readAtFirst }: { signals: Signals; read: number },
): Promise<void> {
  const longer = { ...pace, historyEvents: LONGER_WITH_BRANCHES * (pace.historyEvents ?? HISTORY_EVENTS) };
  let read = readAtFirst;
  return new Branches({
    think: (strand, withoutLane) => think({ runId, strand, withoutLane }, pace),
    act: (write) => act(write, pace),
    look(within) {
      read = signals();
      return activities(pace).belayLook({ runId, within, epoch: branch.epoch });
    },
    isSignalled: () => signals() > read,
    history() {
      if (workflowInfo().historyLength > FULL_HISTORY_EVENTS) return 'full';
      return historyIsLong(longer) ? 'long' : 'short';
    },
  }).move(branch);
}

/** How version 0.1.0 moved branches, which its open workflows replay. */
async function advanceBranches(parent: StrandRef, branch: Branch, pace: Pace, room?: number): Promise<void> {
  const { lanes, roomOfEach } = lanesFor(Math.min(branch.strands.length, branch.max), room);
  const queue = branch.strands.values();
  async function lane(): Promise<void> {
    // A new history begins at the main strand. If the way down filled it each time, the deepest branches would never move.
    let mustMove = parent.strand !== MAIN_STRAND;
    for (const strand of queue) {
      await advance({ runId: parent.runId, strand }, pace, { room: roomOfEach, mustMove });
      mustMove = false;
    }
  }
  await Promise.all(Array.from({ length: lanes }, lane));
}

/** Carries out one undo or finalisation. It stops while a person is asked, and their decision starts it again. */
export function belayUndo(action: ActionRef, pace: Pace = USUAL_PACE): Promise<string | undefined> {
  return drive(action, pace, () => act(action, pace));
}

const DUE_AT = defineSearchAttributeKey('TemporalScheduledStartTime', 'DATETIME');

/** One firing of a schedule. It ends once the run is stored, which then gets a workflow like any other. */
export function belaySchedule(schedule: string, pace: Pace = USUAL_PACE): Promise<void> {
  const { typedSearchAttributes, startTime } = workflowInfo();
  return activities(pace).belayFire({ schedule, atMs: (typedSearchAttributes.get(DUE_AT) ?? startTime).getTime() });
}

const wake = defineSignal(WAKE_SIGNAL);

/** A short history keeps replay cheap when another worker takes over. */
const HISTORY_EVENTS = 1000;

function historyIsLong({ historyEvents = HISTORY_EVENTS }: Pace): boolean {
  const { historyLength, continueAsNewSuggested } = workflowInfo();
  return continueAsNewSuggested || historyLength > historyEvents;
}

/**
 * Calls `advance` until it says stop, and sleeps in between until a signal or a timer. All state is in Postgres, so
 * the workflow can continue as new between any two calls. It returns the run's status, which Temporal's UI shows as the result.
 */
async function drive(
  ref: StrandRef | ActionRef,
  pace: Pace,
  advance: (signals: Signals) => Promise<Wait | Stop>,
): Promise<string | undefined> {
  let woken = false;
  let signals = 0;
  let status: string | undefined;
  setHandler(wake, () => {
    woken = true;
    signals++;
  });
  for (;;) {
    // Cleared before Postgres is read, so that news which comes during the read is not slept through.
    woken = false;
    setCurrentDetails('Running');
    const next = await advance(() => signals);
    if (next.do === 'stop') status = next.status ?? status;
    if (next.do === 'stop' && !woken) return status;
    if (historyIsLong(pace)) await continueAsNew(ref, pace);
    if (next.do === 'wait') await rest(next, () => woken);
  }
}

/** What it waits for is told in ways that add no event to the history. */
async function rest({ ms, waitingFor }: Wait, isWoken: () => boolean): Promise<void> {
  const summary = `Waiting for: ${waitingFor ?? 'a retry or a throttle'}`;
  setCurrentDetails(summary);
  await (ms === undefined ? condition(isWoken) : condition(isWoken, ms, { summary }));
}

// Temporal retries only for a lost worker or a lost database, so it never gives up. Attempts at models and targets are
// counted in Postgres, and every call inside an activity has its own time limit.
function activities(
  { heartbeatTimeoutMs }: Pace,
  options: Pick<ActivityOptions, 'taskQueue' | 'summary'> = {},
): Activities {
  return proxyActivities<Activities>({
    ...options,
    startToCloseTimeout: '24h',
    heartbeatTimeout: heartbeatTimeoutMs,
    retry: { initialInterval: '200ms', maximumInterval: '5s' },
    cancellationType: ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
  });
}

async function think(ref: Thought, pace: Pace): Promise<Next> {
  const next = await activities(pace, { summary: ref.strand }).belayThink(ref);
  if (next.do === 'again' && next.afterMs) await sleep(next.afterMs, { summary: 'Waiting for room on a worker' });
  return next;
}

/** A worker that sends no writes answers with the queue of those that do, so workflows need no setting of their own. */
async function act({ actionId, queue }: Omit<Act, 'do'>, pace: Pace): Promise<Wait | Stop> {
  const next = await activities(pace, { taskQueue: queue }).belayAct({ actionId });
  return next.do === 'act' ? act(next, pace) : next;
}
