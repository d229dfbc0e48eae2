// A user's project whose model is behind the URL in MODEL. Its bank hands out ids and times that no setup has named.
import { readFile, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';

export const config = (instructions: string) => `
  import { randomInt } from 'node:crypto';
  import { appendFileSync } from 'node:fs';
  import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
  import { action, agent, defineConfig, flow } from 'belay-agents';
  import { z } from 'zod';

  const [name, baseURL] = process.env.MODEL.split('@');
  const model = createOpenAICompatible({ name: 'own', baseURL, apiKey: process.env.MODEL_KEY })(name);
  const refund = action({
    name: 'refund',
    description: 'Refund an order.',
    inputSchema: z.object({ orderId: z.string(), amount: z.number() }),
    execute({ orderId, amount }) {
      appendFileSync('bank.txt', orderId + ' ' + amount + '\\n');
      return { refundId: 'R' + randomInt(1e4, 1e5), paidAt: new Date().toISOString() };
    },
    undo: 'never',
  });
  const settings = { temperature: 0, seed: 1, maxOutputTokens: 120 };
  // A language model on a busy CPU is slow.
  const limits = { modelTimeout: '10m', time: '20m' };
  const clerk = agent({ name: 'clerk', model, settings, limits, instructions: ${JSON.stringify(instructions)}, tools: [refund] });
  export default defineConfig({
    flows: [flow({ name: 'desk', steps: { clerk }, start: 'clerk' })],
    policy: { agents: { clerk: { allow: ['refund'] } } },
  });`;

const WORLD = `
  import { randomInt } from 'node:crypto';
  export default { setup: () => ({ order: 'A' + randomInt(1e4, 1e5) }) };`;

const CASE = `
name: a refund is paid
world: ./world.ts
sla: 20m
input: Refund $34 on order {{order}}.
expect: { status: completed, writes: [refund: { orderId: "{{order}}", amount: 34 }] }`;

export async function recordedProject(instructions: string, files = {}) {
  const made = await project({ 'belay.config.ts': config(instructions), 'world.ts': WORLD, 'a.yaml': CASE, ...files });
  onTestFinished(() => made.remove());
  await symlink(packageFile('node_modules/@ai-sdk'), join(made.dir, 'node_modules/@ai-sdk'));
  const read = (name: string) => readFile(join(made.dir, name), 'utf8');
  return { ...made, read, refunds: async () => (await read('bank.txt')).trim().split('\n') };
}
