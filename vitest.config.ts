import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';

const source = (path: string) => fileURLToPath(new URL(path, import.meta.url));

const resolve = {
  alias: {
    'belay-agents/client': source('src/api/client.ts'),
    'belay-agents/chat-page': source('src/chat/page.ts'),
    'belay-agents/chat': source('src/chat/index.ts'),
    'belay-agents/mcp': source('src/adapters/mcp/index.ts'),
    'belay-agents/chaos': source('chaos/index.ts'),
    'belay-agents/worker': source('app/worker/index.ts'),
    'belay-agents/workflow': source('workflows/own.ts'),
    'belay-agents/testing': source('app/testing/index.ts'),
    'belay-agents': source('src/index.ts'),
  },
};

const files = readdirSync(source('test'), { recursive: true, encoding: 'utf8' })
  .filter((name) => name.endsWith('.test.ts') && !/^(clients|demos|install|live|stress)\b/.test(name))
  .map((name) => `test/${name}`);

// Loading Belay anew for each file would take two minutes in all. So files share processes, except those that change
// something process-wide, or use an example or a benchmark, whose modules keep state.
const PROCESS_WIDE = /\bvi\.|process\.env\.\w+ =|Runtime\.install|\.register\(\)|\b(examples|bench)\//;
const alone = files.filter((file) => PROCESS_WIDE.test(readFileSync(source(file), 'utf8')));

// These drive Chromium, and have a command of their own.
const inBrowser = files.filter((file) => /useBrowser|\/visit\.ts'/.test(readFileSync(source(file), 'utf8')));

const common = {
  env: { BELAY_LOG_LEVEL: 'error' },
  // These only end a hang. No test asserts on speed.
  testTimeout: 120_000,
  hookTimeout: 120_000,
};

export default defineConfig({
  test: {
    globalSetup: 'test/support/servers.ts',
    maxWorkers: 4,
    projects: [
      { resolve, test: { ...common, name: 'alone', include: alone, exclude: inBrowser } },
      {
        resolve,
        test: { ...common, name: 'shared', include: files, exclude: [...alone, ...inBrowser], isolate: false },
      },
      { resolve, test: { ...common, name: 'browser', include: inBrowser } },
      ...['clients', 'stress'].map((name) => ({
        resolve,
        test: { ...common, name, include: [`test/${name}/*.test.ts`] },
      })),
    ],
  },
});
