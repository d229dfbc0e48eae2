// How the call of an outside agent shows on its run, and on a review of it.
import type { Json } from '../values/json.ts';

export interface CallSummary {
  agent: string;
  kind: 'tool' | 'action';
  name: string;
  /** As the caller named it. */
  conversation?: string;
}

export interface CallEvidence extends CallSummary {
  /** Whether `messages` came with it. */
  hasMessages: boolean;
  /** The last ten results that its agent is known to have read, oldest first. */
  reads: KnownRead[];
}

export interface KnownRead {
  name: string;
  input: Json;
  result: Json;
  /** When Belay made the read. Left out if the result is only the caller's word. */
  at?: string;
}
