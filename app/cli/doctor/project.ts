// The checks that need no server.
import { watchingOf } from '../../../policies/watching.ts';
import { watchNotice } from '../../../src/api/watching.ts';
import { packageInfo } from '../../../src/files/package.ts';
import { count } from '../../../src/values/text.ts';
import { readAccessSettings } from '../../http/auth/access.ts';
import { loadDeployment } from '../../process/load-config.ts';
import { readConcurrency, readSchedulesOn, readTimings } from '../../process/settings.ts';
import { type CheckResult, fail, ok, warn } from './check.ts';

export function checkNode(): CheckResult {
  const { version, engines } = packageInfo();
  const [oldest, node] = [engines.node.replace('>=', ''), process.versions.node];
  return node.localeCompare(oldest, 'en', { numeric: true }) < 0
    ? fail(`Node ${node} is too old.`, `Install Node ${oldest} or later.`)
    : ok(`Node ${node} runs Belay ${version}.`);
}

export async function checkConfig(file: string): Promise<CheckResult> {
  const { catalog, policy, notes } = await loadDeployment(file);
  const watching = watchingOf(policy);
  const doubts = [...notes, ...(watching ? [watchNotice(watching)] : [])];
  if (doubts.length > 0) return warn(doubts.join('\n'), 'Mend the policy, unless this is what you meant.');
  return ok(
    `${count(catalog.flows.size, 'flow')} and ${count(policy.rules.length, 'rule')}, policy ${policy.version}.`,
  );
}

export function checkVariables(env: NodeJS.ProcessEnv): CheckResult {
  for (const read of [readAccessSettings, readTimings, readSchedulesOn, readConcurrency]) read(env);
  return ok('The BELAY_* variables are well formed.');
}
