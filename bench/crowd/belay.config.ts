import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { agent, defineConfig, flow, tool } from 'belay-agents';
import { z } from 'zod';

const provider = createOpenAICompatible({ name: 'stand-in', baseURL: process.env.MODEL_URL ?? '' });

const readPage = tool({
  name: 'readPage',
  description: 'Read a page of the file',
  inputSchema: z.object({ page: z.number() }),
  execute: ({ page }) => ({ page }),
});

const reader = agent({
  name: 'reader',
  model: provider.chatModel('slow'),
  instructions: 'Read the file, and sum it up. '.repeat(130),
  tools: [readPage],
  limits: { modelTimeout: '10m', time: '1h' },
});

export default defineConfig({
  flows: [flow({ name: 'summary', steps: { reader }, start: 'reader' })],
  policy: { agents: { reader: { allow: ['readPage'] } } },
});
