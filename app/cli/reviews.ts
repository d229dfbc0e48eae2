import { Argument, type Command, Option } from 'commander';
import { AUDIT_COLUMNS, auditLine } from '../../src/api/audit-csv.ts';
import { beyondTitle } from '../../src/api/beyond-title.ts';
import type { CallEvidence } from '../../src/api/calls.ts';
import type { ReviewQuery } from '../../src/api/client.ts';
import { DECISIONS, type Decision, type DecisionName, REVIEW_KINDS, type Review } from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { csvLine } from '../../src/values/csv.ts';
import { addDecideAllCommand } from './decide-all.ts';
import { jsonArgument, wholeNumber } from './options.ts';
import { collect, connect, listCommand, type RemoteOptions, remoteCommand, show, showList } from './remote.ts';
import { brief, print, printFields, printFile, printTable, relativeTime } from './terminal.ts';

type DecideOptions = RemoteOptions & Omit<Decision, 'decision'> & { seen?: number };

export function addReviewCommands(program: Command): void {
  const reviews = program.command('reviews').description('work the review queue');

  listCommand(reviews, 'list reviews, the nearest deadline first')
    .option('--run <id>')
    .option('--status <status>', 'which reviews', 'open')
    .addOption(new Option('--kind <kind>').choices(REVIEW_KINDS))
    .option('--by <role>')
    .option('--cause <code>', 'a rule, a guard or an error code, or "outage" for any outage')
    .option('--search <words>', "in the title, or in the run's id, subject, actor or input")
    .action(async (options: RemoteOptions & ReviewQuery & { limit: number; search?: string }) => {
      const { run, status, kind, by, cause, search: q, limit } = options;
      const client = await connect(options);
      const filter = { run, status, kind, by, cause, q, sort: status === 'open' ? 'deadline' : 'newest' } as const;
      const page = await collect((query) => client.reviews.list({ ...query, ...filter }), limit);
      showList(options, page, `${status} reviews`, (items) =>
        printTable(
          ['REVIEW', 'KIND', 'FOR', 'DEADLINE', 'TITLE'],
          items.map(({ id, kind, by, deadline, title }) => [id, kind, by, relativeTime(deadline), brief(title, 100)]),
        ),
      );
    });

  remoteCommand(reviews, 'show <id>', 'print one review').action(async (id: string, options: RemoteOptions) => {
    const client = await connect(options);
    show(options, await client.reviews.get(id), printReview);
  });

  const deciding = (usage: string, description: string): Command =>
    remoteCommand(reviews, usage, description)
      .option('--reason <text>', 'why, or for "answer" and "send_back" what the agent is told')
      .option(
        '--seen <count>',
        "how many of the user's messages you have read, if they wrote during the review",
        wholeNumber(0, limits.messagesPerRun),
      );
  const always = (decision: DecisionName) => (id: string, options: DecideOptions) => decide(id, decision, options);

  deciding('approve <id>', 'approve it as it is').action(always('approve'));
  deciding('reject <id>', 'reject it').action(always('reject'));
  deciding('edit <id>', 'approve it with another input')
    .requiredOption('--input <json>', 'the whole new input', jsonArgument)
    .action(always('edit'));
  deciding('decide <id>', 'give any decision that the review allows')
    .addArgument(new Argument('<decision>').choices(DECISIONS))
    .option('--input <json>', 'for "edit"', jsonArgument)
    .option('--output <json>', 'for "resolve" and "applied"', jsonArgument)
    .action(decide);
  addDecideAllCommand(reviews);

  remoteCommand(reviews, 'export', 'write who decided what on which input, as CSV or with --json as JSON Lines')
    .option('--since <time>', 'an ISO date or time')
    .option('--until <time>', 'an ISO date or time, not included')
    .action(exportDecisions);
}

async function exportDecisions(options: RemoteOptions & { since?: string; until?: string }): Promise<void> {
  const { since, until, json } = options;
  const client = await connect(options);
  let after: string | undefined;
  do {
    const { items, next } = await client.decisions.list({ since, until, after });
    if (json) print(...items.map((record) => JSON.stringify(record)));
    else printFile((after ? '' : csvLine(AUDIT_COLUMNS)) + items.map(auditLine).join(''));
    after = next;
  } while (after);
}

async function decide(id: string, decision: DecisionName, options: DecideOptions): Promise<void> {
  const { input, output, reason } = options;
  const client = await connect(options);
  const isApproval = decision === 'approve' || decision === 'edit';
  const current = isApproval ? await client.reviews.get(id) : undefined;
  if (decision === 'approve' && current?.invalid) {
    const fix = 'Reject, edit or send it back, or undo the deploy and approve it then.';
    throw new BelayError('invalid_decision', `It would be denied all the same. ${current.invalid.message}`, { fix });
  }
  const messagesSeen = current && (options.seen ?? requireNothingUnread(current));
  const review = await client.reviews.decide(id, { decision, input, output, reason, messagesSeen });
  const outcome =
    review.status === 'open' ? `Approved, ${review.decisions.length} of ${review.approvals}` : `Decided "${decision}"`;
  // The title is that of the input which the edit has replaced.
  const change = decision === 'edit' ? `, now with ${brief(review.decisions.at(-1)?.input)}` : '';
  show(options, review, () => print(`${outcome}: ${review.title}${change}`));
}

/** The command cannot know when its user last read the review, so it shows what has come since the review opened. */
function requireNothingUnread({ context, status }: Review): number | undefined {
  const unread = context?.conversation.filter((line) => line.unread) ?? [];
  if (unread.length === 0 || status !== 'open') return context?.messages;
  const texts = unread.map(({ text }) => JSON.stringify(text)).join(' ');
  throw new BelayError('message_unread', `The user has written since this was asked for: ${texts}`, {
    fix: `To decide all the same, add --seen ${context?.messages}.`,
  });
}

function reversibility({ undoWithinMs, holdMs }: Review): string {
  if (undoWithinMs !== undefined) return `Can be undone for ${formatDuration(undoWithinMs)}`;
  return holdMs ? `Can be withdrawn for ${formatDuration(holdMs)}, and not undone after that` : 'Cannot be undone';
}

function callFields({ agent, hasMessages, reads }: CallEvidence): [string, string][] {
  return [
    [
      'From',
      `the outside agent ${agent}${hasMessages ? '' : '. No conversation was sent, so what the user asked for is not known.'}`,
    ],
    ...reads.map(({ name, input, result, at }): [string, string] => [
      at ? 'Read' : 'Says it read',
      `${name} ${brief(input)}: ${brief(result, 500)}`,
    ]),
  ];
}

function printReview(review: Review): void {
  const { context, escalation } = review;
  const isOpen = review.status === 'open';
  const approved = review.decisions.filter(({ decision }) => decision === 'approve');
  const rows = (label: string, values: string[]): [string, string][] => values.map((value) => [label, value]);
  printFields([
    ['Review', review.id],
    ['Title', review.title],
    ['Kind', `${review.kind}, for ${review.by}`],
    ['Status', review.status],
    ['Invalid', review.invalid?.message],
    ['Retries', isOpen && review.retryAt ? `by itself, ${relativeTime(review.retryAt)}` : undefined],
    ['Run', review.runId],
    ['Key', review.kind === 'unknown_outcome' ? review.actionId : undefined],
    ...rows(
      'Why',
      review.reasons.map(({ code, message, fix = '', values }) =>
        [`${code}:`, beyondTitle(review.title, message), values ? brief(values) : fix].filter(Boolean).join(' '),
      ),
    ),
    ['Undo', review.kind === 'approval' && review.actionId ? reversibility(review) : undefined],
    ['Deadline', isOpen && review.deadline ? `${relativeTime(review.deadline)}, then ${review.otherwise}` : undefined],
    [
      'Also for',
      escalation &&
        (escalation.done ? escalation.to : isOpen ? `${escalation.to}, ${relativeTime(escalation.at)}` : ''),
    ],
    ['Approvals', review.approvals > 1 ? `${approved.length} of ${review.approvals}` : undefined],
    ['Not by', review.excluded.join(', ')],
    ['Claimed by', review.claim?.by],
    ...(context?.outside ? callFields(context.outside) : [['Request', context?.runInput] as [string, unknown]]),
    ...(context?.conversation ?? []).map(({ from, text, unread }): [string, string] => [
      unread ? 'User, since' : from === 'user' ? 'User' : 'Agent',
      text,
    ]),
    ...(context?.statements ?? []).flatMap(({ agent, output, confidence, basis }): [string, string][] => [
      ['Model', `${agent}, with confidence ${confidence}: ${brief(output, 500)}`],
      ...rows(
        'Cites',
        basis.map(
          ({ source, quote, context: around }) => `${source}: ${around?.before ?? ''}«${quote}»${around?.after ?? ''}`,
        ),
      ),
    ]),
    ['Input', review.input],
    ['State', review.before],
    ['After', review.after],
    ['Expected', review.expected],
    ['Late receipt', review.lateResult],
    ...rows('Keys', review.idempotencyKeys ?? []),
    ...rows(
      'Plan',
      (review.plan ?? []).map(({ title }, index) => `${index + 1}. ${title}`),
    ),
    ...rows(
      'Related',
      (review.related ?? []).map(({ title, status, runId }) => `${title} (${status}, run ${runId})`),
    ),
    ...rows(
      'Decided',
      review.decisions.map(({ decision, by, at, reason = '' }) => `${decision} by ${by} at ${at} ${reason}`),
    ),
    ['Choices', isOpen ? review.allowedDecisions.join(', ') : undefined],
  ]);
}
