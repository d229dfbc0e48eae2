import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { z } from 'zod';
import { checked, parseJson, readTables, readText } from '../../examples/airline/backend/data-files.ts';
import type { Tables } from '../../examples/airline/backend/records.ts';
import { type Placed, type Recording, readRecordings, recordingsOf } from '../replay/recording.ts';

export interface DataSet {
  tables: Tables;
  recordings: Recording[];
}

const UPSTREAM_RUNS = 'historical_trajectories/gpt-4o-airline.json';
const UPSTREAM_TABLES = 'tau_bench/envs/airline/data';

const UpstreamRun = z.looseObject({
  info: z.object({ task: z.object({ user_id: z.string() }) }),
  traj: z.array(z.unknown()),
});

/** Reads a folder with runs.jsonl and db/, or a checkout of tau-bench. Throws `DataError`. */
export async function readDataSet(folder: string): Promise<DataSet> {
  const upstream = join(folder, UPSTREAM_RUNS);
  if (!existsSync(upstream)) {
    return {
      recordings: await readRecordings(join(folder, 'runs.jsonl')),
      tables: await readTables(join(folder, 'db')),
    };
  }
  const recordings = recordingsOf(upstreamRuns(await readText(upstream), upstream), upstream);
  return { recordings, tables: await readTables(join(folder, UPSTREAM_TABLES)) };
}

function upstreamRuns(text: string, path: string): Placed[] {
  return checked(z.array(UpstreamRun), parseJson(text, path), () => path).map(({ info, traj, ...run }, index) => ({
    place: `${path}: item ${index}`,
    // The first message is the system prompt.
    value: { ...run, user_id: info.task.user_id, messages: traj.slice(1) },
  }));
}
