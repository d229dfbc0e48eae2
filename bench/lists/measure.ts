import { loadDeployment } from '../../app/process/load-config.ts';
import type { BelayProcess } from '../../app/process/start.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { only, type Queryable } from '../../runtime/store/database/database.ts';
import { workload } from './workload.ts';

export const CALLERS: Record<string, { roles: string[]; tenant?: string }> = {
  'every role': { roles: ['*'] },
  // Has most of the reviews, and so sees about a third of the runs.
  finance: { roles: ['finance'] },
  // Has 20 reviews.
  legal: { roles: ['legal'] },
  'no reviews': { roles: ['auditor'] },
  // Each reads all of its tenant: half of the runs, and one in 199.
  'big tenant': { roles: ['operator'], tenant: 'large' },
  'tiny tenant': { roles: ['operator'], tenant: 'small' },
};

interface Case {
  group: string;
  path: string;
  /** Whether a caller with every role finds nothing. A page that is empty by mistake would be fast. */
  isEmpty?: boolean;
}

const QUEUE = 'reviews?status=open&sort=deadline&limit=50';
const RUNS = 'runs?limit=50';
const WRITES = 'actions?limit=50';
/** In every ticket, in a tenth of them, and in 20; two words together; the start of very many words; in writes alone. */
const WORDS = ['please', 'helmet', 'solicitor', 'wet helmet', 'a', 'harbour'];

async function casesOf(db: Queryable, runs: number): Promise<Case[]> {
  const seqAt = async (rows: string, offset: number): Promise<string> =>
    only(await db.rows<{ seq: string }>(`SELECT seq FROM belay.${rows} OFFSET ${offset} LIMIT 1`)).seq;
  const deepInQueue = (order: string): Promise<string> =>
    seqAt(`reviews WHERE status = 'open' ORDER BY ${order}`, runs * 0.09);
  const group = (name: string, paths: string[], emptyPaths: string[] = []): Case[] => [
    ...paths.map((path) => ({ group: name, path })),
    ...emptyPaths.map((path) => ({ group: name, path, isEmpty: true })),
  ];
  const orders = { deadline: 'deadline, seq', oldest: 'seq', newest: 'seq DESC' };
  const sorted = (sort: string): string => `reviews?status=open&sort=${sort}&limit=50`;
  const deep = await Promise.all(
    Object.entries(orders).map(async ([sort, order]) => `${sorted(sort)}&after=${await deepInQueue(order)}`),
  );
  const { subject } = only(await db.rows<{ subject: string }>('SELECT subject FROM belay.runs ORDER BY seq LIMIT 1'));
  const adding = (base: string, parameters: string[]): string[] => parameters.map((added) => `${base}&${added}`);
  const { ordered, address } = only(
    await db.rows<{ ordered: string; address: string }>(
      `SELECT v.input ->> 'orderId' AS ordered, r.input ->> 'from' AS address
       FROM belay.reviews v JOIN belay.runs r ON r.id = v.run_id WHERE v.status = 'open' AND role = 'finance' LIMIT 1`,
    ),
  );
  const searches = [...WORDS, ordered, address].map((word) => `q=${encodeURIComponent(word)}`);
  return [
    ...group('Queue: first page', Object.keys(orders).map(sorted)),
    ...group('Queue: deep page', deep),
    ...group('Queue: page of 200', ['reviews?status=open&sort=deadline']),
    ...group(
      'Queue: filters',
      adding(QUEUE, ['kind=escalation', 'by=legal', 'action=changeAddress', 'flow=desk', 'claimed=none']),
      adding(QUEUE, ['kind=audit', 'action=gone', 'flow=import', 'claimed=me']),
    ),
    ...group('Queue: search', adding(QUEUE, searches), adding(QUEUE, ['q=zeppelin'])),
    ...group('Queue: summary', ['reviews/summary']),
    ...group(
      'Closed reviews',
      adding('reviews?limit=50', [
        'sort=newest',
        'sort=deadline',
        'status=decided&sort=newest',
        'status=decided&q=helmet',
      ]),
      adding('reviews?limit=50&sort=newest', ['status=expired', 'status=decided&q=solicitor']),
    ),
    ...group('Runs: first page', [RUNS]),
    ...group('Runs: deep page', [`${RUNS}&after=${await seqAt('runs ORDER BY seq', runs / 10)}`]),
    ...group('Runs: page of 200', ['runs']),
    ...group(
      'Runs: filters',
      adding(RUNS, ['status=waiting', 'status=completed', 'status=failed', 'flow=import', `subject=${subject}`]),
      adding(RUNS, ['status=running', 'status=rejected']),
    ),
    ...group('Runs: search', adding(RUNS, [...searches, 'q=helmet&status=waiting']), adding(RUNS, ['q=zeppelin'])),
    ...group('Undoable actions', [`${WRITES}&undoable=true`], [`${WRITES}&undoable=true&name=refund`]),
    ...group('Writes: filters', [WRITES], adding(WRITES, ['status=undone', 'status=undo_failed'])),
    ...group(
      'Writes: search',
      adding(WRITES, [...searches, 'undoable=true&q=helmet']),
      adding(WRITES, ['q=zeppelin', 'undoable=true&q=damaged', 'status=undone&q=please']),
    ),
  ];
}

export interface Timing extends Case {
  caller: string;
  hidesFields: boolean;
  items: number;
  leastMs: number;
  p50Ms: number;
  p95Ms: number;
}

/** Asks for one page at a time. Each round asks for every page once, so that a busy moment falls on no page alone. */
export async function measure(
  { runtime, url }: BelayProcess,
  { runs, rounds }: { runs: number; rounds: number },
  signal: AbortSignal,
): Promise<Timing[]> {
  const cases = await casesOf(runtime.db, runs);
  const tokens = Object.entries(CALLERS).map(([caller, holds]) => ({ caller, holds, token: newToken() }));
  for (const { caller, holds, token } of tokens) await saveToken(runtime.db, token, { name: caller, ...holds });

  const timings: Timing[] = [];
  for (const hidesFields of [false, true]) {
    Object.assign(runtime, await loadDeployment(workload({ hidesFields })));
    const pages = cases.flatMap((page) => tokens.map((asker) => ({ page, ...asker, items: 0, ms: [] as number[] })));
    // Round 0 warms up, and is not counted.
    for (let round = 0; round <= rounds; round++) {
      for (const asked of pages) {
        signal.throwIfAborted();
        const { page, token, caller } = asked;
        const startedAt = performance.now();
        const response = await fetch(`${url}/v1/${page.path}`, { headers: { authorization: `Bearer ${token}` } });
        const { items, groups, detail } = (await response.json()) as { items?: []; groups?: []; detail?: string };
        if (round > 0) asked.ms.push(performance.now() - startedAt);
        if (!response.ok) throw new Error(`${page.path} answered ${response.status}: ${detail}`);
        asked.items = (items ?? groups ?? []).length;
        if (caller === 'every role' && (asked.items === 0) !== Boolean(page.isEmpty)) {
          throw new Error(`${page.path} has ${asked.items} items, which the stored data should not give.`);
        }
      }
    }
    for (const { page, caller, items, ms } of pages) {
      timings.push({
        ...page,
        caller,
        hidesFields,
        items,
        leastMs: percentile(ms, 0),
        p50Ms: percentile(ms, 0.5),
        p95Ms: percentile(ms, 0.95),
      });
    }
  }
  return timings;
}

/** By nearest rank. */
function percentile(values: number[], share: number): number {
  const value = values.toSorted((a, b) => a - b)[Math.max(0, Math.ceil(share * values.length) - 1)] as number;
  return Math.round(value * 10) / 10;
}
