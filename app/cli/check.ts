import type { Command } from 'commander';
import { watchNotice } from '../../src/api/watching.ts';
import { count } from '../../src/values/text.ts';
import { configOption, jsonOption } from './options.ts';
import { print, printError, show } from './terminal.ts';

export function addCheckCommand(program: Command): void {
  program
    .command('check')
    .description('check the config and the policy for mistakes, without starting anything')
    .addOption(configOption())
    .option('--policy <file>', 'use this policy file instead of the one that the config names')
    .addOption(jsonOption())
    .action(check);
}

async function check(options: { config: string; policy?: string; json?: boolean }): Promise<void> {
  const { loadDeployment } = await import('../process/load-config.ts');
  const { catalog, policy, notes } = await loadDeployment(options.config, options.policy);
  printError(...notes);
  const defined = (noun: string): number => catalog.definitions.filter(({ kind }) => kind === noun).length;
  const counts = {
    ...{ flows: catalog.flows.size, agents: defined('agent'), tools: defined('tool'), actions: defined('action') },
    ...{ outsideAgents: catalog.outsideAgents.length, rules: policy.rules.length },
  };
  const watching = (await import('../../policies/watching.ts')).watchingOf(policy);
  const outsideAgentNames = catalog.outsideAgents;
  show(options, { ok: true, ...counts, outsideAgentNames, policy: policy.version, notes, watching }, () => {
    const { flows, agents, tools, actions, outsideAgents, rules } = counts;
    const own = [count(flows, 'flow'), count(agents, 'agent'), count(tools, 'tool'), count(actions, 'action')];
    const outside =
      outsideAgents > 0 ? [`${count(outsideAgents, 'outside agent')} (${outsideAgentNames.join(', ')})`] : [];
    print(`OK: ${[...own, ...outside, count(rules, 'rule')].join(', ')}. Policy version ${policy.version}.`);
    if (watching) print(watchNotice(watching));
  });
}
