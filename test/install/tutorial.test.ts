// Follows docs/tutorial.md in an empty folder, block by block. The provider of its last chapters is a loopback stand-in.
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { choosePort } from '../../app/local/ports.ts';
import { startLocalServers } from '../../app/local/servers.ts';
import { packageFile } from '../../src/files/package.ts';
import { blocksOf } from '../docs/pages.ts';
import { eventually } from '../support/environment.ts';
import { anthropicMessage, providerServer } from '../support/provider-server.ts';
import { machineWith, run, start, stopAll } from './machine.ts';

/** Does what a reader does with each kind of block. `blanks` holds what they would type in the place of some words. */
function readerIn(dir: string, blanks: Record<string, string>) {
  const machine = machineWith(process.execPath);
  const blocks = blocksOf('docs/tutorial.md');
  const running: Record<string, ReturnType<typeof start>> = {};
  let printed = '';

  async function type(written: string) {
    const line = Object.entries(blanks).reduce((text, [blank, value]) => text.replace(blank, value), written);
    const [, lasting] = /^npx belay (dev|serve|worker)\b/.exec(line) ?? [];
    if (lasting) {
      // Without npx, which would not pass a signal on.
      const { output } = (running[lasting] = start(machine, dir, [
        'bash',
        '-c',
        line.replace('npx ', 'exec node_modules/.bin/').replace(/ &$/, ''),
      ]));
      await eventually(() => /is ready/.test(output.stdout + output.stderr));
    } else if (line.startsWith('export ')) {
      machine.env = JSON.parse(
        await run(machine, dir, ['bash', '-c', `${line}; node -p 'JSON.stringify(process.env)'`]),
      );
    } else {
      const ended = await start(machine, dir, ['bash', '-c', line]).ended;
      const failed = ended.code === (line.endsWith('# fails') ? 1 : 0) ? '' : `${line}\n${ended.stdout}${ended.stderr}`;
      expect(failed).toBe('');
      printed = ended.stdout;
      blanks['<id>'] = /^Review +(\S+)/m.exec(printed)?.[1] ?? '';
    }
  }

  async function edit(diff: string) {
    const [, name, hunks] = /^--- (.*)\n([^]*)/.exec(diff);
    let text = readFileSync(join(dir, name), 'utf8');
    for (const hunk of hunks.split('@@\n')) {
      const without = (sign: string) => hunk.replace(new RegExp(`^\\${sign}.*\n`, 'gm'), '').replace(/^./gm, '');
      expect(text.split(without('+'))).toHaveLength(2);
      text = text.replace(without('+'), () => without('-'));
    }
    const { output } = running.dev;
    const said = output.stderr.length;
    writeFileSync(join(dir, name), text);
    const [, outcome] = await eventually(() =>
      new RegExp(`for .*${name}[^]*?(Reloaded|Not reloaded)`).exec(output.stderr.slice(said)),
    );
    expect(outcome).toBe('Reloaded');
  }

  async function follow({ language, code }) {
    const lines = code.trimEnd().split('\n');
    if (language === 'sh') for (const line of lines) await type(line);
    else if (language === 'diff') await edit(code);
    else if (language === 'jsonl') writeFileSync(join(dir, 'broken.jsonl'), code);
    else if (language !== 'text') writeFileSync(join(dir, lines[0].slice('// '.length)), code);
    else for (const line of lines) expect(printed).toContain(line.replace(/\S*…$/, ''));
  }

  return {
    machine,
    running,
    blocks,
    /** Goes on up to and including the next block that holds these words. */
    async through(words: string) {
      const last = blocks.findIndex(({ code }) => code.includes(words));
      expect(last).not.toBe(-1);
      for (const block of blocks.splice(0, last + 1)) await follow(block);
    },
  };
}

test('the tutorial leads from an empty folder to a drilled, reviewed and deployed agent', {
  timeout: 1_200_000,
}, async () => {
  const root = mkdtempSync(join(tmpdir(), 'belay-tutorial-'));
  chmodSync(root, 0o755);
  const dir = join(root, 'shop');
  mkdirSync(dir);
  const servers = await startLocalServers({
    dataDir: join(root, 'production'),
    env: machineWith(process.execPath).env,
  });
  onTestFinished(async () => {
    await stopAll();
    await servers.stop();
    rmSync(root, { recursive: true, force: true });
  });
  const calling = (name: string, input: object) =>
    anthropicMessage([{ type: 'tool_use', id: `toolu_${name}`, name, input }], 'tool_use');
  const replacing = (orderId: string) => [
    calling('sendReplacement', { orderId }),
    calling('finish', { output: 'Sent.' }),
  ];
  const provider = await providerServer(...replacing('A1004'), ...replacing('A1005'));
  const { baseURL, apiKey } = provider.at('anthropic');
  const pack = ['npm', 'pack', '--json', '--pack-destination', root];
  const [{ filename }] = JSON.parse(await run(machineWith(process.execPath), packageFile(''), pack));
  const port = await choosePort();
  const reader = readerIn(dir, {
    [`/path/to/${filename}`]: join(root, filename),
    ...{ '<key>': apiKey, '<postgres-url>': servers.databaseUrl, '<host:port>': servers.temporalAddress },
    ...{ 'belay dev': 'belay dev --port 0', 'belay serve': `belay serve --port ${port}`, ':7420': `:${port}` },
  });
  Object.assign(reader.machine.env, {
    ANTHROPIC_BASE_URL: baseURL,
    npm_config_audit: 'false',
    npm_config_prefer_offline: 'true',
  });
  delete reader.machine.env.ANTHROPIC_API_KEY;
  const filesIn = (folder: string) =>
    existsSync(join(dir, folder))
      ? readdirSync(join(dir, folder)).map((name) => readFileSync(join(dir, folder, name), 'utf8'))
      : [];
  const hasDoubles = () => new Set(filesIn('parcels')).size < filesIn('parcels').length;

  const began = performance.now();
  await reader.through('waiting for review');
  expect(filesIn('credits')).toEqual([]);
  await reader.through('runs follow late');
  expect(filesIn('credits')).toEqual(['{"orderId":"A1001","amount":80}']);
  console.log(`From an empty folder to a reviewed run: ${Math.round((performance.now() - began) / 1000)} s`);

  await reader.through('The policy does not allow');
  expect(filesIn('parcels')).toEqual([]);
  await reader.through('runs follow costly');
  expect(filesIn('parcels')).toEqual(['A1002']);
  await reader.through('actions undo');
  await eventually(() => readdirSync(join(dir, 'parcels')).length === 0);

  await reader.through('Remedy');
  expect(hasDoubles()).toBe(true);
  rmSync(join(dir, 'parcels'), { recursive: true });
  await reader.through('belay drill');
  expect([filesIn('parcels').length > 1, hasDoubles()]).toEqual([true, false]);
  rmSync(join(dir, 'parcels'), { recursive: true });

  await reader.through('three pieces');
  expect(filesIn('parcels')).toEqual(['A1004']);
  await run(reader.machine, dir, ['node', packageFile('node_modules/typescript/bin/tsc')]);
  await reader.running.dev.stop('SIGINT');
  await reader.through('belay doctor');
  expect(filesIn('parcels').sort()).toEqual(['A1004', 'A1005']);
  expect(reader.blocks).toEqual([]);
});
