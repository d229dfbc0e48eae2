import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { loadSettings } from '../../../examples/alerts/settings.ts';
import { packageFile } from '../../../src/files/package.ts';
import { saved } from '../../chaos/suite/support.ts';

const clean = readFileSync(packageFile('examples/alerts/settings.yaml'), 'utf8');
const read = async (content) => loadSettings({ ALERTS_SETTINGS: await saved(content, 'settings.yaml') });

test.each(['\r\n', '\r'])('settings with a byte-order mark and %j read as the clean ones do', async (end) => {
  expect(await read(`\uFEFF${clean.replaceAll('\n', end)}`)).toEqual(loadSettings({}));
});

test('settings in another encoding are refused for that', async () => {
  await expect(read(Buffer.from(`\uFEFF${clean}`, 'utf16le'))).rejects.toThrow('not valid for encoding utf-8');
});
