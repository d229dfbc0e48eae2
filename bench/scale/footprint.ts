import { only } from '../../runtime/store/database/database.ts';
import { rounded } from '../support/figures.ts';
import { withPeakMb } from '../support/memory.ts';
import { target } from '../support/targets.ts';
import type { Measurement, Rig } from './rig.ts';

const RUNS = 500;
const TABLES = ['runs', 'strands', 'journal', 'actions'];

/** What one refund run leaves in Postgres and in Temporal. */
export async function footprint(rig: Rig): Promise<Measurement> {
  rig.meter.take();
  const { orderIds } = await rig.run({ runs: RUNS, atOnce: 10 });
  const traffic = rig.meter.take();
  await rig.db.rows('VACUUM');
  const stored = await Promise.all(
    TABLES.map(async (table) => {
      const sql = `SELECT count(*)::float8 AS count, pg_total_relation_size('belay.${table}')::float8 AS bytes FROM belay.${table}`;
      return { table, ...only(await rig.db.rows<{ count: number; bytes: number }>(sql)) };
    }),
  );
  const history = await rig.historyOf(orderIds[0] as string);
  const rows = [
    ['One refund run', 'Count', 'KB'],
    ...stored.map(({ table, count, bytes }) => [`Rows in ${table}`, count / RUNS, rounded(bytes / RUNS / 1000)]),
    ['Trips', rounded(traffic.trips / RUNS), rounded(traffic.bytes / RUNS / 1000)],
    ['History events', history.events, rounded(history.bytes / 1000)],
    ['Activities', history.activities, ''],
  ];
  return { rows, targets: [] };
}

export async function longRuns(rig: Rig): Promise<Measurement> {
  const load = rig.run({ runs: 50, atOnce: 50, ticket: { pages: 100 } });
  const [{ orderIds }, workerMb] = await withPeakMb(rig.workerPid, load);
  const histories = await Promise.all(orderIds.map((id) => rig.historyOf(id)));
  const historyKb = rounded(Math.max(...histories.map(({ bytes }) => bytes)) / 1000);
  return {
    rows: [
      ['100 turns with 4 KB results', 'Largest history, KB', 'Worker MB'],
      ['50 runs at a time', historyKb, workerMb],
    ],
    targets: [target('History of a 100-turn run, KB', historyKb, '<=', 200)],
  };
}
