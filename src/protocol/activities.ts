// All that passes through Temporal: references, never data. Workflow code imports this file, so it imports nothing.

export const RUN_WORKFLOW = 'belayRun';
export const UNDO_WORKFLOW = 'belayUndo';
export const SCHEDULE_WORKFLOW = 'belaySchedule';
/** Carries nothing. It only says that Postgres is worth reading again. */
export const WAKE_SIGNAL = 'belayWake';

/** A run is one strand of steps, and a branch for each item of an `each`, member of a `parallel` or call of an agent. */
export const MAIN_STRAND = 'main';

export interface StrandRef {
  runId: string;
  strand: string;
}

export interface Thought extends StrandRef {
  /** A branch then stops before its next model call or function step, and waits for a lane. */
  withoutLane?: true;
}

export interface ActionRef {
  actionId: string;
}

export interface Firing {
  schedule: string;
  /** When it was due. */
  atMs: number;
}

/** Nothing to do until a wake-up, or until `ms` have passed. */
export interface Wait {
  do: 'wait';
  ms?: number;
  /** Of a branch: it also goes on once it is given a lane. */
  forLane?: true;
  /** For Temporal's UI. One of Belay's own words, such as `review`. */
  waitingFor?: string;
}

export interface Stop {
  do: 'stop';
  /** For Temporal's UI: how the run has closed. */
  status?: string;
}

/** Have `belayAct` move this ledger row: on `queue`, or else on the workflow's own task queue. */
export interface Act extends ActionRef {
  do: 'act';
  queue?: string;
}

/** Move these strands, `max` at a time. */
export interface Branch {
  do: 'branch';
  strands: string[];
  max: number;
  /** Version 0.1.0 gave none, and its workflows look for news only once no branch moves. */
  news?: News;
  /** Of their parent. */
  epoch?: number;
  /** Move only those that have been woken, and give them no lane. */
  withoutLanes?: true;
}

/** The branches that have been woken, and in how long the next timer of another ends. */
export interface News {
  woken: string[];
  ms?: number;
}

/** Asks for the news of the branches whose names begin with `within`. `epoch` is that of the main strand. */
export interface Look {
  runId: string;
  within: string;
  epoch?: number;
}

/** Temporal allows a workflow 2,000 pending activities, and each one lengthens its history. */
export const BRANCHES_AT_ONCE = 500;

/** How many of the branches move at once, and how many activities each may have pending, with branches of its own. */
export function lanesFor(max: number, room = BRANCHES_AT_ONCE): { lanes: number; roomOfEach: number } {
  const lanes = Math.min(max, room);
  return { lanes, roomOfEach: lanes && Math.floor(room / lanes) };
}

/** `again`: this worker is letting go or has no room, and the next one goes on from the journal. */
export type Next = Wait | Stop | Act | Branch | { do: 'again'; afterMs?: number };

export interface Activities {
  belayThink(this: void, strand: Thought): Promise<Next>;
  belayLook(this: void, look: Look): Promise<News>;
  belayAct(this: void, action: ActionRef): Promise<Wait | Stop | Act>;
  belayFire(this: void, firing: Firing): Promise<void>;
}

/** Where workers that hold no write credentials send writes and undos. */
export function writeQueueOf(taskQueue: string): string {
  return `${taskQueue}-writes`;
}

/** A workflow's second argument. Workflow code can read no settings. */
export interface Pace {
  /** How long Temporal waits for a sign from an activity. A dead worker is found sooner, by its lease. */
  heartbeatTimeoutMs: number;
  /** After how many events it continues as new. Default 1,000. */
  historyEvents?: number;
}

export const USUAL_PACE: Pace = { heartbeatTimeoutMs: 40_000 };
