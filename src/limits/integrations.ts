import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from '../time/duration.ts';

/** Limits on Belay's dealings with other systems. */
export const integrationLimits = {
  // Outside agents
  /** Messages sent with one call. 422. The tools for frameworks send the newest that fit. */
  sentMessages: 2000,
  /** Earlier calls of a conversation whose results count as evidence. Older ones do not count. */
  callsKnown: 1000,
  /** The total size of those results. Older ones do not count. */
  callsKnownBytes: 16 * 1024 * 1024,
  /** A call's wait for its outcome, unless it sets `waitMs`. The answer says how the call stands. */
  callWaitMs: 20 * SECOND_MS,
  /** How long a framework's tool waits for the API to come back. The call fails. */
  callOutageMs: 5 * SECOND_MS,
  /** The same while it waits for a review. The wait fails, and the review stays open. */
  resumeOutageMs: 5 * MINUTE_MS,

  // MCP servers that Belay calls
  /** Connecting and listing the tools. The server counts as unreachable. */
  mcpConnectMs: 20 * SECOND_MS,
  /** Listing the tools again. Belay opens a new connection. */
  mcpListMs: 5 * SECOND_MS,
  /** How long a read relies on the list of tools. Belay lists them again. */
  mcpListKeptMs: MINUTE_MS,
  /** Tools of one server. The server counts as unreachable. */
  mcpTools: 1000,
  /** One reply. A read fails, and a write's outcome is unknown. A stdio server is stopped. */
  mcpMessageBytes: 16 * 1024 * 1024,
  /** A call's wait for an access token. A read is tried again, and a write is not sent. */
  mcpTokenWaitMs: 10 * SECOND_MS,
  /** How long `belay mcp login` waits for the browser. The command fails. */
  mcpLoginMs: 10 * MINUTE_MS,

  // Belay as an MCP server
  /** A call's wait for a write, unless you set `--wait`. The client is told that it is still open. */
  mcpWaitMs: 20 * SECOND_MS,
  /** A call's wait for a read. The client gets no result. */
  mcpReadMs: 10 * MINUTE_MS,
  /** How long a background `belay dev` stays up with no client and no open run. It stops. */
  backgroundIdleMs: HOUR_MS,

  // Webhooks
  /** Webhooks in a config. The config is refused. */
  webhooks: 50,
  /** One attempt at a delivery. The attempt fails. */
  webhookTimeoutMs: 15 * SECOND_MS,
  /** The waits between attempts. The delivery fails. */
  webhookRetryMs: [5, 30, 120, 600, 1800, 7200, 18_000, 36_000, 50_400, 72_000, 86_400].map((s) => s * SECOND_MS),
  /** A wait that the receiver asks for with `Retry-After`. It is shortened to this. */
  webhookRetryAfterMs: HOUR_MS,
  /** Each text in a webhook. It is cut. */
  webhookTextChars: 500,
  /** A review's reasons in a webhook. The rest are left out. */
  webhookReasons: 5,
  /** How long an event and its deliveries are kept. They are deleted. */
  eventKeptMs: 7 * DAY_MS,
} as const;
