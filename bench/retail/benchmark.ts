// A shop on Belay's defaults: an allow-list, and no guard, rule, snapshot or opt-out. Its tools answer from the recording.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { action, agent, flow, Refused, tool } from 'belay-agents';
import { z } from 'zod';
import { checked, parseJson, readText } from '../../examples/airline/backend/data-files.ts';
import type { LoggedWrite } from '../../examples/airline/backend/database.ts';
import { fromJsonSchema, withoutUnlisted } from '../../src/values/json-schema.ts';
import type { Benchmark } from '../replay/benchmark.ts';
import { errorIn, readRecordings, valueIn } from '../replay/recording.ts';
import type { Cast, World } from '../replay/replay.ts';

const ShopTool = z.object({
  name: z.string(),
  description: z.string(),
  // Read as the schema of an MCP tool is.
  parameters: z.record(z.string(), z.unknown()).transform((schema, context) => {
    try {
      return fromJsonSchema(withoutUnlisted(schema));
    } catch (error) {
      context.addIssue(`No valid JSON Schema: ${(error as Error).message}`);
      return z.NEVER;
    }
  }),
  write: z.boolean(),
});

interface Shop {
  tools: z.infer<typeof ShopTool>[];
  instructions: string;
}

/** Reads a folder with runs.jsonl, tools.json and perhaps policy.md. Throws `DataError`. */
export async function retailBenchmark(folder: string): Promise<Benchmark> {
  const recordings = await readRecordings(join(folder, 'runs.jsonl'));
  const [listing, handbook] = [join(folder, 'tools.json'), join(folder, 'policy.md')];
  const tools = checked(z.array(ShopTool), parseJson(await readText(listing), listing), () => listing);
  const instructions = existsSync(handbook) ? await readText(handbook) : "Help the shop's customers.";
  return {
    recordings,
    policy: { agents: { assistant: { allow: tools.map(({ name }) => name) } } },
    worldFor: (cast) => worldOf({ tools, instructions }, cast),
  };
}

function worldOf(shop: Shop, { name, model, currentCall }: Cast): World {
  const log: LoggedWrite[] = [];
  // By the place in the recording, since one call can have different results.
  const recorded = (): string => currentCall()?.result ?? '';
  function read(): unknown {
    const error = errorIn(recorded());
    if (error !== undefined) throw new Refused(error);
    return valueIn(recorded());
  }
  function write(_input: unknown, { idempotencyKey: key }: { idempotencyKey: string }): unknown {
    log.push({ key, outcome: errorIn(recorded()) === undefined ? 'applied' : 'refused' });
    return read();
  }

  const tools = shop.tools.map(({ write: isWrite, parameters: inputSchema, ...described }) =>
    isWrite
      ? action({ ...described, inputSchema, execute: write, undo: 'never' })
      : tool({ ...described, inputSchema, execute: read }),
  );
  const assistant = agent({ name: 'assistant', model, instructions: shop.instructions, tools, conversational: true });
  const writes = tools.flatMap((listed) => (listed.kind === 'action' ? listed.name : []));
  return { flow: flow({ name, steps: { assistant }, start: 'assistant' }), writes, log };
}
