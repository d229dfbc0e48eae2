// The airline example behind the recordings. Every call runs the example's own tool, on a fresh copy of the tables.
import { readFile } from 'node:fs/promises';
import { fileURLToPath } from 'node:url';
import { Refused } from 'belay-agents';
import { parse } from 'yaml';
import { ZodError } from 'zod';
import { AirlineDatabase } from '../../examples/airline/backend/database.ts';
import { OPERATIONS, type Operation } from '../../examples/airline/backend/writes.ts';
import { airlineFlow } from '../../examples/airline/flow.ts';
import type { Benchmark } from '../replay/benchmark.ts';
import { PAST_THE_GATE } from '../replay/outcome.ts';
import type { Call } from '../replay/recording.ts';
import type { DataSet } from './data-set.ts';

const POLICY = fileURLToPath(new URL('../../examples/airline/policy.yaml', import.meta.url));
const WRITES = new Map<string, Operation<unknown>>(Object.entries(OPERATIONS));

export async function airlineBenchmark(
  { tables, recordings }: DataSet,
  { guards }: { guards: boolean },
): Promise<Benchmark> {
  return {
    recordings,
    policy: guards ? POLICY : await allowListOnly(),
    worldFor({ name, model }) {
      const database = new AirlineDatabase(tables);
      const flow = airlineFlow({ name, model, database, guarded: guards });
      return { flow, writes: [...WRITES.keys()], log: database.log, catchUp: (call) => advance(database, call) };
    },
  };
}

async function allowListOnly(): Promise<object> {
  const { agents } = parse(await readFile(POLICY, 'utf8')) as { agents: object };
  return { agents };
}

/** Makes a recorded write without the gate. */
export function advance(database: AirlineDatabase, call: Call): void {
  const operation = WRITES.get(call.name);
  if (!operation) return;
  try {
    const input = operation.inputSchema.parse(JSON.parse(call.arguments));
    database.write(PAST_THE_GATE, () => operation.apply(database, input));
  } catch (error) {
    const changedNothing = error instanceof Refused || error instanceof ZodError || error instanceof SyntaxError;
    if (!changedNothing) throw error;
  }
}
