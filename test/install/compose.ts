// A stand-in for a container engine. It acts out a Dockerfile in a folder, and runs a compose file's services as plain
// processes on loopback. Only Compose's reading of the file is the real thing. It isolates nothing and pulls no image.
import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, cpSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join, posix, relative } from 'node:path';
import { choosePort } from '../../app/local/ports.ts';
import { type Machine, run, start } from './machine.ts';

/** Docker's globs, as far as our files use them. Unlike a shell's, `*` also matches a leading dot. */
function globToRegExp(glob: string): RegExp {
  if (/[!?[\\]/.test(glob)) throw new Error(`The stand-in cannot read the pattern ${glob}.`);
  const parts = { '**/': '(.*/)?', '*': '[^/]*', '.': '\\.' };
  return new RegExp(`^${glob.replace(/\*\*\/|[*.]/g, (part) => parts[part])}$`);
}

const linesOf = (file: string) =>
  readFileSync(file, 'utf8')
    .replaceAll('\\\n', '')
    .split('\n')
    .filter((line) => /^[^#]/.test(line));

interface Stage {
  /** The folder that stands for its `/`. */
  root: string;
  workdir: string;
  env: NodeJS.ProcessEnv;
  account?: Machine['account'];
  ENTRYPOINT?: string[];
  CMD?: string[];
  HEALTHCHECK?: string[];
}

/** `node` stands in for the base image. Users and owners are acted out only by root. */
export async function buildImage(context: string, into: string, node: string, builder: Machine): Promise<Stage> {
  const ignored = linesOf(join(context, '.dockerignore')).map(globToRegExp);
  const isSent = (path: string) => !ignored.some((pattern) => pattern.test(relative(context, path)));
  const isRoot = process.getuid?.() === 0;
  const chown = (...args: string[]) => isRoot && execFileSync('chown', ['-h', '1000:1000', ...args]);
  const stages = new Map<string, Stage>();
  let stage: Stage;
  const inStage = (path: string) => join(stage.root, posix.resolve(stage.workdir, path));

  const instructions = {
    FROM([, , name = 'last']: string[]) {
      const root = join(into, name);
      stage = { root, workdir: '/', env: { PATH: `${dirname(node)}:/usr/bin:/bin`, HOME: join(root, 'home/node') } };
      stages.set(name, stage);
      for (const path of ['tmp', 'home/node', 'etc/ssl/certs']) mkdirSync(inStage(path), { recursive: true });
      stage.env.TMPDIR = inStage('tmp');
      chmodSync(inStage('tmp'), 0o1777);
      chown(inStage('home/node'));
      // The full image has them, and the slim one has not.
      if (stages.size === 1) cpSync('/etc/ssl/certs/ca-certificates.crt', inStage('etc/ssl/certs/ca-certificates.crt'));
    },
    WORKDIR([path]: string[]) {
      stage.workdir = path;
      mkdirSync(inStage('.'), { recursive: true });
    },
    COPY(words: string[], flags: Record<string, string>) {
      const target = inStage(words.pop());
      if (flags.from) return void execFileSync('cp', ['-a', join(stages.get(flags.from).root, words[0]), target]);
      const sent = readdirSync(context).filter((name) => isSent(join(context, name)));
      for (const word of words) {
        const names = word === '.' ? sent : sent.filter((name) => globToRegExp(word).test(name));
        if (names.length === 0 && !word.includes('*')) throw new Error(`COPY finds no ${word}.`);
        for (const name of names) {
          cpSync(join(context, name), join(target, name), { recursive: true, filter: isSent });
          if (flags.chown) chown('-R', join(target, name));
        }
      }
    },
    async RUN(words: string[]) {
      if (words[0] === 'chown' && words[1] === 'node:node') return void chown(inStage(words[2]));
      // Nothing else may run, since its paths would be this machine's. The builder knows the way to a registry.
      if (words[0] !== 'npm') throw new Error(`The stand-in cannot run ${words.join(' ')}.`);
      await run({ env: { ...builder.env, npm_config_prefer_offline: 'true' } }, inStage('.'), words);
    },
    ENV(pairs: string[]) {
      for (const [name, value] of pairs.map((pair) => pair.split('=')))
        stage.env[name] = value.replace(/^\//, `${stage.root}/`).replace('$PATH', stage.env.PATH);
    },
    USER([user]: string[]) {
      const [uid, gid] = user.split(':').map(Number);
      if (isRoot) stage.account = { uid, gid };
    },
    EXPOSE() {},
  };

  for (const line of linesOf(join(context, 'Dockerfile'))) {
    const [name, ...words] = line.split(/\s+/);
    const flags = {};
    while (words[0].startsWith('--')) {
      const [flag, value] = words.shift().slice(2).split('=');
      flags[flag] = value;
    }
    if (['ENTRYPOINT', 'CMD', 'HEALTHCHECK'].includes(name)) stage[name] = JSON.parse(line.slice(line.indexOf('[')));
    else await instructions[name](words, flags);
  }
  if (stage.account && spawnSync(node, ['--version'], stage.account).status !== 0)
    throw new Error(`The image's user cannot run ${basename(node)}, since ${dirname(node)} is closed to it.`);
  return stage;
}

/** The services of `docker compose config`, each after those that it depends on. */
export function inStartOrder(services: Record<string, { depends_on?: object }>): string[] {
  const withNeeds = (name: string) => [...Object.keys(services[name].depends_on ?? {}).flatMap(withNeeds), name];
  return [...new Set(Object.keys(services).flatMap(withNeeds))];
}

/** A service's ports become free ones, and 0.0.0.0 becomes loopback. `hosts` has the address for each `name:port`. */
export async function container(image: Stage, service, hosts: Record<string, string>) {
  const ports = { 7420: await choosePort(), 9464: await choosePort() };
  const onLoopback = (text: string) =>
    text
      .replace('0.0.0.0', '127.0.0.1')
      .replace(/\b(7420|9464)\b/, (port) => ports[port])
      .replace(/[\w-]+:\d+/, (address) => hosts[address] ?? address);
  const variables = Object.entries<string>(service.environment).map(([name, value]) => [name, onLoopback(value)]);
  const machine = { account: image.account, env: { ...image.env, ...Object.fromEntries(variables) } };
  const cwd = join(image.root, image.workdir);
  const main = start(machine, cwd, [...image.ENTRYPOINT, ...(service.command ?? image.CMD)].map(onLoopback));
  return {
    ...main,
    cwd,
    published: service.ports?.map(({ target }) => `http://127.0.0.1:${ports[target]}`)[0],
    exec: (...command: string[]) => run(machine, cwd, command),
    isHealthy: async () => (await start(machine, cwd, image.HEALTHCHECK.map(onLoopback)).ended).code === 0,
  };
}
