// Why a run is not moving. The server works it out, so that the API, the CLI and the console say the same.

export interface Cause {
  /** One of those in `docs/guides/stuck-runs.md`, or the code of the error that the run has ended with. */
  code: string;
  message: string;
  /** What a person can do about it. */
  fix: string;
  /** When the wait ends at the latest, or the next try is due. */
  until?: string;
  /** The review that it waits for. */
  reviewId?: string;
  /** The write that is in its way, and that write's run. Left out if the reader may not read that run. */
  actionId?: string;
  runId?: string;
}
