// Runs a real Prometheus and a real Alertmanager on free loopback ports.
import { spawn } from 'node:child_process';
import { accessSync, constants } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { createInterface } from 'node:readline';
import { BelayError } from 'belay-agents';
import { stringify } from 'yaml';
import { until } from './until.ts';

export interface Running {
  url: string;
  stop(): Promise<void>;
}

export const INSTALL_HINT =
  'On Debian or Ubuntu: "sudo apt-get install --no-install-recommends prometheus prometheus-alertmanager". ' +
  'Elsewhere, put "prometheus" and "alertmanager" from prometheus.io/download on the PATH.';

function find(...names: string[]): string | undefined {
  const paths = (process.env.PATH ?? '').split(delimiter).flatMap((dir) => names.map((name) => join(dir, name)));
  return paths.find((path) => {
    try {
      accessSync(path, constants.X_OK);
      return true;
    } catch {
      return false;
    }
  });
}

const programs = { Prometheus: find('prometheus'), Alertmanager: find('prometheus-alertmanager', 'alertmanager') };

/** A sentence, if either is not installed. */
export function notInstalled(): string | undefined {
  const absent = Object.entries(programs).flatMap(([name, path]) => (path ? [] : [name]));
  return absent.length > 0 ? `${absent.join(' and ')} cannot be found on the PATH.` : undefined;
}

interface PrometheusOptions {
  target: string | string[];
  alertmanager?: string;
  /** The alerting rules. */
  rules?: object[];
  /** Each target is scraped once under each of these. */
  labelSets?: Record<string, string>[];
}

/** It scrapes and evaluates every second. */
export async function startPrometheus(
  dir: string,
  { target, alertmanager, rules = [], labelSets = [{}] }: PrometheusOptions,
): Promise<Running> {
  const at = (urls: string | string[], sets: object[] = [{}]) => ({
    static_configs: sets.map((labels) => ({ targets: [urls].flat().map((url) => new URL(url).host), labels })),
  });
  const [configFile, rulesFile] = [join(dir, 'prometheus.yaml'), join(dir, 'rules.yaml')];
  const config = {
    global: { scrape_interval: '1s', evaluation_interval: '1s' },
    scrape_configs: [{ job_name: 'shop', ...at(target, labelSets) }],
    alerting: { alertmanagers: alertmanager ? [at(alertmanager)] : [] },
    rule_files: [rulesFile],
  };
  await writeFile(rulesFile, stringify({ groups: [{ name: 'shop', rules }] }));
  await writeFile(configFile, stringify(config));
  return start('Prometheus', [`--config.file=${configFile}`, `--storage.tsdb.path=${join(dir, 'prometheus')}`]);
}

/** `webhook`: where it sends notifications, one group for each alert name and service. */
export async function startAlertmanager(dir: string, webhook?: { url: string; secret: string }): Promise<Running> {
  const configFile = join(dir, 'alertmanager.yaml');
  const hooks = webhook ? [{ url: webhook.url, http_config: { authorization: { credentials: webhook.secret } } }] : [];
  const config = {
    route: { receiver: 'belay', group_by: ['alertname', 'service'], group_wait: '0s', group_interval: '1s' },
    receivers: [{ name: 'belay', webhook_configs: hooks }],
  };
  await writeFile(configFile, stringify(config), { mode: 0o600 });
  // An empty cluster address keeps it from listening on every interface.
  const flags = [`--storage.path=${join(dir, 'alertmanager')}`, '--cluster.listen-address='];
  return start('Alertmanager', [`--config.file=${configFile}`, ...flags]);
}

async function start(name: keyof typeof programs, flags: string[]): Promise<Running> {
  const program = programs[name];
  if (!program) throw new BelayError('server_not_found', notInstalled() ?? name, { fix: INSTALL_HINT });
  const child = spawn(program, [...flags, '--web.listen-address=127.0.0.1:0'], { stdio: ['ignore', 'ignore', 'pipe'] });
  // Its data is thrown away, so it need not be asked nicely.
  const kill = (): void => void child.kill('SIGKILL');
  process.once('exit', kill);
  let hasEnded = false;
  const ended = new Promise((resolve) => child.once('close', resolve).once('error', resolve)).then(() => {
    hasEnded = true;
    process.off('exit', kill);
  });
  const stop = (): Promise<void> => {
    kill();
    return ended;
  };

  let [lastLine, url] = ['', ''];
  createInterface(child.stderr).on('line', (line) => {
    lastLine = line;
    const [, address] = /"Listening on".*address=(127\.0\.0\.1:[1-9]\d*)/.exec(line) ?? [];
    if (address) url = `http://${address}`;
  });
  await until(`${name} to be ready`, async () => {
    if (hasEnded) throw new BelayError('server_failed', `${name} has ended: ${lastLine}`, { fix: INSTALL_HINT });
    return url !== '' && (await fetch(`${url}/-/ready`)).ok;
  }).catch((error: unknown) => stop().then(() => Promise.reject(error)));
  return { url, stop };
}
