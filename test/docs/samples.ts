// Checks the manual's samples as their reader would: TypeScript by the compiler, YAML by its schema, commands by their options.
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { parseSync } from 'vite';
import { parse } from 'yaml';
import { program } from '../../app/cli/program.ts';
import { caseSchema } from '../../chaos/suite/case.ts';
import { policySchema } from '../../policies/language/schema.ts';
import { packageFile } from '../../src/files/package.ts';

const TSCONFIG = {
  compilerOptions: {
    ...{ module: 'nodenext', target: 'es2023', types: ['node'], jsx: 'react-jsx', strict: true },
    ...{ skipLibCheck: true, noEmit: true, allowImportingTsExtensions: true, rootDir: packageFile('.') },
  },
};

function namesIn(node) {
  if (!node) return [];
  if (node.type === 'Identifier') return [node.name];
  const inner = node.specifiers ?? node.declarations ?? node.properties ?? node.elements;
  return (inner ?? [node.local ?? node.id ?? node.value ?? node.left ?? node.argument]).flatMap(namesIn);
}

/**
 * Each block is a module, which also sees what earlier blocks of its page declared or imported. `./systems.ts` stands for the
 * reader's own code, and `./belay.config.ts` is the starter's unless the page has one.
 */
export function typeErrorsIn(blocks) {
  // Inside the package, so that "belay-agents" is its built declarations.
  mkdirSync(packageFile('.belay'), { recursive: true });
  const root = mkdtempSync(packageFile('.belay/samples-'));
  const errors = [];
  const pageOf = new Map();
  const scopes = new Map();
  for (const { page, line, language, code, file } of blocks.filter(({ language }) => /^tsx?$/.test(language))) {
    if (!scopes.has(page)) {
      scopes.set(page, new Map());
      cpSync(packageFile('examples/starter'), join(root, page), { recursive: true });
    }
    const scope = scopes.get(page);
    const named = file && join(page, file);
    const path = named && !pageOf.has(named) ? named : join(page, dirname(file ?? ''), `${line}.${language}`);
    const parsed = parseSync(path, code, { sourceType: 'module' });
    // One syntax error would keep the compiler from saying anything else.
    if (parsed.errors.length > 0) {
      errors.push(`${page}:${line} ${parsed.errors[0].message}`);
      continue;
    }
    const own = parsed.program.body
      .map((node) => (node.type === 'ExportNamedDeclaration' ? node.declaration : node))
      .filter((node) => node?.type.endsWith('Declaration'))
      .flatMap(namesIn);
    const inherited = [...scope]
      .filter(([name]) => !file && !own.includes(name))
      .map(([name, from]) => `import { $${name} as ${name} } from './${relative(dirname(path), from)}';`);
    const handedOn = `export { ${own.map((name) => `${name} as $${name}`).join()} };`;
    mkdirSync(dirname(join(root, path)), { recursive: true });
    writeFileSync(join(root, path), `${inherited.join('')}${'\n'.repeat(line - 1)}${code}\n${handedOn}`);
    for (const name of own) scope.set(name, path);
    pageOf.set(path, page);
  }
  writeFileSync(join(root, 'systems.d.ts'), "declare module '*/systems.ts';");
  writeFileSync(
    join(root, 'tsconfig.json'),
    JSON.stringify({ ...TSCONFIG, files: ['systems.d.ts', ...pageOf.keys()] }),
  );
  const tsc = spawnSync(packageFile('node_modules/.bin/tsc'), ['--pretty', 'false'], { cwd: root, encoding: 'utf8' });
  rmSync(root, { recursive: true });
  const said = tsc.status === 0 ? [] : `${tsc.stdout}${tsc.stderr}`.trim().split(/\n(?=\S)/);
  return [
    ...errors,
    ...said.map((text) =>
      text.replace(/^(.*?)\((\d+),\d+\):/, (_, path, line) => `${pageOf.get(path) ?? path}:${line}`),
    ),
  ];
}

/** Policies and cases are known by their file's name. Other YAML and JSON only has to parse. */
export function dataErrorsIn(blocks) {
  return blocks.flatMap(({ page, line, language, code, file = '' }) => {
    try {
      if (language === 'json') JSON.parse(code);
      if (language !== 'yaml') return [];
      const content = parse(code);
      if (/policy.*\.yaml$/.test(file)) policySchema.parse(content);
      const cases = file.startsWith('cases/') ? [content.defaults ?? [], content.cases ?? content].flat() : [];
      for (const one of cases) caseSchema.partial().parse(one);
      return [];
    } catch (error) {
      return [`${page}:${line} ${error.message}`];
    }
  });
}

export function commandErrorsIn(blocks) {
  return blocks
    .filter(({ language }) => language === 'sh' || language === 'console')
    .flatMap(({ page, line, language, code }) => {
      const lines = code.replaceAll('\\\n', ' ').split('\n');
      const typed = language === 'sh' ? lines : lines.filter((text) => text.startsWith('$ '));
      const bare = typed.map((text) => text.replace(/'[^']*'|"[^"]*"/g, 'text').replace(/(^| )#.*/, ''));
      const calls = bare.flatMap((text) => [...text.matchAll(/(?:^|[ (])belay ([^|&;)]*)/g)]);
      return calls.flatMap(([, words]) => unknownIn(words.trim().split(/ +/)).map((word) => `${page}:${line} ${word}`));
    });
}

function unknownIn(words, command = program) {
  const below = command.commands.find((one) => one.name() === words[0]);
  if (below) return unknownIn(words.slice(1), below);
  const target = command.commands.find((one) => one.name() === command._defaultCommandName) ?? command;
  if (command.commands.length > 0 && target.registeredArguments.length === 0 && /^[a-z]/.test(words[0] ?? '')) {
    return [`"${command.name()}" has no command "${words[0]}"`];
  }
  const flags = ['--help', ...target.options.map(({ long }) => long)];
  return words
    .slice(0, words.includes('--') ? words.indexOf('--') : undefined)
    .filter((word) => /^--\w/.test(word) && !flags.includes(word.split('=')[0]))
    .map((word) => `"${command.name()}" has no option ${word}`);
}
