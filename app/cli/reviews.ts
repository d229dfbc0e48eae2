import { Argument, type Command, Option } from 'commander';
import { AUDIT_COLUMNS, auditLine } from '../../src/api/audit-csv.ts';
import { beyondTitle } from '../../src/api/beyond-title.ts';
import type { CallEvidence } from '../../src/api/calls.ts';
import type { Client, ReviewQuery } from '../../src/api/client.ts';
import {
  DECISIONS,
  type Decision,
  type DecisionName,
  REVIEW_KINDS,
  REVIEW_STATUSES,
  type Review,
} from '../../src/api/resources.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { formatDuration } from '../../src/time/duration.ts';
import { csvLine } from '../../src/values/csv.ts';
import { addDecideAllCommand } from './decide-all.ts';
import { idArgument, ofRun, runOption, withId } from './ids.ts';
import { jsonArgument, jsonOption, wholeNumber } from './options.ts';
import { collect, connect, listCommand, type RemoteOptions, remoteCommand, showList } from './remote.ts';
import { brief, print, printFields, printFile, printTable, relativeTime, show } from './terminal.ts';
import { type Period, periodFor, sinceOption, untilOption } from './time.ts';

type DecideOptions = RemoteOptions & Omit<Decision, 'decision'> & { seen?: number };

export function addReviewCommands(program: Command): void {
  const reviews = program.command('reviews').description('list and decide the questions that wait for a person');

  listCommand(reviews, 'list reviews, the nearest deadline first')
    .addOption(runOption('only the reviews of this run'))
    .addOption(
      new Option('--status <status>', 'only reviews with this status').choices(REVIEW_STATUSES).default('open'),
    )
    .addOption(new Option('--kind <kind>', 'only reviews of this kind').choices(REVIEW_KINDS))
    .option('--by <role>', 'only reviews that this role is asked to decide')
    .option('--cause <code>', 'only reviews that this rule, guard or error code opened. "outage" stands for any outage')
    .option(
      '--search <words>',
      "only reviews with these words in their title, or in their run's id, subject, actor or input",
    )
    .action(async (options: RemoteOptions & ReviewQuery & { limit: number; search?: string }) => {
      const { status, kind, by, cause, search: q, limit } = options;
      const client = await connect(options);
      const filter = { status, kind, by, cause, q, sort: status === 'open' ? 'deadline' : 'newest' } as const;
      const page = await ofRun(client, options.run, (run) =>
        collect((query) => client.reviews.list({ ...query, ...filter, run }), limit),
      );
      showList(options, page, `${status} reviews`, (items) =>
        printTable(
          ['REVIEW', 'KIND', 'FOR', 'DEADLINE', 'TITLE'],
          items.map(({ id, kind, by, deadline, title }) => [id, kind, by, relativeTime(deadline), brief(title, 100)]),
        ),
      );
    });

  remoteCommand(reviews, 'show', 'print what a review asks, why, and which decisions it allows')
    .addArgument(idArgument('review'))
    .action(async (given: string, options: RemoteOptions) => {
      const client = await connect(options);
      show(options, await withId(client, 'review', given, (id) => client.reviews.get(id)), printReview);
    });

  const deciding = (usage: string, description: string): Command =>
    remoteCommand(reviews, usage, description)
      .addArgument(idArgument('review'))
      .option(
        '--reason <text>',
        'your reason, for the record. With "answer" and "send_back", it is what the agent is told',
      )
      .option(
        '--seen <count>',
        "how many of the user's messages you have read, if they wrote during the review",
        wholeNumber(0, limits.messagesPerRun),
      );
  const always = (decision: DecisionName) => (id: string, options: DecideOptions) => decide(id, decision, options);

  deciding('approve', 'approve what a review asks for, as it is').action(always('approve'));
  deciding('reject', 'reject what a review asks for').action(always('reject'));
  deciding('edit', 'approve what a review asks for, with another input')
    .requiredOption('--input <json>', 'the input to use instead, with all of its fields', jsonArgument)
    .action(always('edit'));
  deciding('decide', 'give any decision that a review allows')
    .addArgument(
      new Argument('<decision>', 'one of those that "belay reviews show" lists for the review').choices(DECISIONS),
    )
    .option('--input <json>', 'with "edit": the input to use instead, with all of its fields', jsonArgument)
    .option(
      '--output <json>',
      'with "resolve": the output that the step should give. With "applied": the receipt of the write',
      jsonArgument,
    )
    .action(decide);
  addDecideAllCommand(reviews);

  const asLines = jsonOption('print each decision as one line of JSON, instead of CSV');
  remoteCommand(reviews, 'export', 'print who decided what, and on which input, as CSV', asLines)
    .addOption(sinceOption('only decisions made'))
    .addOption(untilOption('only decisions made'))
    .action(exportDecisions);
}

async function exportDecisions(options: RemoteOptions & Period): Promise<void> {
  const client = await connect(options);
  const period = await periodFor(client, options);
  let after: string | undefined;
  do {
    const { items, next } = await client.decisions.list({ ...period, after });
    if (options.json) print(items.map((record) => JSON.stringify(record)));
    else printFile((after ? '' : csvLine(AUDIT_COLUMNS)) + items.map(auditLine).join(''));
    after = next;
  } while (after);
}

async function decide(given: string, decision: DecisionName, options: DecideOptions): Promise<void> {
  const client = await connect(options);
  await withId(client, 'review', given, (id) => decideOn(client, id, decision, options));
}

async function decideOn(client: Client, id: string, decision: DecisionName, options: DecideOptions): Promise<void> {
  const { input, output, reason } = options;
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
