// From a drill's finding to a case that fails until its remedy is applied, by the commands that the drill prints.
import { execFileSync } from 'node:child_process';
import { afterAll, expect, test } from 'vitest';
import { drillProject, RULES } from '../chaos/project.ts';

const site = await drillProject({
  'noisy.yaml': RULES.slow + RULES.lost,
  'drill.ts': `
    import { existsSync, readFileSync } from 'node:fs';
    const paid = () => (existsSync('bank.txt') ? readFileSync('bank.txt', 'utf8').split('\\n') : []);
    export default {
      flow: 'desk',
      inputs: [{ name: "Jo's refund", input: { orderId: '{{order}}', amount: 40 } }],
      setup: ({ run }) => ({ order: 'A' + run }),
      observe: ({ values }) => paid().filter((order) => order === values.order),
    };`,
});
afterAll(() => site.remove());

/** As a shell splits it, less "npx belay". */
function argumentsIn(command: string) {
  return execFileSync('sh', ['-c', `printf '%s\\n' ${command}`])
    .toString()
    .trimEnd()
    .split('\n')
    .slice(2);
}

test('a finding reproduces as printed, and its case fails until the remedy is applied', async () => {
  const drill = ['drill', '--drill', 'drill.ts', '--rule-file', 'noisy.yaml', '--runs', '2', '--seed', '7', '--json'];
  const { findings } = JSON.parse((await site.belay(drill)).stdout);
  expect(findings).toMatchObject([
    {
      id: 'pass_key.refund',
      runs: [1, 2],
      reproduction: { confirmed: true, rules: [{ inject: { fault: 'reply_lost' } }] },
    },
  ]);
  const { command, case_command: caseCommand } = findings[0].reproduction;
  expect(await site.belay(argumentsIn(command))).toMatchObject({ code: 1, stdout: expect.stringContaining(command) });

  const written = await site.belay(argumentsIn(caseCommand));
  expect(await site.read(written.stdout.trim())).toMatch(/world: \.\.\/drill\.ts[^]*seed: 7/);
  const suite = [...argumentsIn(written.stderr.split('Run it with: ')[1]), '-k', '1'];
  expect(await site.belay(suite)).toMatchObject({ code: 1, stdout: expect.stringContaining('idempotencyKey') });

  const config = await site.read('belay.config.ts');
  await site.write('belay.config.ts', config.replace(", ifUnknown: 'retry'", ''));
  expect((await site.belay(suite)).code).toBe(0);
}, 300_000);
