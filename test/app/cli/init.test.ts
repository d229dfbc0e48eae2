import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { missingPackages, writeStarter } from '../../../app/cli/starter.ts';
import { starterModel } from '../../../app/cli/starter-models.ts';
import { loadDeployment } from '../../../app/process/load-config.ts';

let dir: string;
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'belay-init-'));
});
afterEach(() => rmSync(dir, { recursive: true, force: true }));

test('the project loads in a folder where nothing is installed, and a second init changes nothing', async () => {
  const project = join(dir, 'new/folder');
  expect(writeStarter(project).map(({ isNew }) => isNew)).not.toContain(false);
  expect(writeStarter(project).map(({ isNew }) => isNew)).not.toContain(true);
  expect(missingPackages(project)).toEqual(['belay-agents', 'zod@4']);
  const { catalog } = await loadDeployment(join(project, 'belay.config.ts'));
  expect([...catalog.flows.keys()]).toEqual(['support']);
});

test("a project's own package.json, tsconfig.json and .gitignore are kept", () => {
  const own = { 'package.json': '{ "dependencies": { "zod": "4" } }', 'tsconfig.json': '{}', '.gitignore': 'mine' };
  for (const [name, text] of Object.entries(own)) writeFileSync(join(dir, name), text);
  mkdirSync(join(dir, 'node_modules/belay-agents'), { recursive: true });
  writeStarter(dir);
  for (const [name, text] of Object.entries(own)) expect(readFileSync(join(dir, name), 'utf8')).toBe(text);
  expect(existsSync(join(dir, 'belay.config.ts'))).toBe(true);
  expect(missingPackages(dir)).toEqual([]);
});

test('nothing is written if a file or a link is in the way', () => {
  writeFileSync(join(dir, 'policy.yaml'), 'mine');
  symlinkSync(join(dir, 'elsewhere'), join(dir, 'inputs.jsonl'));
  expect(() => writeStarter(dir)).toThrow(/would replace .*policy\.yaml, .*inputs\.jsonl/);
  expect(() => writeStarter(join(dir, 'policy.yaml'))).toThrow('cannot be written');
  expect(readdirSync(dir).sort()).toEqual(['inputs.jsonl', 'policy.yaml']);
  expect(readFileSync(join(dir, 'policy.yaml'), 'utf8')).toBe('mine');
});

test('a provider gets a .env to fill in, which Git ignores and a second init keeps', () => {
  const model = starterModel('openai');
  writeFileSync(join(dir, '.gitignore'), '.env.local');
  writeStarter(dir, model);
  expect(readFileSync(join(dir, '.env'), 'utf8')).toMatch(/^OPENAI_API_KEY=$/m);
  writeFileSync(join(dir, '.env'), 'OPENAI_API_KEY=mine');
  writeStarter(dir, model);
  expect(readFileSync(join(dir, '.env'), 'utf8')).toBe('OPENAI_API_KEY=mine');
  expect(readFileSync(join(dir, '.gitignore'), 'utf8')).toBe('.env.local\n.env\n');
  expect(missingPackages(dir, model)).toContain('@ai-sdk/openai@3');
});

test.each([
  ['openai:gpt-5', "openai('gpt-5')"],
  ['OpenAI/ft:gpt-4o:shop', "openai('ft:gpt-4o:shop')"],
  ['ollama:qwen3:8b', "})('qwen3:8b')"],
  ['Qwen/Qwen3-8B@http://localhost:8000/v1', "})('Qwen/Qwen3-8B')"],
])('--model %s gives %s', (choice, code) => expect(starterModel(choice).code).toContain(code));

test.each(['', 'gpt-4o', 'constructor', "openai:x');", 'm@localhost:8080', 'm@http://me:pw@localhost/v1'])(
  '--model %j is refused',
  (choice) => expect(() => starterModel(choice)).toThrow(expect.objectContaining({ code: 'invalid_usage' })),
);
