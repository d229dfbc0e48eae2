// Slack parses mentions, links and formatting in `mrkdwn` and in a message's `text`, so those hold Belay's words only.

import { beyondTitle } from '../../src/api/beyond-title.ts';
import { inWords } from '../../src/api/writes.ts';
import type { WebhookPayload } from '../../src/define/webhook.ts';
import { limits } from '../../src/limits.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { asText } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';

type Data = WebhookPayload['data'];

const HEADLINES: Record<WebhookPayload['type'], string> = {
  'review.opened': 'A review has opened',
  'review.claimed': 'A review was claimed',
  'review.released': 'A review is no longer claimed',
  'review.approved': 'A review needs another approval',
  'review.reminder': 'A review is still waiting',
  'review.escalated': 'A review was escalated',
  'review.updated': 'The user has written during a review',
  'review.closed': 'A review has closed',
  'run.completed': 'A run has completed',
  'run.rejected': 'A run was rejected',
  'run.failed': 'A run has failed',
  'run.cancelled': 'A run was cancelled',
  'run.retried': 'A failed run goes on',
  'action.ended': 'A write of an outside agent has ended',
  'monitor.hit': 'A monitor has flagged a run',
  'canary.rolled_back': 'A canary was rolled back',
  'suite.failed': 'A suite of test cases has failed',
  'webhook.test': 'This is a test from Belay',
};

export function slackMessage({ type, data }: WebhookPayload): object {
  const headline = HEADLINES[type] ?? type;
  const footer = [deadlineOf(data), data.url && `<${escaped(data.url)}|Open in Belay>`].filter(Boolean);
  return {
    text: headline,
    unfurl_links: false,
    unfurl_media: false,
    blocks: [
      { type: 'section', text: formatted(`*${headline}*`) },
      ...linesOf(data).map((line) => ({ type: 'section', text: plain(line) })),
      ...(footer.length > 0 ? [{ type: 'context', elements: [formatted(footer.join(' · '))] }] : []),
    ],
  };
}

function linesOf({ review, run, details }: Data): string[] {
  const reasons = review?.reasons.map(({ message }) => beyondTitle(review.title, message)) ?? [];
  const lines = [
    review?.title,
    review && `For: ${review.by}${review.escalation?.done ? `, ${review.escalation.to}` : ''}`,
    ...reasons.map((reason) => reason && `Why: ${reason}`),
    review?.claim && `Claimed by: ${review.claim.by}`,
    ...(review?.decisions ?? []).map(({ decision, by }) => `Decision: ${decision}, by ${by}`),
    review && review.status !== 'open' && `Status: ${review.status}`,
    run && `Run ${run.id} of ${run.flow}${run.subject ? `, on ${run.subject}` : ''}`,
    run?.error && `${run.error.code}: ${run.error.message}`,
    ...(run ? inWords(run.writes) : []).map(([words, counts]) => {
      const actions = Object.entries(counts).map(([action, count]) => (count > 1 ? `${action} (${count})` : action));
      return actions.length > 0 && `${words}: ${actions.join(', ')}`;
    }),
    details != null && asText(details),
  ];
  // Slack refuses a message that has an empty text.
  return lines.filter((line): line is string => typeof line === 'string' && line.trim() !== '');
}

/** Each reader sees it in their own time zone. */
function deadlineOf({ review }: Data): string | undefined {
  if (review?.status !== 'open' || !review.deadline) return undefined;
  const seconds = Math.floor(Date.parse(review.deadline) / SECOND_MS);
  const outcome = review.otherwise === 'approve' ? 'approved' : 'rejected';
  return `Due <!date^${seconds}^{date_short_pretty} at {time}|${review.deadline}>, and then ${outcome}`;
}

function formatted(text: string): object {
  return { type: 'mrkdwn', text, verbatim: true };
}

/** On one line, so that it cannot pose as the next. Escaped, it stays under Slack's limit of 3,000 characters. */
function plain(text: string): object {
  const line = text.replace(/[\p{Cc}\u061C\u200E\u200F\u2028-\u202E\u2066-\u2069]+/gu, ' ');
  return { type: 'plain_text', text: escaped(clip(line, limits.webhookTextChars)), emoji: false };
}

function escaped(text: string): string {
  return text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
}
