import type { Command } from 'commander';
import { watchNotice } from '../../src/api/watching.ts';
import { count } from '../../src/values/text.ts';
import { configOption } from './options.ts';
import { print, printError } from './terminal.ts';

export function addCheckCommand(program: Command): void {
  program
    .command('check')
    .description('check the definitions and the policy, with no server')
    .addOption(configOption())
    .option('--policy <file>', "a policy to check in place of the config's own")
    .action(check);
}

async function check(options: { config: string; policy?: string }): Promise<void> {
  const { loadDeployment } = await import('../process/load-config.ts');
  const { catalog, policy, notes } = await loadDeployment(options.config, options.policy);
  printError(...notes);
  const definitions = ['agent', 'tool', 'action'].map((noun) =>
    count(catalog.definitions.filter(({ kind }) => kind === noun).length, noun),
  );
  const outside = catalog.outsideAgents.length > 0 ? [count(catalog.outsideAgents.length, 'outside agent')] : [];
  const counts = [count(catalog.flows.size, 'flow'), ...definitions, ...outside, count(policy.rules.length, 'rule')];
  print(`OK: ${counts.join(', ')}. Policy version ${policy.version}.`);
  const watching = (await import('../../policies/watching.ts')).watchingOf(policy);
  if (watching) print(watchNotice(watching));
}
