import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../time/duration.ts';

/** Limits that callers of the HTTP API meet. */
export const apiLimits = {
  // Requests
  /**
   * A request's body, apart from files, and the options or result of a call from your own workflow. 413 `too_large`.
   */
  requestBytes: 1024 * 1024,
  /** Levels of nesting in any JSON value. 413, or the call fails. */
  jsonDepth: 64,
  /** An id, subject, role or name. 422. From single sign-on, a longer name gets 403, and a longer role is left out. */
  idChars: 200,
  /** The reason for a decision. 422. */
  reasonChars: 20_000,
  /** The reason for a canary's rollback. 422. */
  rollbackReasonChars: 500,
  /** Items in a page, and reviews in one bulk decision. 422. */
  pageItems: 200,
  /** A request's `waitMs`. 422. */
  runWaitMs: 25 * SECOND_MS,
  /** How long the answer to an `Idempotency-Key` is kept. The request is handled anew, but starts no second run. */
  idempotencyKeyMs: DAY_MS,
  /** Messages to one run. 413. */
  messagesPerRun: 1000,
  /** Retries of one run. 409. */
  retriesPerRun: 100,
  /** Writes in one undo of a subject. 413, and none is undone. */
  undosPerRequest: 1000,
  /** Runs that an erasure request erases at once. Workers erase the rest, starting a minute later. */
  erasedPerRequest: 1000,

  // Events for waiting runs
  /** An event's payload. 413. */
  eventPayloadBytes: 256 * 1024,
  /** Events of one name and tenant that no run has taken. 413. */
  untakenEvents: 1000,
  /** How long an event is kept for the runs that were open. No run gets it. */
  sentEventKeptMs: 7 * DAY_MS,
  /** How long before a run starts its event may arrive. The run does not get it. */
  eventBeforeRunMs: 10 * MINUTE_MS,

  // Files
  /** One image or PDF. 413, or the call fails. */
  fileBytes: 10 * 1024 * 1024,
  /** Files in one request or result. 413, or the call fails. */
  filesAtOnce: 20,
  /** Their total size. 413, or the call fails. */
  fileBytesAtOnce: 20 * 1024 * 1024,
  /** Files in one run. 413, or the call fails. */
  filesPerRun: 200,
  /** Their total size. 413, or the call fails. */
  fileBytesPerRun: 100 * 1024 * 1024,
  /** A request's body, with its files as base64. 413. */
  requestWithFilesBytes: 28 * 1024 * 1024,

  // Searching runs
  /** The searchable part of an input, title or message. The rest is not found. */
  searchedChars: 2000,
  /** Different searchable words in one run. Later writes and messages are not found. */
  searchedWords: 5000,
  /** Rows that match a search only in text that is hidden from the reader. The list ends there. */
  hiddenMatches: 1000,

  // Streams and chats
  /** Open streams of one API process. 503. */
  streams: 1000,
  /** Of those, one caller's. 503. */
  streamsPerCaller: 100,
  /** The same for a caller with `impersonate`. 503. */
  streamsPerBackend: 800,
  /** The life of a stream. It ends, and the client connects again, which checks its credentials. */
  streamMs: MINUTE_MS,
  /** How long a stream's reader may take nothing. It is cut off, within as long again. */
  streamStallMs: 10 * SECOND_MS,
  /** What all streams of a process hold for slow readers. Readers that lag are cut off. */
  unsentStreamBytes: 64 * 1024 * 1024,
  /** The streamed part of a reply. The rest comes with the finished reply. */
  draftChars: 100_000,
  /** The shortest time between updates of a streamed reply. Text waits for the next update. */
  draftEveryMs: 100,
  /** Open streams of one chat, in one process. 503. */
  streamsPerChat: 10,
  /** A request to a chat's handler, with all of the page's messages and files. 413. */
  chatRequestBytes: 64 * 1024 * 1024,
  /** How long a chat's stream waits for the API to come back. The stream fails. */
  chatOutageMs: MINUTE_MS,

  // Signing in
  /** A browser session, however much it is used. The person signs in again. */
  sessionMs: 12 * HOUR_MS,
  /** Sessions of one name. The oldest ends. */
  sessionsPerName: 200,
  /** The life of a sign-in link. `belay sign-in` prints another. */
  signInLinkMs: 15 * MINUTE_MS,
  /** Time spent at the identity provider. The person starts again. */
  signOnMs: 10 * MINUTE_MS,
  /** Roles from the identity provider. 403. */
  rolesPerCaller: 500,
  /** Failed sign-ins a minute from one address, in one process. 429 for the rest of that minute. */
  failedSignInsPerMinute: 20,
  /** A sign-in form. 413. */
  signInBytes: 4096,
  /** The path to return to after signing in. The browser returns to `/`. */
  returnPathChars: 2000,
} as const;
