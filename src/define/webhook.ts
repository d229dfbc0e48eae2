import { EVENT_TYPES, type Review, type RunSummary } from '../api/resources.ts';
import type { WriteOutcome } from '../api/writes.ts';
import { limits } from '../limits.ts';
import { isRecord, type Json } from '../values/json.ts';
import { DefinitionChecks } from './checks.ts';

/** To add a type: list it here, give it a headline in runtime/webhooks/slack.ts, and call `publish`. */
const WEBHOOK_EVENT_TYPES = [
  ...EVENT_TYPES,
  ...(['run.completed', 'run.rejected', 'run.failed', 'run.cancelled', 'run.retried'] as const),
  ...(['monitor.hit', 'canary.rolled_back'] as const),
  ...(['action.ended', 'suite.failed'] as const),
];
export type WebhookEventType = (typeof WEBHOOK_EVENT_TYPES)[number];

/** An entry of the config's `webhooks`. */
export interface Webhook {
  /** Its name in logs and commands. If you change the URL and keep the name, waiting deliveries go to the new URL. */
  name: string;
  /** An `https://` or `http://` URL, with no user name or password. */
  url: string | undefined;
  /**
   * Signs each delivery: `whsec_` and 24 to 64 bytes in base64. To rotate it, give a list, and each one signs. Only the
   * format `'slack'` needs none.
   */
  secret?: string | readonly string[];
  /** The types of event to send. Default: `review.opened`, `review.reminder` and `review.escalated`. */
  events?: readonly WebhookEventType[];
  /** Sends a review's events only if one of these roles may decide it, including by escalation. Default: every role. */
  roles?: readonly string[];
  /** The form of the body: Belay's own JSON, or a message for Slack. Default: `'standard'`. */
  format?: 'standard' | 'slack';
}

export type RunOutline = Omit<RunSummary, 'title' | 'actorId' | 'latestWrite'>;

/** The body of a webhook in the format `standard`. Later releases may add fields. */
export interface WebhookPayload {
  type: WebhookEventType | 'webhook.test';
  /** When it happened. */
  timestamp: string;
  data: {
    /** As it stands when the attempt is made. */
    review?: Pick<Review, 'id' | 'runId' | 'kind' | 'status' | 'by' | 'title' | 'action' | 'approvals'> &
      Pick<Review, 'deadline' | 'otherwise' | 'escalation' | 'claim'> & {
        reasons: Pick<Review['reasons'][number], 'code' | 'message'>[];
        decisions: Pick<Review['decisions'][number], 'decision' | 'by' | 'at'>[];
      };
    /** `writes`: for each outcome, how many writes of each action came to it. */
    run?: RunOutline & { writes: Record<WriteOutcome, Record<string, number>> };
    /** What else the type has to tell. */
    details?: Json;
    /** Its page in the console. */
    url?: string;
  };
}

export interface WebhookSpec extends Required<Pick<Webhook, 'name' | 'events' | 'format'>>, Pick<Webhook, 'roles'> {
  url: string;
  keys: Buffer[];
}

const DEFAULT_EVENTS = ['review.opened', 'review.reminder', 'review.escalated'] as const;
const MAKE_SECRET = 'Make one with: echo "whsec_$(openssl rand -base64 32)"';

/**
 * No message quotes a URL or a secret.
 * @internal
 */
export function webhookSpecs(webhooks: readonly Webhook[] = []): WebhookSpec[] {
  const checks = new DefinitionChecks('Call', 'defineConfig');
  if (!Array.isArray(webhooks) || webhooks.length > limits.webhooks || !webhooks.every(isRecord)) {
    checks.fail(`webhooks must be a list of up to ${limits.webhooks} objects.`);
  }
  const specs = webhooks.map((webhook, index) => {
    if (typeof webhook.name !== 'string') checks.fail(`webhooks[${index}] needs a name, such as "finance-channel".`);
    return specOf(webhook);
  });
  const twin = specs.find(({ name }, index) => specs.findIndex((other) => other.name === name) < index);
  return twin ? checks.fail(`two webhooks are named "${twin.name}".`) : specs;
}

function specOf(webhook: Webhook): WebhookSpec {
  const { name, url, secret = [], events = DEFAULT_EVENTS, roles, format = 'standard' } = webhook;
  const checks: DefinitionChecks = new DefinitionChecks('Webhook', name);
  checks.options(webhook, ['name', 'url', 'secret', 'events', 'roles', 'format']);
  checks.oneOf('format', format, ['standard', 'slack']);
  checks.lists({ events, roles });
  if (events.length === 0 || roles?.length === 0) checks.fail('with an empty list of events or roles it gets nothing.');
  for (const type of events) checks.oneOf('an entry of events', type, WEBHOOK_EVENT_TYPES);

  if (!url) checks.fail('url is missing. Is its environment variable set?');
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (!parsed || !/^https?:$/.test(parsed.protocol)) checks.fail('url must start with https:// or http://.');
  if (parsed.username || parsed.password) checks.fail('url must hold no user name or password.');

  const keys = [secret].flat().map((text) => {
    const key = Buffer.from(/^whsec_([A-Za-z\d+/]+={0,2})$/.exec(`${text}`.trim())?.[1] ?? '', 'base64');
    if (key.length >= 24 && key.length <= 64) return key;
    return checks.fail(`secret must be "whsec_" and 24 to 64 bytes in base64. ${MAKE_SECRET}`);
  });
  if (keys.length === 0 && format === 'standard') checks.fail(`secret is missing. ${MAKE_SECRET}`);
  return { name, url: parsed.href, keys, events, roles: roles?.includes('*') ? undefined : roles, format };
}
