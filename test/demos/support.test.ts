import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, expect, onTestFinished, test } from 'vitest';

const dataDir = await mkdtemp(join(tmpdir(), 'belay-demo-'));
afterAll(() => rm(dataDir, { recursive: true, force: true }));

function node(args: string[], variables: NodeJS.ProcessEnv = {}) {
  const unset = { DATABASE_URL: undefined, TEMPORAL_ADDRESS: undefined, SHOP_URL: undefined, BELAY_MODEL: undefined };
  return promisify(execFile)(process.execPath, args, { env: { ...process.env, ...unset, ...variables } });
}

function demo(variables?: NodeJS.ProcessEnv) {
  return node(['node_modules/jiti/lib/jiti-cli.mjs', 'examples/support/demo.ts', '--data-dir', dataDir], variables);
}

test.each(['a new', 'the same'])('without a terminal, the demo shows its three outcomes on %s data dir', async () => {
  const { stdout } = await demo();
  expect(stdout).toContain('no language model');
  expect(stdout).toContain('(Chalk bag, $18.00): $18.00 refunded');
  expect(stdout).toContain('(Climbing rope, $189.00): $0.00 refunded');
  expect(stdout).toContain('is open (closed, then reopened)');
  expect(stdout.match(/✓/g)).toHaveLength(3);
  expect(existsSync(join(dataDir, 'dev.json'))).toBe(false);
});

test('the demo exits 1 if an outcome is not what it should be', async () => {
  const provider = createServer((_request, response) => response.writeHead(401).end());
  await once(provider.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void provider.close());
  const failed = demo({ BELAY_MODEL: `locked@http://127.0.0.1:${(provider.address() as AddressInfo).port}/v1` });
  await expect(failed).rejects.toMatchObject({ code: 1, stdout: expect.stringContaining('✗') });
});

test('a wrong BELAY_MODEL stops the demo with the valid forms', async () => {
  const failed = demo({ BELAY_MODEL: 'gpt-4o' });
  await expect(failed).rejects.toMatchObject({ code: 2, stderr: expect.stringContaining('openai:<model>') });
});

test('belay check needs no server', async () => {
  const { stdout } = await node(['dist/app/cli/main.js', 'check', '--config', 'examples/support/belay.config.ts']);
  expect(stdout).toMatch(/^OK: 2 flows, 5 agents/);
});
