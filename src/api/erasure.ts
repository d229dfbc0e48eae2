// What the API returns for an erasure. Later releases may add fields and enum values.

/** Why the record of a run is still needed. `webhook` delays retention only. */
export const KEEP_REASONS = [
  ...(['open_run', 'open_review', 'unknown_outcome', 'open_write', 'undo_window', 'on_expire'] as const),
  ...(['follow_up', 'committed_plan', 'drill', 'webhook', 'recent_write'] as const),
] as const;
export type KeepReason = (typeof KEEP_REASONS)[number];

/** The counts are of what this request did. */
export interface ErasureReport {
  erased: { runs: number; memoryEntries: number };
  /** Kept as hashes, so that nothing runs or is written twice and no total is passed. */
  kept: { runIds: number; businessKeys: number; shares: number };
  /** `BELAY_SECRET` is not set, so with a dump of the database, a guess at what a kept hash was made from can be confirmed. */
  confirmable: boolean;
  /** Workers erase these runs once nothing needs them. The erasure is complete when `runs` is 0. */
  pending: {
    runs: number;
    /** The first 200. */
    reasons: { runId: string; reason: KeepReason; until?: string }[];
  };
}
