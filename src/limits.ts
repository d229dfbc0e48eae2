import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from './time/duration.ts';

/** Fixed limits. `docs/limits.md` gives the outcome of reaching each. */
export const limits = {
  requestBytes: 1024 * 1024,
  /** Any one value that is stored: a tool's result, a receipt, a snapshot, a step's output. */
  valueBytes: 8 * 1024 * 1024,
  /** One image or PDF, those of one request or result, and those of a run. */
  fileBytes: 10 * 1024 * 1024,
  filesAtOnce: 20,
  fileBytesAtOnce: 20 * 1024 * 1024,
  filesPerRun: 200,
  fileBytesPerRun: 100 * 1024 * 1024,
  /** Of a request with files, which are a third larger as base64. All else in it is held to `requestBytes`. */
  requestWithFilesBytes: 28 * 1024 * 1024,
  jsonDepth: 64,
  idChars: 200,
  errorChars: 2000,
  reasonChars: 20_000,
  pageItems: 200,
  messagesPerRun: 1000,
  /** Of an event that is sent for a `to.wait`: its size, and how long it is kept for the runs that were open. */
  eventPayloadBytes: 256 * 1024,
  sentEventKeptMs: 7 * DAY_MS,
  /** How long before a run's start it may have come, if no other run has taken it. */
  eventBeforeRunMs: 10 * MINUTE_MS,
  /** Of one name in one tenant. */
  untakenEvents: 1000,
  /** A set of schedules counts for this long after its last worker was heard from, and is compared with Temporal this often. */
  scheduleLeaseMs: MINUTE_MS,
  scheduleSyncMs: MINUTE_MS,
  /** What a worker has said of its policy counts for this long. */
  workerLeaseMs: MINUTE_MS,
  callsPerTurn: 64,
  /** Agents in one chain of calls, the first included, and those that one agent has at work at once. */
  agentDepth: 5,
  agentsAtOnce: 10,
  /** Of a model's reply, unless the agent has `settings.maxOutputTokens`. */
  replyTokens: 8192,
  planSteps: 100,
  eachItems: 1000,
  /** Earlier calls of a user's workflow whose output is known again when it is handed on. */
  callsRecalled: 100,
  /** Of an outside agent: the messages that come with one call, and the latest results of its conversation that are evidence. */
  sentMessages: 2000,
  callsKnown: 1000,
  callsKnownBytes: 16 * 1024 * 1024,
  undosPerRequest: 1000,
  retriesPerRun: 100,
  /** How much of one result a model is shown: at first, and when the prompt has to shrink. */
  shownResultChars: [64_000, 8000, 1000],
  /** What a verifier is shown: of a write's input, receipt or error, and of the conversation's last lines. */
  verifiedValueChars: 1000,
  verifiedLines: 20,
  /** The writes of dropped turns that a model is reminded of one by one. The rest are counted. */
  writesRecalled: 30,
  /** A memory entry's text, its value as JSON, and a query. */
  memoryTextChars: 4000,
  memoryNameChars: 100,
  memoryScopeChars: 300,
  memoryResults: 50,
  memoryNamedValues: 200,
  memoryDimensions: 4096,
  /** A search by meaning compares this many of a scope's newest entries. */
  memoryVectorsScanned: 1000,
  /** What a worker keeps of journals that it has read: in all, from what size of journal on, and for how long. */
  journalCacheBytes: 32 * 1024 * 1024,
  journalCachedFromBytes: 8 * 1024,
  journalCacheMs: 15 * MINUTE_MS,
  /** That one request waits for a run to come to rest. */
  runWaitMs: 25 * SECOND_MS,
  /** The same for an outside agent's call, unless it says otherwise. */
  callWaitMs: 20 * SECOND_MS,
  /** That a framework's tool waits for the API to come back: during a call, and during a review. It looks at least this often. */
  callOutageMs: 5 * SECOND_MS,
  resumeOutageMs: 5 * MINUTE_MS,
  resumeLookMs: 5 * SECOND_MS,
  identicalCalls: 3,
  /** Kept on each side of a quote. */
  quoteContextChars: 400,
  /** Of one text, that guards search for dates in words. Dates in ISO form are found in text of any length. */
  proseChars: 20_000,
  /** A longer link is traced by its host, and by what stands before its query. */
  linkChars: 500,
  /** With more short values or more text than this hidden from a reader, all of the run's content is. */
  maskedValues: 2000,
  maskedChars: 500_000,
  /** A browser session, from sign-in. Use does not lengthen it. */
  sessionMs: 12 * HOUR_MS,
  sessionsPerName: 200,
  signInLinkMs: 15 * MINUTE_MS,
  /** From leaving for the OIDC issuer to coming back. */
  signOnMs: 10 * MINUTE_MS,
  signInBytes: 4096,
  failedSignInsPerMinute: 20,
  returnPathChars: 2000,
  /** From an OIDC issuer. */
  rolesPerCaller: 500,
  /** A token's last use is written at most this often. */
  tokenUseMs: MINUTE_MS,
  /** For routes, function steps, snapshots and, by default, read tools. */
  readAttempts: 3,
  stepTimeoutMs: 5 * MINUTE_MS,
  guardTimeoutMs: 10 * SECOND_MS,
  schemaTimeoutMs: 30 * SECOND_MS,
  /** A callback that has blocked the event loop for no longer than this is not blamed, however short its time limit. */
  harmlessBlockMs: SECOND_MS,
  /** Of the pool's 20 connections: what transactional actions may hold in all, and what one of them may. */
  transactionalConnections: 10,
  connectionsPerAction: 5,
  retryAfterMs: 10 * MINUTE_MS,
  /** A longer wait for a provider or a throttle is left to a Temporal timer, which holds no worker. */
  waitInPlaceMs: 2 * SECOND_MS,
  /** The largest `concurrency` and `rate` of a throttle, and its longest `per` and `maxWait`. */
  throttleCalls: 10_000,
  throttleMs: 7 * DAY_MS,
  /** A worker that is not heard from for this long loses its slots. */
  slotLeaseMs: 10 * SECOND_MS,
  /** Agents with no fallback wait for an open breaker, until a probe fails this long after it opened. */
  breakerWaitMs: 10 * MINUTE_MS,
  /** The waits before Belay retries an escalation that a model's outage caused. After the last, it is left to a person. */
  outageRetryMs: [1, 5, 15, 60].map((minutes) => minutes * MINUTE_MS),
  /** Workers that die on one step with nothing recorded in between. */
  crashesPerStep: 5,
  /** How long work is kept apart once it has lost two workers in a row, three, and more. */
  suspectTurnMs: [SECOND_MS, 5 * SECOND_MS, MINUTE_MS],
  /** That such work waits for the writes in flight, and that a write waits for it. */
  suspectWaitMs: 5 * SECOND_MS,
  /** Workflows in which one look searches for the activities of a lost worker. */
  takeoverWorkflows: 5000,
  /** Rounds of reading the state before an approved write is given up. */
  recheckRounds: 7,
  /** How long a write counts for later runs on its subject, and how soon the same request again is taken for a redelivery. */
  recentWriteMs: DAY_MS,
  redeliveryMs: 10 * MINUTE_MS,
  /** How long a write waits for another that holds its business key or resource. */
  blockedMs: 7 * DAY_MS,
  /** A snapshot taken later than this after a write may hold other people's changes, so none is taken. */
  afterSnapshotMs: MINUTE_MS,
  /** How often a canary is judged, and on how many of the latest runs. */
  canaryCheckMs: 10 * SECOND_MS,
  canaryRuns: 50_000,
  rollbackReasonChars: 500,
  monitorTimeoutMs: MINUTE_MS,
  /** Workers that are lost while they monitor one run, before it is left out. */
  followUpAttempts: 3,
  drillMs: 12 * HOUR_MS,
  /** A drill expires this long after its runner was last heard from. */
  drillLeaseMs: 30 * SECOND_MS,
  /** How long a fault holds a run for the drill to act on its cue. */
  drillHoldMs: 2 * MINUTE_MS,
  drillRules: 500,
  drillRuns: 10_000,
  /** Calls that the chaos proxy or interceptor remembers. Beyond them, the runs that were idle longest start afresh. */
  chaosCallsKept: 50_000,
  /** Of a request for a model through the chaos proxy, and of a reply that it holds back. */
  proxyBodyBytes: 32 * 1024 * 1024,
  proxyConnections: 500,
  /** Of the Responses API's conversations, which the chaos proxy keeps a copy of. */
  proxyMemoryBytes: 256 * 1024 * 1024,
  /** That the chaos proxy waits for its upstream to say anything. */
  proxySilenceMs: 30 * MINUTE_MS,
  /** To reach an MCP server and list its tools, and to list them again. Together less than a call's default time-out. */
  mcpConnectMs: 20 * SECOND_MS,
  mcpListMs: 5 * SECOND_MS,
  /** How old a list of tools a read may rely on. */
  mcpListKeptMs: MINUTE_MS,
  /** That a call waits for an access token, and that discovery or a request for one may go on regardless. */
  mcpTokenWaitMs: 10 * SECOND_MS,
  mcpIssuerMs: 20 * SECOND_MS,
  /** How long before its end a token is renewed, and how long one process has to renew a login and store it. */
  mcpRenewEarlyMs: MINUTE_MS,
  mcpRenewTurnMs: MINUTE_MS,
  /** That `belay mcp login` waits for the browser. */
  mcpLoginMs: 10 * MINUTE_MS,
  mcpTools: 1000,
  mcpMessageBytes: 16 * 1024 * 1024,
  /** Between closing a server's input, SIGTERM and SIGKILL. */
  mcpExitMs: 2 * SECOND_MS,
  /** That a call of Belay's own MCP server waits for its outcome. Most clients give up after a minute, and some after half. */
  mcpWaitMs: 20 * SECOND_MS,
  /** The same for a read. It ends the wait for one that no worker takes up. */
  mcpReadMs: 10 * MINUTE_MS,
  /** That a `belay dev` in the background stays up with no client and no open run. */
  backgroundIdleMs: HOUR_MS,
  /** Of one case file. */
  caseFileBytes: 16 * 1024 * 1024,
  suiteCases: 10_000,
  claimMs: 10 * MINUTE_MS,
  idempotencyKeyMs: DAY_MS,
  /** That a search looks in: the characters of one input, title or message, and the different words of a whole run. */
  searchedChars: 2000,
  searchedWords: 5000,
  /** A search ends once this many rows have matched only by what is hidden from its reader. */
  hiddenMatches: 1000,
  runTitleChars: 160,
  /** The most strands that one worker can be told to work on at once. */
  concurrency: 100_000,
  /** A run is said to be neglected once it has been due for `pickUpMs`, or at work with no news for `silenceMs`. */
  pickUpMs: 10 * SECOND_MS,
  silenceMs: 2 * MINUTE_MS,
  /** The most reasons that are given for one run's standing still. */
  causes: 10,
  /** Open event streams of one API process. Each ends after `streamMs`, so that its credentials are checked again. */
  streams: 1000,
  streamMs: MINUTE_MS,
  /** Of those: what one caller may have, and one that acts for users, such as a chat's backend. */
  streamsPerCaller: 100,
  streamsPerBackend: 800,
  /** A reader that has taken nothing for this long is cut off, within as long again. */
  streamStallMs: 10 * SECOND_MS,
  /** What all streams hold that their readers have not taken. */
  unsentStreamBytes: 64 * 1024 * 1024,
  /** Streams that read Postgres at once, and about how much of a journal each reads at a time. */
  streamUpdates: 4,
  streamPageBytes: 128 * 1024,
  /** A reply that is being streamed is stored at most this often, and no further than this. */
  draftEveryMs: 100,
  draftChars: 100_000,
  /** Of a request to a chat's handler. A page sends all its messages each time, with the files that it has not reloaded. */
  chatRequestBytes: 64 * 1024 * 1024,
  /** That a chat's stream waits for the API to come back. */
  chatOutageMs: MINUTE_MS,
  /** Open streams of one chat, in one process. */
  streamsPerChat: 10,
  webhooks: 50,
  webhookTimeoutMs: 15 * SECOND_MS,
  /** The wait after each failed attempt. The attempt after the last wait is the last. */
  webhookRetryMs: [5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400].map((s) => s * SECOND_MS),
  webhookRetryAfterMs: HOUR_MS,
  /** Of each text in a webhook, and how many of a review's reasons it holds. */
  webhookTextChars: 500,
  webhookReasons: 5,
  eventDataBytes: 4096,
  /** Then an event is deleted, with its deliveries. */
  eventKeptMs: 7 * DAY_MS,
  /** How long a migration waits for a table, and how often it tries. */
  migrationLockMs: 5 * SECOND_MS,
  migrationAttempts: 5,
  /** Runs that are removed in one transaction, and that one request erases before it leaves the rest to workers. */
  removalBatch: 100,
  /** Past writes that a new total counts in one transaction. */
  countedBatch: 200,
  shortestSecretChars: 32,
  erasedPerRequest: 1000,
  /** How soon a run that was still needed is looked at again. */
  erasureLookMs: MINUTE_MS,
  retentionLookMs: DAY_MS,
  /** A bare number counts milliseconds, so "90" must not pass for 90 days. */
  shortestRetentionMs: HOUR_MS,
  /** That `/readyz` waits for a server, and that a scrape waits for its gauges. */
  readinessMs: 2 * SECOND_MS,
  gaugesMs: 5 * SECOND_MS,
  /** That a starting API, or a worker that has failed, waits for Temporal to say what is wrong. */
  temporalCheckMs: 5 * SECOND_MS,
  /** For each check of `belay doctor`, and for loading the config, which compiles it. */
  doctorCheckMs: 10 * SECOND_MS,
  doctorConfigMs: MINUTE_MS,
  /** A gauge counts no further. */
  gaugeRows: 100_000,
  /** That a stopping process waits for its last spans to be sent. */
  traceFlushMs: 5 * SECOND_MS,
  tracestateChars: 512,
  loggedFrames: 10,
  reviewMs: 7 * DAY_MS,
  /** `belay calibrate` reads the newest observations of a gate, up to this many. */
  calibrationItems: 500_000,
  /** Of a log that `belay backtest` reads. */
  logLines: 2_000_000,
  logLineBytes: 32 * 1024 * 1024,
} as const;
