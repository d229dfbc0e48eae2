// Writes the public surface to api/, or with --check fails if it differs from what is there. Needs a build.
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';
import { program } from '../dist/app/cli/program.js';
import { openApiDocument } from '../dist/app/http/openapi.js';
import { endpoints } from '../dist/app/http/routes.js';

const scratch = mkdtempSync(join(tmpdir(), 'belay-api-'));

function typesOf(name, types) {
  const configObject = {
    projectFolder: process.cwd(),
    mainEntryPointFilePath: resolve(types),
    newlineKind: 'lf',
    compiler: {
      overrideTsconfig: {
        compilerOptions: { module: 'nodenext', strict: true, skipLibCheck: true, types: ['node'] },
        files: [resolve(types)],
      },
    },
    apiReport: {
      enabled: true,
      reportFileName: name,
      reportFolder: scratch,
      reportTempFolder: join(scratch, 'temp'),
      includeForgottenExports: true,
    },
    messages: {
      extractorMessageReporting: { default: { logLevel: 'none' } },
      tsdocMessageReporting: { default: { logLevel: 'none' } },
    },
  };
  const config = ExtractorConfig.prepare({ configObject, packageJsonFullPath: resolve('package.json') });
  Extractor.invoke(config, { localBuild: true, messageCallback: (message) => (message.handled = true) });
  return readFileSync(join(scratch, `${name}.api.md`), 'utf8').replace(
    /^ *\/\/ (@public ?)?(\(undocumented\))?\n/gm,
    '',
  );
}

function usagesOf(command, path) {
  const inner = command.commands.flatMap((below) => usagesOf(below, [...path, below.name()]));
  // A group with options of its own, such as "belay mcp", is a command too.
  if (inner.length > 0 && (path.length === 1 || command.options.length === 0)) return inner;
  const usage = command.usage().replace('[options]', '').replace('[command]', '').trim();
  return [[...path, usage, ...command.options.map(({ flags }) => flags)].filter(Boolean).join(' '), ...inner];
}

const entryPoints = Object.entries(JSON.parse(readFileSync('package.json', 'utf8')).exports).filter(
  ([, { types }]) => types,
);
const reports = {
  ...Object.fromEntries(
    entryPoints
      .map(([path, { types }]) => [path === '.' ? 'index' : path.slice(2), types])
      .map(([name, types]) => [`${name}.api.md`, typesOf(name, types)]),
  ),
  'commands.txt': `${usagesOf(program, ['belay']).join('\n')}\n`,
  'openapi.json': `${JSON.stringify(openApiDocument(endpoints), null, 2)}\n`,
};
rmSync(scratch, { recursive: true });

for (const [name, report] of Object.entries(reports)) {
  const path = join('api', name);
  if (existsSync(path) && readFileSync(path, 'utf8') === report) continue;
  if (process.argv.includes('--check')) {
    console.error(`${path} is out of date. If the change is meant, run "npm run api" and commit it.`);
    process.exitCode = 1;
  } else writeFileSync(path, report);
}
