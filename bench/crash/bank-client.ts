import { request as httpRequest } from 'node:http';
import { json } from 'node:stream/consumers';
import type { BankForm, Entry, InFlightPoint } from './record.ts';

/** The longest that the bank takes to commit. It is longer than Belay takes to notice a lost worker and look. */
export const LATE_COMMIT_MS = 15_000;

/** For `ms`, a write is `slow` to land, or the bank is `down` for writes and look-ups. Or it books one, and hangs up. */
export type Upset = 'slow' | 'down' | 'reply-lost';

export type BankRequest =
  | ({ do: 'post'; form: BankForm; reference?: string } & Entry)
  | { do: 'look-up'; reference: string }
  | { do: 'balance'; account: string }
  // The rest is for the benchmark alone. An audit also shows what has yet to land.
  | ({ do: 'stall-next'; point: InFlightPoint } & Entry)
  // It is answered with true once a write has met it, or else with false after `withinMs`.
  | { do: 'upset-next'; upset: Upset; ms: number; withinMs: number }
  | { do: 'audit'; account?: string };

interface CallOptions {
  signal?: AbortSignal;
  /** The bank has the request, and is sitting on it. */
  onStall?: (point: InFlightPoint) => Promise<void>;
}

/** One request on a connection of its own, and never a retry. */
export function callBank(url: string, body: BankRequest, { signal, onStall }: CallOptions = {}): Promise<unknown> {
  return new Promise((resolve, reject) => {
    httpRequest(url, { method: 'POST', agent: false, signal }, (response) => resolve(json(response)))
      .on('information', ({ headers }) => void onStall?.(headers['x-stall'] as InFlightPoint).catch(reject))
      .on('error', reject)
      .end(JSON.stringify(body));
  });
}

export async function auditBank(url: string, account?: string): Promise<Entry[]> {
  return (await callBank(url, { do: 'audit', account })) as Entry[];
}
