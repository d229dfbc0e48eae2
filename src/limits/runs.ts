import { DAY_MS, MINUTE_MS, SECOND_MS } from '../time/duration.ts';

/** Limits on what a run does. */
export const runLimits = {
  // Steps
  /**
   * A model's reply, a tool's result, a snapshot, a receipt or a step's output. The call or step fails. A write stays
   * applied, but its receipt is not kept.
   */
  valueBytes: 8 * 1024 * 1024,
  /** An error's text, and a question from your own workflow. The text is cut, and the question is refused. */
  errorChars: 2000,
  /** A route or a function step. The run fails. */
  stepTimeoutMs: 5 * MINUTE_MS,
  /** Attempts at a route, a function step or a snapshot. The run fails, or the snapshot counts as unreadable. */
  readAttempts: 3,
  /** A schema's check of one value. The value is refused. */
  schemaTimeoutMs: 30 * SECOND_MS,
  /** Items in an `each`. An escalation, or 422 at the start of a run. */
  eachItems: 1000,
  /** Writes in a plan. An escalation, or `invalid_request` in your own workflow. */
  planSteps: 100,
  /** Workers that die on one step without making progress. An escalation. */
  crashesPerStep: 5,
  /**
   * Earlier calls of your own workflow whose converted output Belay recognises when you pass it on. An older output
   * counts as new input.
   */
  callsRecalled: 100,

  // Agents and models
  /** Calls in one turn. None is run, and the model is told. */
  callsPerTurn: 64,
  /**
   * Turns that repeat the same call. For a read with the same result, a turn without tools and then an escalation. For
   * a write, an escalation.
   */
  identicalCalls: 3,
  /** Agents in one chain of calls, including the first. The definition is refused. */
  agentDepth: 5,
  /** Agents that one turn has working at once. The others wait. */
  agentsAtOnce: 10,
  /** Tokens in a reply, unless you set `settings.maxOutputTokens`. The model is asked again. */
  replyTokens: 8192,
  /** How much of one result a model sees: at first, and as the prompt has to shrink. The result is abridged. */
  shownResultChars: [64_000, 8000, 1000],
  /** Writes from trimmed turns that a model is reminded of. The rest are only counted. */
  writesRecalled: 30,
  /** What a verifier sees of a write's input, receipt or error. The value is abridged. */
  verifiedValueChars: 1000,
  /** Lines of the conversation that a verifier sees. Earlier ones are left out. */
  verifiedLines: 20,
  /** A wait that a rate-limited provider asks for. The fallback takes over. */
  retryAfterMs: 10 * MINUTE_MS,
  /**
   * How long an agent with no fallback waits for an open circuit breaker. An escalation, at the next failed request.
   */
  breakerWaitMs: 10 * MINUTE_MS,
  /**
   * The waits before Belay retries an escalation that a model's outage caused, unless the policy sets
   * `escalations.retryAfter`. It stays open for a person.
   */
  outageRetryMs: [1, 5, 15, 60].map((minutes) => minutes * MINUTE_MS),
  /** A throttle's `concurrency` and `rate`. The definition is refused. */
  throttleCalls: 10_000,
  /** A throttle's `per` and `maxWait`. The definition is refused. */
  throttleMs: 7 * DAY_MS,

  // Writes and reviews
  /** A guard. It is called once more, and then denies. */
  guardTimeoutMs: 10 * SECOND_MS,
  /** The part of a text in which guards look for dates in words. Only ISO dates are found in the rest. */
  proseChars: 20_000,
  /** A link whose source is traced in full. It is traced by its host and the part before its query. */
  linkChars: 500,
  /** Attempts to read an approved write's snapshot again. The write is denied. */
  recheckRounds: 7,
  /** How long a write counts as a repeat for later runs on its subject. The same write is a new one. */
  recentWriteMs: DAY_MS,
  /**
   * How long an identical request counts as a second delivery of the first. A person is asked about its repeated write.
   */
  redeliveryMs: 10 * MINUTE_MS,
  /** A write's wait for another that holds its business key or resource. The write is denied. */
  blockedMs: 7 * DAY_MS,
  /** Transactional actions at once in a process, which has 20 connections. The others wait. */
  transactionalConnections: 10,
  /** Of those, calls of one action. The others wait. */
  connectionsPerAction: 5,
  /** A review with no `within`. It is rejected. Reviews of unknown outcomes, failed undos and audits never expire. */
  reviewMs: 7 * DAY_MS,
  /** A reviewer's claim on a review. The claim lapses. */
  claimMs: 10 * MINUTE_MS,
  /** Short values of a run that are hidden from a reader. All of the run's content is hidden. */
  maskedValues: 2000,
  /** Text of a run that is hidden from a reader. All of the run's content is hidden. */
  maskedChars: 500_000,

  // Memory
  /** An entry's text, its value as JSON, or a query. The call is refused, but `search` cuts a query. */
  memoryTextChars: 4000,
  /** An entry's name. The call is refused. */
  memoryNameChars: 100,
  /** What a `scope` function returns. The call fails. */
  memoryScopeChars: 300,
  /** A memory's `limit`. The definition is refused. */
  memoryResults: 50,
  /** Named values that are read from one scope. The oldest are left out. */
  memoryNamedValues: 200,
  /** Dimensions of an embedding. The call fails. */
  memoryDimensions: 4096,
  /** Entries that a search by meaning compares. Older ones are not searched. */
  memoryVectorsScanned: 1000,
} as const;
