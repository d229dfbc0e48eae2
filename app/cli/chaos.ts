import type { Command } from 'commander';
import type { ProxyCounts } from '../../chaos/proxy/proxy.ts';
import { jsonOption, wholeNumber } from './options.ts';
import { runUntilStopped } from './signals.ts';
import { print, printError, printTable } from './terminal.ts';

interface ProxyCommand {
  upstream: string;
  ruleFile: string;
  host: string;
  port: number;
  seed: number;
  config?: string;
  json?: boolean;
}

export function addChaosCommands(program: Command): void {
  program
    .command('chaos')
    .description('inject faults into the model calls of agents that do not run on Belay')
    .command('proxy')
    .description('run a proxy that injects faults into calls of the Chat Completions, Responses or Messages API')
    .requiredOption('--upstream <url>', "the base URL of the model's API, to which the proxy passes calls on")
    .requiredOption('--rule-file <file>', 'a file of rules that say which faults to inject')
    .option('--host <host>', 'the address to listen on', '127.0.0.1')
    .option('--port <port>', 'the port to listen on; 0 picks a free one', wholeNumber(0, 65_535), 4141)
    .option(
      '--seed <number>',
      'the seed of the random choices; the same seed injects the same faults',
      wholeNumber(0, 2 ** 31 - 1),
      1,
    )
    .option('--config <file>', 'a config whose own faults the rules may name too')
    .addOption(jsonOption('print { url } on one line when ready, and the counts on another at the end'))
    .action(proxy);
}

function proxy({ ruleFile, config, json, ...options }: ProxyCommand): Promise<void> {
  return runUntilStopped(async () => {
    const [{ startProxy }, { loadRules }] = await Promise.all([
      import('../../chaos/proxy/proxy.ts'),
      import('../../chaos/rules/compile.ts'),
    ]);
    const deployment = config ? await (await import('../process/load-config.ts')).loadDeployment(config) : undefined;
    const running = await startProxy({
      ...options,
      rules: await loadRules(ruleFile, deployment?.catalog.faults),
      onFiring: ({ rule, site }) => printError(`Rule "${rule.id}" injects ${rule.fault.name} at turn ${site.turn}.`),
      onWarning: printError,
    });
    const { url, unused } = running;
    if (unused.length > 0) printError(`A proxy has no place for these rules: ${unused.join(', ')}.`);
    print(json ? JSON.stringify({ url }) : `The proxy is ready. Ctrl-C stops it. Give clients the base URL ${url}`);
    return {
      failed: new Promise(() => {}),
      async stop() {
        await running.stop();
        if (json) print(JSON.stringify(running.counts()));
        else printCounts(running.counts());
      },
    };
  });
}

function printCounts({ requests, passed_through, rules }: ProxyCounts): void {
  const { chat, responses, messages, other } = requests;
  print(`Chat completions: ${chat}. Responses: ${responses}. Messages: ${messages}. Other requests: ${other}.`);
  for (const [request, count] of Object.entries(passed_through)) print(`No rule was tried on ${request}: ${count}.`);
  printTable(
    ['RULE', 'FIRED', 'MATCHED', 'LACKED A VARIABLE'],
    Object.entries(rules).map(([id, count]) => [id, count.fired, count.matched, count.missing_variable].map(String)),
  );
}
