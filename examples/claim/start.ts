// What `npm run demo:claim` runs: Belay, and the insurer's web application in front of it.
import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { serve } from '@hono/node-server';
import { startDevServer } from '../support/demo/dev-server.ts';
import { fail } from '../support/demo/fail.ts';
import { heading, styled } from '../support/demo/print.ts';
import { chooseModel } from '../support/model.ts';
import { claimsApp } from './server.ts';

async function main(): Promise<number> {
  const { values } = parseArgs({
    options: { 'data-dir': { type: 'string', default: '.belay/claim' }, port: { type: 'string', default: '3100' } },
  });
  const dataDir = values['data-dir'];
  heading('An insurance claim on Belay');
  console.log(chooseModel(process.env).notice);

  const progress = (line: string): void => console.error(styled('dim', `  ${line}`));
  const belay = startDevServer(dataDir, progress, new URL('belay.config.ts', import.meta.url));
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => belay.stop());
  try {
    const client = await belay.ready;
    if (!client) return (await belay.exited) || 1;
    const { fetch } = await claimsApp(client, resolve(dataDir, 'page'));
    const server = serve({ fetch, hostname: '127.0.0.1', port: Number(values.port) });
    await once(server, 'listening');
    heading(`Make a claim at http://127.0.0.1:${(server.address() as AddressInfo).port}/`);
    console.log(`For the review console, run: npx belay sign-in --data-dir '${dataDir}'\nCtrl-C stops everything.`);
    return await belay.exited;
  } finally {
    belay.stop();
    await belay.exited;
  }
}

process.exit(await main().catch(fail));
