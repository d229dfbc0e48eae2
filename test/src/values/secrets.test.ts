import { expect, test } from 'vitest';
import { redact, redactText } from '../../../src/values/secrets.ts';

// Joined here, so that no scanner takes this file for a leak.
const form = (...parts: string[]) => parts.join('');

test.each([
  [`key ${form('sk-', 'proj-abc123def456ghi789')}.`, 'key [redacted].'],
  [form('AKIA', 'IOSFODNN7EXAMPLE'), '[redacted]'],
  [form('ghp_', 'a1'.repeat(18)), '[redacted]'],
  [form('eyJhbGciOiJIUzI1NiJ9.', 'eyJzdWIiOiIxMjM0In0.', 'c2lnbmF0dXJl'), '[redacted]'],
  ['Authorization: Bearer abc123.def456', 'Authorization: Bearer [redacted]'],
  ['authorization: Basic dXNlcjpwYXNzMQ==', 'authorization: Basic [redacted]'],
  ['DEBUG api_key=9f8e7d6c5b4a user=7', 'DEBUG api_key=[redacted] user=7'],
  ['{"accessToken": "9f8e7d6c5b4a"}', '{"accessToken": "[redacted]"}'],
  ['postgres://app:hunter2@db/shop', 'postgres://app:[redacted]@db/shop'],
  [form('-----BEGIN RSA PRIVATE', ' KEY-----\nMIIEow\n-----END RSA PRIVATE', ' KEY----- ok'), '[redacted] ok'],
  ['password=Tr0ub4dor&3xyz! next', 'password=[redacted] next'],
  ['password: "p@ss word!"', 'password: "[redacted]"'],
  ['My password: hunter2', 'My password: [redacted]'],
  ['My password is hunter2 if that helps', 'My password is [redacted] if that helps'],
  ['The old password was "sesame".', 'The old password was "[redacted]".'],
  ['DB_PASSWORD=abcdefghij', 'DB_PASSWORD=[redacted]'],
  ['GITHUB_TOKEN=abcdef1234567890', 'GITHUB_TOKEN=[redacted]'],
  ['token: 9f8e7d6c5b4a', 'token: [redacted]'],
  ['Cookie: session=abc; theme=dark\nHost: x', 'Cookie: [redacted]\nHost: x'],
  [form('sk_', 'live_abcdefghijKLMNOPqrstuvwx'), '[redacted]'],
  [form('belay_', 'Qx-7bK_mZp2Lw-9aRt_4NcYv-8sHd_3JfGe-6uTi_1o'), '[redacted]'],
  [
    form('-----BEGIN PRIVATE', ' KEY-----\n', 'MIIEow'.repeat(9), '\nand it was cut off'),
    '[redacted]\nand it was cut off',
  ],
])('%j is redacted', (text, expected) => {
  expect(redactText(text)).toBe(expected);
});

test.each([
  'I forgot my password: it never works',
  'My password is wrong, and my password is 12 characters long',
  'Basic 2027-01-01 fares',
  'next_page_token=9f8e7d6c5b4a',
  'The task-management-dashboard-2 is down',
  'https://shop.test:8443/a@b',
  'https://shop.test/p/belay-device-black-diamond-2024',
  'SKU sk-8-skateboard-deck-maple-2024',
  'Prior authorization: PA-20240117',
  '/tmp/belay-benchmark-data-Xk29Qa',
  'Your queue token: 12345678',
  form('Look for -----BEGIN PRIVATE', ' KEY----- at the top of the file'),
])('%j is left alone', (text) => {
  expect(redactText(text)).toBe(text);
});

test('a field is redacted by its name, at any depth', () => {
  const record = { users: [{ password: 'abc', nextPageToken: 'p2', 'X-Api-Key': 'k', hasPassword: true }] };
  expect(redact(record)).toEqual({
    users: [{ password: '[redacted]', nextPageToken: 'p2', 'X-Api-Key': '[redacted]', hasPassword: true }],
  });
});

test('lists and numbers under such a name are redacted, and everyday words are not', () => {
  const everyday = { authorization: 'approved', cookie: 'chocolate chip' };
  expect(redact(everyday)).toEqual(everyday);
  expect(redact({ 'set-cookie': ['id=1'], password: 123_456, authorization: 'Bearer abc', cookie: 'id=1' })).toEqual({
    'set-cookie': ['[redacted]'],
    password: '[redacted]',
    authorization: '[redacted]',
    cookie: '[redacted]',
  });
});

test("the value of one of this process's own keys is redacted, whatever its form", async () => {
  process.env.SHOP_API_KEY = 'correct horse battery';
  await expect.poll(() => redactText('sent correct horse battery'), { timeout: 60_000 }).toBe('sent [redacted]');
  delete process.env.SHOP_API_KEY;
});
