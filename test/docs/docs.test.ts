import { existsSync } from 'node:fs';
import { mkdir, symlink } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { packageFile } from '../../src/files/package.ts';
import { project } from '../support/cli.ts';
import { manual, pagesIn, read } from './pages.ts';

const pages = ['CONTRIBUTING.md', 'CHANGELOG.md', ...manual];

function linksOf(page: string) {
  const prose = read(page).replace(/```.*?```/gs, '');
  return [...prose.matchAll(/\]\((?!https?:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, path, anchor]) => ({
    path: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

function anchorsOf(page: string) {
  const headings = [...read(page).matchAll(/^#+ (.*)$/gm)];
  return headings.map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );
}

test('every link leads to a file, and to a heading in it', () => {
  const broken = pages.flatMap((page) =>
    linksOf(page)
      .filter(({ path, anchor }) => !existsSync(packageFile(path)) || (anchor && !anchorsOf(path).includes(anchor)))
      .map(({ path, anchor }) => [page, path, anchor].join(' ')),
  );
  expect(broken).toEqual([]);
});

test('the index links to every page', () => {
  const linked = ['docs/README.md', ...linksOf('docs/README.md').map(({ path }) => path)];
  expect(pagesIn('docs').filter((page) => !linked.includes(page))).toEqual([]);
});

test('every kind of journal entry is listed', () => {
  const kinds = read('src/record/entries.ts')
    .split('export interface EntryData {')[1]
    .split('\n}')[0]
    .matchAll(/^ {2}'?([\w-]+)'?:/gm);
  const missing = (page: string, names: string[]) => names.filter((name) => !read(page).includes(`\n| \`${name}\` `));
  expect(
    missing(
      'docs/reference/journal.md',
      Array.from(kinds, ([, kind]) => kind),
    ),
  ).toEqual([]);
});

test("the README's workflow passes belay check", async () => {
  const block = (language: string) => new RegExp(`\`\`\`${language}\n(.*?)\`\`\``, 's').exec(read('README.md'))[1];
  const systems = 'export const bank = {}, shop = {};';
  const user = await project({ 'belay.config.ts': block('ts'), 'policy.yaml': block('yaml'), 'systems.ts': systems });
  onTestFinished(() => user.remove());
  await mkdir(join(user.dir, 'node_modules/@ai-sdk'));
  await symlink(packageFile('node_modules/@ai-sdk/openai'), join(user.dir, 'node_modules/@ai-sdk/openai'));
  expect(await user.belay(['check'])).toMatchObject({ code: 0, stdout: expect.stringContaining('1 rule') });
});
