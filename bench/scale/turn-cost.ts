// Does a turn cost more in a long run, or beside many stored ones?
import type { Database } from '../../runtime/store/database/database.ts';
import { median, rounded } from '../support/figures.ts';
import { type Target, target } from '../support/targets.ts';
import type { Batch, Measurement, Rig } from './rig.ts';

/** Ten times the size may cost this much more a turn, and still count as flat. */
const FLAT = 1.5;
const HEADER = ['ms a turn', 'Trips a turn', 'KB a turn'];

async function costPerTurn(rig: Rig, batch: Batch, turns: number): Promise<number[]> {
  rig.meter.take();
  const { eachMs } = await rig.run(batch);
  const { trips, bytes } = rig.meter.take();
  return [median(eachMs), trips / batch.runs, bytes / batch.runs / 1000].map((cost) => rounded(cost / turns));
}

function staysFlat(what: string, small: number[], large: number[]): Target[] {
  return HEADER.map((name, index) =>
    target(`Ten times the ${what}: ${name}`, rounded((large[index] ?? 0) / (small[index] ?? 0), 2), '<=', FLAT),
  );
}

export async function moreTurns(rig: Rig): Promise<Measurement> {
  const measurement: Measurement = { rows: [['A run of', ...HEADER]], targets: [] };
  for (const [kind, what] of [
    ['pages', '4 KB reads'],
    ['refunds', 'writes'],
  ] as const) {
    await rig.run({ runs: 2, ticket: { [kind]: 100 } });
    const short = await costPerTurn(rig, { runs: 15, ticket: { [kind]: 20 } }, 20);
    const long = await costPerTurn(rig, { runs: 3, ticket: { [kind]: 200 } }, 200);
    measurement.rows.push([`20 ${what}`, ...short], [`200 ${what}`, ...long]);
    measurement.targets.push(...staysFlat(what, short, long));
  }
  return measurement;
}

export async function moreStored(rig: Rig): Promise<Measurement> {
  const { orderIds } = await rig.run({ runs: 150, atOnce: 10 });
  async function costWith(from: number, to: number): Promise<number[]> {
    await copyRun(rig.db, orderIds[0] as string, from, to);
    await rig.run({ runs: 20 });
    return costPerTurn(rig, { runs: 100 }, 3);
  }
  const [few, many] = [await costWith(0, 10_000), await costWith(10_000, 100_000)];
  const rows = [
    ['Stored runs', ...HEADER],
    ['10,000', ...few],
    ['100,000', ...many],
  ];
  return { rows, targets: staysFlat('stored runs', few, many) };
}

async function copyRun(db: Database, runId: string, from: number, to: number): Promise<void> {
  for (const table of ['runs', 'strands', 'journal', 'actions']) {
    const key = table === 'runs' ? 'id' : 'run_id';
    const columns = await db.rows<{ name: string; type: string }>(
      `SELECT column_name AS name, udt_name AS type FROM information_schema.columns
       WHERE table_schema = 'belay' AND table_name = $1 AND is_identity = 'NO' AND is_generated = 'NEVER'`,
      [table],
    );
    const values = columns.map(({ name, type }) => {
      if (name === key) return 'md5(n::text)::uuid::text';
      return type === 'uuid' ? `md5("${name}"::text || n)::uuid` : `"${name}"`;
    });
    for (let done = from; done < to; done += 10_000) {
      await db.rows(
        `INSERT INTO belay.${table} (${columns.map(({ name }) => `"${name}"`).join()}) SELECT ${values.join()}
         FROM belay.${table}, generate_series($2::integer + 1, $2 + 10000) AS n WHERE ${key} = $1`,
        [runId, done],
      );
    }
    await db.rows(`VACUUM ANALYZE belay.${table}`);
  }
  await db.rows('CHECKPOINT');
}
