import { readdirSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { BaseSequencer, type TestSpecification } from 'vitest/node';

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
// something process-wide, or use an example or a benchmark, whose modules keep state. Spies and stubbed
// variables are restored after each file.
const PROCESS_WIDE =
  /\bvi\.(?!fn|spyOn|restoreAllMocks|waitFor|stubEnv|unstubAllEnvs)|spyOn\(process|process\.env\.\w+ =|Runtime\.install|\.register\(\)|\b(examples|bench)\//;
const alone = files.filter((file) => PROCESS_WIDE.test(readFileSync(source(file), 'utf8')));

// These drive Chromium, and have a command of their own.
const inBrowser = files.filter((file) => /useBrowser|\/visit\.ts'/.test(readFileSync(source(file), 'utf8')));

/** With no times of an earlier run, Vitest starts the largest files first. A small, slow one would then end alone. */
class SlowFirst extends BaseSequencer {
  override async sort(specs: TestSpecification[]): Promise<TestSpecification[]> {
    // Projects stay together, since a process is kept only if the next file can share it.
    return (await super.sort(specs)).sort(
      (a, b) => a.project.name.localeCompare(b.project.name) || slowness(b.moduleId) - slowness(a.moduleId),
    );
  }
}

function slowness(file: string): number {
  if (/\/(interleavings|cli\/dev|chaos\/(drill|staging))\.test/.test(file)) return 2;
  return /support\/(stage|cli|environment)|project\.ts|startLocal/.test(readFileSync(file, 'utf8')) ? 1 : 0;
}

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
    sequence: { sequencer: SlowFirst },
    projects: [
      { resolve, test: { ...common, name: 'alone', include: alone, exclude: inBrowser } },
      {
        resolve,
        test: {
          ...common,
          name: 'shared',
          include: files,
          exclude: [...alone, ...inBrowser],
          isolate: false,
          setupFiles: 'test/support/restore-variables.ts',
        },
      },
      { resolve, test: { ...common, name: 'browser', include: inBrowser } },
      ...['clients', 'stress'].map((name) => ({
        resolve,
        test: { ...common, name, include: [`test/${name}/*.test.ts`] },
      })),
    ],
  },
});
