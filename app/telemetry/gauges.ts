import { Gauge, Registry } from 'prom-client';
import type { Gauges } from '../../runtime/store/telemetry/gauges.ts';

type Sample = [labels: Record<string, string>, value: number];

/**
 * A registry of its own for each reading, so that no series outlives its rows. Without a reading there is only
 * `belay_postgres_up`: a zero would say that nothing is open.
 */
export function gaugesOf(read: Gauges | undefined): Registry {
  const registry = new Registry();
  function gauge(name: string, help: string, samples: number | Sample[], labelNames: string[] = []): void {
    const made = new Gauge({ name: `belay_${name}`, help, labelNames, registers: [registry] });
    for (const [labels, value] of typeof samples === 'number' ? [[{}, samples] as Sample] : samples)
      made.set(labels, value);
  }
  const shared: typeof gauge = (name, help, ...rest) =>
    gauge(name, `${help} Every process reports the whole deployment: aggregate with max.`, ...rest);

  gauge('postgres_up', 'Whether this process could read its gauges from Postgres.', Number(read !== undefined));
  if (!read) return registry;
  const { reviews, unknownOutcomes, outbox, restores, readyRuns, deliveries, breakers, waiters } = read;
  const ofReviews = (field: 'count' | 'oldestSeconds'): Sample[] =>
    reviews.map((group) => [{ kind: group.kind, role: group.role }, group[field]]);
  const failedUndos = reviews.reduce((sum, { kind, count }) => sum + (kind === 'undo_failed' ? count : 0), 0);
  const failing = deliveries.map(({ webhook, status, count }): Sample => [{ webhook, status }, count]);
  const broken = breakers.map((labels): Sample => [labels, 1]);
  const inLine = waiters.map(({ throttle, count }): Sample => [{ throttle }, count]);

  shared('open_reviews', 'Open reviews of live runs.', ofReviews('count'), ['kind', 'role']);
  shared('open_review_age_seconds', 'Of the oldest open review.', ofReviews('oldestSeconds'), ['kind', 'role']);
  shared('unknown_outcomes', 'Writes and undos that may or may not have landed.', unknownOutcomes.count);
  shared('unknown_outcome_age_seconds', 'Since the oldest of them was first sent.', unknownOutcomes.oldestSeconds);
  shared('failed_undos', 'Failed undos that nobody has retried or resolved.', failedUndos);
  shared('restore_open', '1 from when a restore is noticed until an operator closes it.', restores.length);
  shared('lost_writes', 'Writes that were sent before a restore, and that the ledger lacks.', restores[0]?.count ?? 0);
  shared('comparison_due', '1 while runs wait for the record to be compared with Temporal.', +read.isComparisonDue);
  shared('ready_runs', 'Live runs that can move, and that no worker has taken up.', readyRuns);
  shared('outbox_rows', 'Starts and wake-ups that Temporal has yet to be told of.', outbox.count);
  shared('outbox_lag_seconds', 'Age of the oldest of them.', outbox.oldestSeconds);
  shared('failing_deliveries', 'Webhook deliveries whose last attempt failed.', failing, ['webhook', 'status']);
  shared('breaker_open', "1 while a model's circuit breaker is open.", broken, ['model']);
  shared('throttled_calls', 'Calls that wait for a throttle.', inLine, ['throttle']);
  return registry;
}
