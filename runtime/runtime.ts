import type { Client } from '@temporalio/client';
import type { Policy } from '../policies/policy.ts';
import type { Catalog } from '../src/define/catalog.ts';
import type { WebhookSpec } from '../src/define/webhook.ts';
import type { ActionRow } from '../src/record/action-row.ts';
import type { Place } from '../src/record/entries.ts';
import type { Database } from './store/database/database.ts';
import type { StoredEntry } from './store/runs/journal.ts';
import type { Fact } from './store/telemetry/facts.ts';
import type { KeyHolder } from './store/writes/ledger.ts';
import type { WriteShare } from './store/writes/shares.ts';

/** The code and the policy that a process was started with. Other processes may hold older or newer ones. */
export interface Deployment {
  catalog: Catalog;
  policy: Policy;
  /** Unless the config holds the policy itself. */
  policyFile?: string;
  webhooks: readonly WebhookSpec[];
}

export type Logger = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;

/** Each lies just after the thing that it names, where the death of a worker would matter. */
export const INJECTION_POINTS = [
  'model-replied',
  'reply-journalled',
  'verdict-stored',
  'act-started',
  'rechecked',
  'attempt-stored',
  'target-answered',
  'outcome-stored',
  'doubt-stored',
  'looked-up',
] as const;
export type InjectionPoint = (typeof INJECTION_POINTS)[number];

export type AtPoint = (
  point: InjectionPoint,
  at: {
    runId: string;
    place: Place & { agent: string };
    action?: Pick<ActionRow, 'id' | 'kind' | 'name'> & { transactional?: boolean };
  },
) => void | Promise<void>;

export interface Metrics {
  count(fact: Fact): void;
  deadlockMet(): void;
  activityEnded(labels: { activity: string; outcome: string }, ms: number): void;
  requestAnswered(labels: { method: string; route: string; status: number }, ms: number): void;
}

/** All that the gate reads from Postgres to judge a call, held in memory for one run. */
export interface GivenRecord {
  journal(): StoredEntry[];
  keyHolders(key: string): KeyHolder[];
  totalWith(share: WriteShare): number;
}

/** What the API and the activities work with. */
export interface Runtime extends Deployment {
  db: Database;
  log: Logger;
  /** Set in workers, which read a run's history after a restore. */
  temporal?: { client: Client; taskQueue: string };
  /** Set in the API, which reads from a run's history who has served it. */
  histories?: { client: Client; taskQueue: string };
  /** Set only in a process that serves them. */
  metrics?: Metrics;
  /** Set only by tests and drills. */
  atPoint?: AtPoint;
  /** Set only by users' quick tests, which have no database. */
  given?: GivenRecord;
}
