// What `belay init` writes.
import { appendFileSync, existsSync, lstatSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { packageFile } from '../../src/files/package.ts';
import { isInstalled } from '../process/project-packages.ts';
import type { StarterModel } from './starter-models.ts';

/** These work only together, so another file in the place of one stops them all. */
const PROJECT = ['belay.config.ts', 'policy.yaml', 'cases/credit.yaml', 'inputs.jsonl'];

const asJson = (value: object): string => `${JSON.stringify(value, null, 2)}\n`;

/** A project that has its own keeps them. */
const SURROUNDINGS = {
  'package.json': asJson({ private: true, type: 'module', scripts: { dev: 'belay dev', test: 'belay test' } }),
  'tsconfig.json': asJson({
    compilerOptions: {
      target: 'es2023',
      // As Belay loads the config: the same with and without "type": "module".
      module: 'preserve',
      allowImportingTsExtensions: true,
      types: ['node'],
      strict: true,
      skipLibCheck: true,
      noEmit: true,
    },
  }),
  '.gitignore': 'node_modules\ncredits\n.env\n',
};

interface Written {
  path: string;
  isNew: boolean;
  /** It is the user's own .gitignore, and has gained a line. */
  isExtended?: boolean;
}

/**
 * With no model, the agent keeps the stand-in. Safe to repeat. Throws before it writes anything if a file of the project
 * exists with other content.
 */
export function writeStarter(dir: string, model?: StarterModel): Written[] {
  const project = PROJECT.map((name) => {
    const text = readFileSync(packageFile(`examples/starter/${name}`), 'utf8');
    return [name, model && name === 'belay.config.ts' ? withModel(text, model) : text] as const;
  });
  try {
    const inTheWay = project.map(([name, text]) => ({ path: join(dir, name), text })).filter(isInTheWay);
    if (inTheWay.length > 0) {
      const message = `Nothing was written, since it would replace ${inTheWay.map(({ path }) => path).join(', ')}.`;
      throw new BelayError('invalid_usage', message, { fix: 'Name another folder, as in "belay init agents".' });
    }
    const files = [...project, ...Object.entries(SURROUNDINGS)];
    const written = files.map(([name, text]) => writeIfAbsent(join(dir, name), text));
    if (!model) return written;
    const ignoreFile = written.find(({ path }) => path === join(dir, '.gitignore'));
    if (ignoreFile && ignoreEnvFile(ignoreFile.path)) ignoreFile.isExtended = true;
    return [...written, writeIfAbsent(join(dir, '.env'), envTemplate(model), 0o600)];
  } catch (cause) {
    if (cause instanceof BelayError) throw cause;
    const fix = 'Name a folder that this user can write to.';
    throw new BelayError('invalid_usage', `The project cannot be written: ${describeError(cause)}`, { cause, fix });
  }
}

function withModel(config: string, { importLine, code }: StarterModel): string {
  return config
    .replace(' functionModel,', '')
    .replace(/^(?=import .* 'belay-agents')/m, () => `${importLine}\n`)
    .replace(/^\/\/ A stand-in[^]*?(?=^const clerk)/m, () => `${code}\n\n`);
}

function envTemplate({ variables, optional }: StarterModel): string {
  const lines = [...variables.map((name) => `${name}=`), ...(optional ? [`# ${optional}=`] : [])];
  return ['# Every belay command reads this file. Keep it out of Git.', ...lines, ''].join('\n');
}

/** Returns whether it had to add the line. */
function ignoreEnvFile(gitignore: string): boolean {
  const text = existsSync(gitignore) ? readFileSync(gitignore, 'utf8') : '';
  if (/^(\/|\*|\*\*\/)?\.env\*?\s*$/m.test(text)) return false;
  appendFileSync(gitignore, `${/[^\n]$/.test(text) ? '\n' : ''}.env\n`);
  return true;
}

/** Those that the project imports, and that an editor would not find or a package manager would not keep. */
export function missingPackages(dir: string, model?: StarterModel): string[] {
  const manifest = readFileSync(join(dir, 'package.json'), 'utf8');
  const isDeclared = (spec: string): boolean => manifest.includes(`"${spec.replace(/@\d+$/, '')}"`);
  const others = ['zod@4', ...(model ? [model.package] : [])].filter((spec) => !isDeclared(spec));
  return [...(isInstalled('belay-agents', dir) ? [] : ['belay-agents']), ...others];
}

/** Also a link that leads nowhere. */
const isTaken = (path: string): boolean => lstatSync(path, { throwIfNoEntry: false }) !== undefined;

function isInTheWay({ path, text }: { path: string; text: string }): boolean {
  return isTaken(path) && !(existsSync(path) && readFileSync(path, 'utf8') === text);
}

function writeIfAbsent(path: string, text: string, mode?: number): Written {
  if (isTaken(path)) return { path, isNew: false };
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { flag: 'wx', mode });
  return { path, isNew: true };
}
