// The assistant on a live model: AIRLINE_DATA=DIR OPENAI_API_KEY=… belay dev --config examples/airline/belay.config.ts
import { join } from 'node:path';
import { openai } from '@ai-sdk/openai';
import { defineConfig } from 'belay-agents';
import { readTables, readText } from './backend/data-files.ts';
import { AirlineDatabase } from './backend/database.ts';
import { airlineFlow } from './flow.ts';

const folder = process.env.AIRLINE_DATA;
if (!folder) throw new Error('Set AIRLINE_DATA to a folder with db/ and policy.md. See docs/benchmarks/guards.md.');

const airline = airlineFlow({
  model: openai(process.env.AIRLINE_MODEL ?? 'gpt-4o'),
  database: new AirlineDatabase(await readTables(join(folder, 'db'))),
  handbook: await readText(join(folder, 'policy.md')),
});

export default defineConfig({ flows: [airline], policy: './policy.yaml' });
