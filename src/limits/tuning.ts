import { DAY_MS, MINUTE_MS, SECOND_MS } from '../time/duration.ts';

/** Inner timings and sizes, which no user has to plan for. The reference leaves them out. */
export const tuning = {
  /** A set of schedules counts for this long after its last worker was heard from. */
  scheduleLeaseMs: MINUTE_MS,
  /** How often schedules are compared with Temporal's. */
  scheduleSyncMs: MINUTE_MS,
  /** What a worker has said of its policy counts for this long. */
  workerLeaseMs: MINUTE_MS,
  /** A smaller journal is not worth caching. */
  journalCachedFromBytes: 8 * 1024,
  /** A framework's tool that waits for a review looks at least this often. */
  resumeLookMs: 5 * SECOND_MS,
  /** Kept on each side of a quote. */
  quoteContextChars: 400,
  /** A token's last use is written at most this often. */
  tokenUseMs: MINUTE_MS,
  /** A callback that has blocked the event loop for no longer than this is not blamed, however short its time limit. */
  harmlessBlockMs: SECOND_MS,
  /** A longer wait for a provider or a throttle is left to a Temporal timer, which holds no worker. */
  waitInPlaceMs: 2 * SECOND_MS,
  /** A worker that is not heard from for this long loses its slots in throttles. */
  slotLeaseMs: 10 * SECOND_MS,
  /** How long work is kept apart once it has lost two workers in a row, three, and more. */
  suspectTurnMs: [SECOND_MS, 5 * SECOND_MS, MINUTE_MS],
  /** How long such work waits for the writes in flight, and a write waits for it. */
  suspectWaitMs: 5 * SECOND_MS,
  /** Workflows in which one look searches for the activities of a lost worker. */
  takeoverWorkflows: 5000,
  /** A snapshot taken later than this after a write may hold other people's changes, so none is taken. */
  afterSnapshotMs: MINUTE_MS,
  /** How often a canary is judged. */
  canaryCheckMs: 10 * SECOND_MS,
  /** How long OAuth discovery or a request for a token may go on, even if no call waits for it any more. */
  mcpIssuerMs: 20 * SECOND_MS,
  /** How long before its end a token is renewed. */
  mcpRenewEarlyMs: MINUTE_MS,
  /** How long one process has to renew a login and store it. */
  mcpRenewTurnMs: MINUTE_MS,
  /** Between closing an MCP server's input, SIGTERM and SIGKILL. */
  mcpExitMs: 2 * SECOND_MS,
  /** The title by which lists show a run. */
  runTitleChars: 160,
  /** A run that has been due for this long is reported as neglected. */
  pickUpMs: 10 * SECOND_MS,
  /** So is one that has been at work for this long with no news. */
  silenceMs: 2 * MINUTE_MS,
  /** The most reasons that are given for why a run waits. */
  causes: 10,
  /** Streams that read Postgres at once. */
  streamUpdates: 4,
  /** About how much of a journal a stream reads at a time. */
  streamPageBytes: 128 * 1024,
  /** The details that Belay stores with an event for webhooks. */
  eventDataBytes: 4096,
  /** Past writes that a new total counts in one transaction. */
  countedBatch: 200,
  /** How soon erasure looks again at a run that was still needed. */
  erasureLookMs: MINUTE_MS,
  /** The same for retention. */
  retentionLookMs: DAY_MS,
  /** How long a starting API, or a worker that has failed, waits for Temporal to say what is wrong. */
  temporalCheckMs: 5 * SECOND_MS,
  /** A longer `tracestate` header is dropped. */
  tracestateChars: 512,
  /** Frames of a stack in a log line. */
  loggedFrames: 10,
} as const;
