import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/demos/*.test.ts'],
    // For the test in Firefox.
    globalSetup: 'test/support/servers.ts',
    hookTimeout: 300_000,
    env: { BELAY_LOG_LEVEL: 'error' },
    maxWorkers: 2,
    // This only ends a hang. Each command starts servers of its own.
    testTimeout: 300_000,
  },
});
