import type { Command } from 'commander';
import type { Cause } from '../../src/api/causes.ts';
import { describeCost, describeUsage, shortCost } from '../../src/api/cost.ts';
import type { ReplyEvent, Run, RunStatus, RunSummary } from '../../src/api/resources.ts';
import { WATCHED_WORDS, type WatchedFilter } from '../../src/api/watching.ts';
import { inWords } from '../../src/api/writes.ts';
import { printActions } from './actions.ts';
import { jsonArgument } from './options.ts';
import {
  collect,
  connect,
  listCommand,
  type RemoteOptions,
  remoteCommand,
  show,
  showList,
  watchedOption,
} from './remote.ts';
import { addRetryCommand } from './retry.ts';
import { brief, print, printFields, printPiece, printTable, relativeTime } from './terminal.ts';
import { timeline } from './timeline.ts';

interface ListOptions extends RemoteOptions {
  limit: number;
  flow?: string;
  status?: RunStatus;
  code?: string;
  subject?: string;
  search?: string;
  watched?: WatchedFilter;
  reads?: boolean;
  conversationOf?: string;
}

type StartOptions = RemoteOptions & {
  input: unknown;
  id?: string;
  subject?: string;
  readOnly?: boolean;
  actor?: Run['actor'];
  wait?: boolean;
};

export function addRunCommands(program: Command): void {
  const runs = program.command('runs').description('start, follow, cancel and retry runs');

  listCommand(runs, 'list runs, newest first')
    .option('--flow <name>')
    .option('--status <status>')
    .option('--code <code>', "of the run's error")
    .option('--subject <subject>')
    .option('--search <words>', 'such as an order id or an email address')
    .addOption(watchedOption())
    .option('--reads', 'also the reads of outside agents that went well')
    .option('--conversation-of <run>', "the calls of an outside agent's conversation, by one of them")
    .action(async (options: ListOptions) => {
      const { flow, status, code, subject, search: q, limit, watched, conversationOf } = options;
      const reads = Boolean(options.reads ?? conversationOf ?? q ?? watched);
      const client = await connect(options);
      const page = await collect(
        (query) => client.runs.list({ ...query, flow, status, code, subject, q, watched, reads, conversationOf }),
        limit,
      );
      showList(options, page, 'runs', printRuns);
    });

  remoteCommand(runs, 'show <id>', 'print a run as a timeline')
    .option('--full', 'do not cut long values short')
    .action(async (id: string, options: RemoteOptions & { full?: boolean }) => {
      const client = await connect(options);
      const run = await client.runs.get(id);
      const { items: trace } = await collect((query) => client.runs.trace(id, query));
      show(options, { ...run, trace }, () => {
        printRun(run);
        if (run.actions.length > 0) {
          print('');
          printActions(run.actions);
        }
        print('', ...timeline(trace, { full: options.full === true }));
      });
    });

  remoteCommand(runs, 'start <flow>', 'start a run')
    .requiredOption('--input <json>', "the run's input", jsonArgument)
    .option('--id <id>', 'makes the command safe to repeat')
    .option('--subject <subject>', 'what the run is about, such as a case id')
    .option('--actor <json>', 'whom the run works for', jsonArgument)
    .option('--read-only', 'deny every write')
    .option('--wait', 'wait until the run has closed or waits for someone')
    .action(async (flow: string, options: StartOptions) => {
      const { input, id, subject, actor, readOnly } = options;
      const client = await connect(options);
      const started = await client.runs.start({ flow, input, id, subject, actor, readOnly });
      if (options.wait) show(options, await client.runs.wait(started.id, { timeoutMs: Infinity }), printRun);
      else show(options, started, () => print(started.id));
    });

  remoteCommand(runs, 'follow <id>', "print a run's replies as they are written, until it closes or waits").action(
    async (id: string, options: RemoteOptions) => {
      const client = await connect(options);
      const printEvent = options.json ? (event: ReplyEvent) => print(JSON.stringify(event)) : replyPrinter();
      for await (const event of client.runs.replies(id)) {
        printEvent(event);
        if (event.type === 'run' && event.run.status !== 'running') return;
      }
    },
  );

  remoteCommand(runs, 'send <id> <text>', "send a user's message to a run").action(
    async (id: string, text: string, options: RemoteOptions) => {
      const client = await connect(options);
      show(options, await client.runs.send(id, { text }), () => print('Sent.'));
    },
  );

  remoteCommand(runs, 'cancel <id>', 'cancel a run')
    .option('--undo', 'also undo what it has written')
    .action(async (id: string, options: RemoteOptions & { undo?: boolean }) => {
      const client = await connect(options);
      show(options, await client.runs.cancel(id, { undo: options.undo }), ({ status }) =>
        print(
          status === 'running' ? 'Cancelling.' : `The run had closed already: ${status}.`,
          ...(options.undo
            ? [`What can be undone will be. "belay actions list --run ${id}" shows how far that has come.`]
            : []),
        ),
      );
    });

  addRetryCommand(runs);
}

function replyPrinter(): (event: ReplyEvent) => void {
  let isInReply = false;
  return (event) => {
    if (event.type === 'text') printPiece(isInReply ? event.text : `${event.step}: ${event.text}`);
    else if (event.type === 'reset') print('', '(withdrawn)');
    else if (event.type === 'reply') print('');
    else if (event.run.status !== 'running') print(`Status: ${statusOf(event.run)}`);
    if (event.type !== 'run') isInReply = event.type === 'text';
  };
}

function statusOf({ status, waitingFor }: RunSummary): string {
  if (waitingFor === 'sleep') return 'sleeping';
  return waitingFor ? `${status} for ${waitingFor}` : status;
}

/** The column of costs is there only if some run has one. */
function printRuns(runs: RunSummary[]): void {
  const ifPriced = (cell: string): string[] => (runs.some(({ cost }) => cost) ? [cell] : []);
  const ifWatched = (cell = ''): string[] => (runs.some(({ watched }) => watched) ? [cell] : []);
  printTable(
    ['ID', 'FLOW', 'STATUS', ...ifWatched('WATCHED'), 'STARTED', ...ifPriced('COST'), 'SUBJECT', 'REQUEST'],
    runs.map((run) => [
      ...[
        run.id,
        run.flow,
        statusOf(run),
        ...ifWatched(run.watched && WATCHED_WORDS[run.watched]),
        relativeTime(run.createdAt),
      ],
      ...ifPriced(run.cost ? shortCost(run.cost) : '-'),
      run.subject ?? '',
      brief(run.title ?? '', 60),
    ]),
  );
}

function printRun(run: Run): void {
  printFields([
    ['Run', run.id],
    ['Flow', run.flow],
    ['Call', run.outside && run.title],
    ['Part of', run.outside && conversationLine(run)],
    ['Status', statusOf(run)],
    ...(run.error ? [] : (run.why ?? []).flatMap(causeFields)),
    ['Watched', run.watched && WATCHED_WORDS[run.watched]],
    ['Subject', run.subject],
    ['Actor', run.actor.id],
    ['Started', `${run.createdAt} by ${run.startedBy}`],
    ['Tokens', run.usage && describeUsage(run.usage)],
    ['Cost', run.cost && describeCost(run.cost)],
    ['Reply', run.reply],
    ['Output', run.output === undefined ? undefined : brief(run.output, 2000)],
    ...(run.outside?.kind === 'tool' ? [] : writeFields(run)),
    ['Error', run.error && `${run.error.code} (${run.error.class}): ${run.error.message}`],
    ...(run.stack ?? []).map((frame): [string, string] => ['', `at ${frame}`]),
    ['Fix', run.error?.fix],
  ]);
}

function conversationLine({ id, outside }: Run): string {
  if (outside?.conversation === undefined) return 'no conversation';
  return `the conversation ${outside.conversation}, whose calls "belay runs list --conversation-of ${id}" lists`;
}

function causeFields({ message, fix, until, reviewId, actionId, runId }: Cause): [string, string | undefined][] {
  return [
    ['Why', message],
    ['Until', until && `${until} (${relativeTime(until)})`],
    ['Review', reviewId],
    ['Behind', actionId && `action ${actionId} of run ${runId}`],
    ['Fix', fix],
  ];
}

/** Right below the output, which may claim otherwise. */
function writeFields({ writes, mode }: Run): [string, string][] {
  const fields = inWords(writes, mode).flatMap(([words, listed]) =>
    listed.map(({ title, status, error }): [string, string] => {
      const ofStatus = status === undefined || status === 'applied' || status === 'undone' ? '' : ` (${status})`;
      return [words, brief(title, 100) + ofStatus + (error ? `: ${brief(error.message, 300)}` : '')];
    }),
  );
  return writes.made.length > 0 ? fields : [['Made', 'no writes'], ...fields];
}
