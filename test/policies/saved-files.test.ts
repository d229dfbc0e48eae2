// One policy, as editors, word processors and other systems leave it.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { loadDeployment } from '../../app/process/load-config.ts';
import { catalog } from './shop.ts';

const clean = `agents:
  resolver: { allow: [refund] }
rules:
  - id: large
    on: refund
    when: input.amount > 5000 && input.reason == "late"
    review:
      by: finance
      within: 4h
      reason: Over €50.
`;
const when = 'input.amount > 5000 && input.reason == "late"';
const utf16 = (text: string) => Buffer.from(text, 'utf16le');

const dir = mkdtempSync(join(tmpdir(), 'belay-policy-'));
afterAll(() => rmSync(dir, { recursive: true }));

async function read(content: string | Buffer) {
  const file = join(dir, 'policy.yaml');
  writeFileSync(file, content);
  return (await loadDeployment({ flows: [...catalog.flows.values()], policy: file })).policy;
}

test.each(
  Object.entries({
    'a byte-order mark': `\uFEFF${clean}`,
    CRLF: clean.replaceAll('\n', '\r\n'),
    'CR alone': clean.replaceAll('\n', '\r'),
    'UTF-16, little-endian': utf16(`\uFEFF${clean.replaceAll('\n', '\r\n')}`),
    'UTF-16, big-endian': utf16(`\uFEFF${clean}`).swap16(),
    'comments and blank lines': `# Ours\n\n---\n${clean.replaceAll('\n', ' # why\n\n  \n# more\n')}`,
    'trailing spaces and tabs': clean.replaceAll('\n', ' \t\n'),
    'no last newline': clean.trimEnd(),
    'a tab after each colon': clean.replaceAll(': ', ':\t'),
    'all of it indented': clean.replace(/^/gm, '  '),
    '"4 hours"': clean.replace('4h', '4 hours'),
    '"240 Minutes"': clean.replace('4h', '240 Minutes'),
    'a folded condition': clean.replace(when, `>\n      ${when.replace('&& ', '&&\n      ')}`),
    JSON: JSON.stringify(parse(clean)),
    'JSON with tabs and $schema': JSON.stringify({ $schema: './policy.schema.json', ...parse(clean) }, null, '\t'),
  }),
)('with %s, a policy reads as the clean file does', async (_, content) => {
  const policy = await read(content);
  expect(policy.rules).toMatchObject([
    { when: { source: when }, review: { by: 'finance', withinMs: 14_400_000, reason: 'Over €50.' } },
  ]);
  expect(policy.version).toBe((await read(clean)).version);
});

test.each<[string, string | Buffer, RegExp]>([
  ['tabs to indent', clean.replaceAll('  ', '\t'), /:2:\d+: This line is indented with a tab/],
  ['one tab among spaces', clean.replace('    on:', '\ton:'), /:5:\d+: This line is indented with a tab/],
  ['no-break spaces to indent', clean.replace('  resolver', '\u00A0\u00A0resolver'), /:2:\d+: .*U\+00A0/],
  ['a no-break space in a condition', clean.replace('> 5000', '>\u00A05000'), /:6:\d+: .*U\+00A0/],
  ['a zero-width space in a role', clean.replace('finance', 'finance\u200B'), /:8:7: .*U\+200B/],
  ['curly quotes in a condition', clean.replace('"late"', '“late”'), /:6:50: .*curly quotes/],
  ['curly quotes round a name', clean.replace('on: refund', 'on: ‘refund’'), /:5:5: .*curly quotes/],
  ['curly quotes round a role', clean.replace('finance', '“finance”'), /:8:7: .*curly quotes/],
  ['a dash for a hyphen', clean.replace('- id', '– id'), /:4:\d+: .*plain "-"/],
  ['Windows-1252', Buffer.from(clean.replace('€', '\x80'), 'latin1'), /not UTF-8 text/],
  ['UTF-16 with no mark', utf16(clean.replace('€', '')), /UTF-16 with no byte-order mark/],
  ['a duration with no unit', clean.replace('4h', '4'), /:9:7: .*a number and a unit/],
  ['a misspelt unit', clean.replace('4h', '4 huors'), /:9:7: .*"4 huors" is no duration/],
  ['a condition that starts with "!"', clean.replace(when, '!has(input.note)'), /:6:\d+: .*Put quotes around/],
  ['a condition that starts with a quote', clean.replace(when, '"a" in actor.roles'), /:6:\d+: .*Put quotes around/],
  ['": " in a condition', clean.replace(when, 'true ? true : false'), /:6:\d+: .*Put quotes around/],
  ['" #" in a condition', clean.replace('"late"', '"late #1"'), /:6:\d+: .*starts a comment/],
  ['a comma between braces', `${clean}escalations: { by: support, sales }`, /:11:29: .*comma needs quotes/],
  ['a space in the quotes round a role', clean.replace('finance', '"finance "'), /:8:7: .*space around it/],
  ['an empty condition', clean.replace(when, ''), /:6:5: .*It has no value/],
  ['half a condition', clean.replace(when, 'input.amount >'), /:6:\d+: The expression ends too soon/],
  ['a Markdown fence', `\`\`\`yaml\n${clean}\`\`\`\n`, /:1:1: .*Markdown fence/],
  ['a section twice', `${clean}rules: []\n`, /:11:1: This key is there twice/],
  ['two documents', `${clean}---\n${clean}`, /:11:1: A second document/],
  ['// comments in JSON', '{\n  // Ours\n  "rules": []\n}', /:2:3: .*A comment starts with "#"/],
])('with %s, the message names the cause', async (_, content, message) => {
  await expect(read(content)).rejects.toMatchObject({
    code: 'invalid_policy',
    message: expect.stringMatching(message),
  });
});

test('a reason that YAML ends at a "#" gets a note', async () => {
  const file = join(dir, 'cut.yaml');
  writeFileSync(file, clean.replace('Over €50.', 'See rule #12 of the handbook.').replace('4h', '4h #4 hours'));
  const { notes } = await loadDeployment({ flows: [...catalog.flows.values()], policy: file });
  expect(notes.filter((note) => note.includes('comment'))).toEqual([expect.stringMatching(/:10:23: Note: .*"#12"/)]);
});
