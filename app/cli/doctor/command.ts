import type { Command } from 'commander';
import { configOption, jsonOption } from '../options.ts';
import { storedDataOption } from '../stored.ts';
import { print, printJson } from '../terminal.ts';

export function addDoctorCommand(program: Command): void {
  program
    .command('doctor')
    .description("check a deployment's config, servers and workers, and say how to mend what is wrong")
    .addOption(configOption())
    .addOption(storedDataOption())
    .addOption(jsonOption('print { ok, checks: [{ name, status, message, fix }] }'))
    .action(doctor);
}

async function doctor({ json, ...where }: { config: string; dataDir: string; json?: boolean }): Promise<void> {
  const { examine } = await import('./examine.ts');
  const checks = await examine({ ...where, env: process.env });
  const ok = checks.every(({ status }) => status !== 'fail');
  process.exitCode = ok ? 0 : 1;
  if (json) return printJson({ ok, checks });
  for (const { name, status, message, fix } of checks) {
    const head = `${(status === 'fail' ? 'FAIL' : status).padEnd(9)}${name.padEnd(12)}`;
    const lines = [...message.split('\n'), ...(fix ? [fix] : [])];
    print(lines.map((line, index) => (index === 0 ? head : ' '.repeat(head.length)) + line));
  }
}
