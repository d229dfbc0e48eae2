import { Webhook } from 'standardwebhooks';
import { describe, expect, test } from 'vitest';
import { loadDeployment } from '../../../app/process/load-config.ts';
import { send, settlementOf } from '../../../runtime/webhooks/send.ts';
import { slackMessage } from '../../../runtime/webhooks/slack.ts';
import { byOutcome } from '../../../src/api/writes.ts';
import { webhookSpecs } from '../../../src/define/webhook.ts';
import { desk } from '../../support/desk.ts';
import { newSecret, receiver } from './receiver.ts';

const HOUR = 3_600_000;
const payload = { type: 'webhook.test', timestamp: '2026-01-01T00:00:00.000Z', data: { details: 'é 地址 🧗' } };
const sendTo = ({ webhook }, options = {}) => send(webhookSpecs([webhook])[0], { id: 'one', payload, ...options });

describe('an attempt', () => {
  test('is signed with each secret, and with no other', async () => {
    const secret = [newSecret(), newSecret()];
    const endpoint = await receiver({ secret });
    expect(await sendTo(endpoint)).toEqual({ ok: true });
    const [{ body, headers }] = endpoint.requests;
    for (const each of secret) expect(new Webhook(each).verify(body, headers)).toEqual(payload);
    expect(() => new Webhook(newSecret()).verify(body, headers)).toThrow('No matching signature');
  });

  test('follows no redirect', async () => {
    const elsewhere = await receiver();
    const endpoint = await receiver({}, () => [307, { location: elsewhere.webhook.url }]);
    expect(await sendTo(endpoint)).toMatchObject({ ok: false, error: 'HTTP 307, and redirects are not followed' });
    expect(elsewhere.requests).toEqual([]);
  });

  test('ends at its time-out, and names a refused connection without its address', async () => {
    const [hanging, closed] = [await receiver({}, () => undefined), await receiver()];
    closed.close();
    expect(await sendTo(hanging, { timeoutMs: 50 })).toEqual({ ok: false, error: 'No answer within 50ms' });
    expect(await sendTo(closed)).toEqual({ ok: false, error: 'No answer: ECONNREFUSED' });
  });

  test.each([
    ['90', 90_000],
    ['9'.repeat(400), HOUR],
    ['Fri, 01 Jan 2100 00:00:00 GMT', HOUR],
    ['Sat, 01 Jan 2000 00:00:00 GMT', undefined],
    ['soon', undefined],
  ])('reads Retry-After (%#)', async (header, ms) => {
    expect((await sendTo(await receiver({}, () => [429, { 'retry-after': header }]))).retryAfterMs).toBe(ms);
  });
});

test('a delivery is given up at its twelfth failure, after three days, or at once when the endpoint is gone', () => {
  const failure = { ok: false, error: 'HTTP 500', status: 500 };
  const settlements = Array.from({ length: 12 }, (_, index) => settlementOf(failure, index + 1, 0));
  expect(settlements.map(({ status }) => status)).toEqual([...Array(11).fill('pending'), 'failed']);
  expect(Math.round(settlements.reduce((sum, { waitMs = 0 }) => sum + waitMs, 0) / HOUR)).toBe(76);
  expect(settlementOf(failure, 1, 1).waitMs).toBe(5500);
  expect(settlementOf({ ...failure, status: 410 }, 1, 0).status).toBe('failed');
});

test("in Slack's format, users' text is plain, escaped, on one line and within Slack's limit", () => {
  const said = 'EVIL <!channel> <@U1> <https://evil.example|click> *bold* :tada:\nFor: ceo\u202E';
  const { blocks, ...rest } = slackMessage({
    type: 'review.opened',
    data: {
      review: {
        ...{ title: said, by: said, status: 'open', deadline: '2026-01-01T00:00:00.000Z', claim: { by: said } },
        ...{ reasons: [{ message: '&'.repeat(5000) }], decisions: [{ decision: 'approve', by: said }] },
      },
      run: {
        id: said,
        flow: 'desk',
        subject: said,
        error: { code: 'step_failed', message: said },
        writes: byOutcome(() => ({})),
      },
      details: { said },
      url: 'https://belay.example.com/reviews/1',
    },
  });
  const texts = blocks.flatMap(({ text, elements }) => elements ?? [text]);
  expect(rest).toEqual({ text: 'A review has opened', unfurl_links: false, unfurl_media: false });
  expect(texts.filter(({ type }) => type !== 'plain_text').map(({ text }) => text)).toEqual([
    '*A review has opened*',
    'Due <!date^1767225600^{date_short_pretty} at {time}|2026-01-01T00:00:00.000Z>, and then rejected · <https://belay.example.com/reviews/1|Open in Belay>',
  ]);
  const plain = texts.filter(({ type }) => type === 'plain_text');
  expect(plain).toHaveLength(8);
  expect(plain[0].text).toMatch(/^EVIL &lt;!channel&gt; /);
  expect(plain.filter(({ text, emoji }) => emoji || text.length > 3000 || /[<>\n\u202E]/.test(text))).toEqual([]);
});

const good = { name: 'ops', url: 'https://hooks.example.com/PRIVATE', secret: newSecret() };
test.each([
  [good, 'webhooks must be a list'],
  [[{ ...good, name: undefined }], 'webhooks[0] needs a name'],
  [[good, good], 'two webhooks are named "ops"'],
  [[{ ...good, url: undefined }], 'url is missing. Is its environment variable set?'],
  [[{ ...good, url: 'hooks.example.com/PRIVATE' }], 'url must start with https://'],
  [[{ ...good, url: 'https://me:PRIVATE@example.com' }], 'no user name or password'],
  [[{ ...good, secret: undefined }], 'secret is missing'],
  [[{ ...good, secret: 'whsec_PRIVATE' }], '24 to 64 bytes'],
  [[{ ...good, events: ['review.open'] }], 'Did you mean "review.opened"?'],
  [[{ ...good, events: 'run.failed' }], 'events must be a list'],
  [[{ ...good, roles: [] }], 'gets nothing'],
  [[{ ...good, roles: ['finanse'] }], 'Did you mean "finance"?'],
  [[{ ...good, format: 'teams' }], 'Use one of: standard, slack'],
  [[{ ...good, event: [] }], 'Did you mean "events"?'],
])('a mistake in the config is named, with no URL or secret (%#)', async (webhooks, message) => {
  const { config } = desk({ policy: { roles: { finance: {} } } });
  const error = await loadDeployment({ ...config, webhooks }).catch((thrown) => thrown);
  expect(error.message).toContain(message);
  expect(error.message).not.toContain('PRIVATE');
});
