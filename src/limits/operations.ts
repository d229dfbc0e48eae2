import { HOUR_MS, MINUTE_MS, SECOND_MS } from '../time/duration.ts';

/** Limits that operators and testers meet. */
export const operationLimits = {
  // Deployments
  /** A worker's `--concurrency`. The worker does not start. */
  concurrency: 100_000,
  /** The shortest `BELAY_SECRET`. A process with a shorter one does not start. */
  shortestSecretChars: 32,
  /** The shortest `retention.runs`. A shorter one is refused, since a bare number counts milliseconds. */
  shortestRetentionMs: HOUR_MS,
  /** Runs that a worker deletes in a second. The rest wait. */
  removalBatch: 100,
  /** A migration's wait for a table. It is tried again. */
  migrationLockMs: 5 * SECOND_MS,
  /** Attempts at a migration. It is rolled back, and the command or process ends. */
  migrationAttempts: 5,
  /** Journals that a process keeps in memory. The others are read from Postgres in full. */
  journalCacheBytes: 32 * 1024 * 1024,
  /** How long it keeps one. The journal is read again. */
  journalCacheMs: 15 * MINUTE_MS,
  /** How long `/readyz` waits for Postgres or Temporal. The process is not ready. */
  readinessMs: 2 * SECOND_MS,
  /** How long a scrape waits for its gauges. They are left out. */
  gaugesMs: 5 * SECOND_MS,
  /** What a gauge counts. It stays at this value. */
  gaugeRows: 100_000,
  /** How long a stopping process waits to send its last spans. They are lost. */
  traceFlushMs: 5 * SECOND_MS,
  /** One check of `belay doctor`. The check fails. */
  doctorCheckMs: 10 * SECOND_MS,
  /** Loading the config in `belay doctor`. The check fails. */
  doctorConfigMs: MINUTE_MS,

  // Releases and tuning
  /** Runs on which a canary is judged. Older ones are left out. */
  canaryRuns: 50_000,
  /** A monitor's check of one run. It is recorded as an error. */
  monitorTimeoutMs: MINUTE_MS,
  /** Attempts to monitor or shadow one run. The run is left out, and an error is logged. */
  followUpAttempts: 3,
  /** Observations that `belay calibrate` reads for one gate. Older ones are left out. */
  calibrationItems: 500_000,
  /** Lines in a log for `belay backtest`. The log is refused. */
  logLines: 2_000_000,
  /** One line of that log. The log is refused. */
  logLineBytes: 32 * 1024 * 1024,

  // Drills and suites
  /** A drill's `--expires`. The command is refused. */
  drillMs: 12 * HOUR_MS,
  /** A drill's inputs, and the `--runs` of one command. The command is refused. */
  drillRuns: 10_000,
  /** A run's waits for writes to settle, in multiples of its deadline. They count as its own time, so it is stuck. */
  drillSettlingDeadlines: 10,
  /** Fault rules of one run. 422. */
  drillRules: 500,
  /** How long a drill outlives the command that runs it. It expires, and injects no more faults. */
  drillLeaseMs: 30 * SECOND_MS,
  /** How long a fault holds a run while the drill acts, for instance to start a second run. The run goes on. */
  drillHoldMs: 2 * MINUTE_MS,
  /** One case file. The file is refused. */
  caseFileBytes: 16 * 1024 * 1024,
  /** Cases in a suite. The command is refused. */
  suiteCases: 10_000,
  /** Calls that the chaos proxy or interceptor remembers. The runs that were idle longest start afresh. */
  chaosCallsKept: 50_000,
  /** A request through the chaos proxy, or a reply that it reads whole. 413 for the request, and 502 for the reply. */
  proxyBodyBytes: 32 * 1024 * 1024,
  /** Connections to the chaos proxy. Others are dropped. */
  proxyConnections: 500,
  /** How long the proxy waits for a silent upstream. 502. */
  proxySilenceMs: 30 * MINUTE_MS,
  /** The proxy's copy of conversations in the Responses API. The least recently used are forgotten. */
  proxyMemoryBytes: 256 * 1024 * 1024,
} as const;
