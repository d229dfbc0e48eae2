import { type Command, Option } from 'commander';
import type { Cause } from '../../src/api/causes.ts';
import { describeCost, describeUsage, shortCost } from '../../src/api/cost.ts';
import { type ReplyEvent, RUN_STATUSES, type Run, type RunStatus, type RunSummary } from '../../src/api/resources.ts';
import { WATCHED_WORDS, type WatchedFilter } from '../../src/api/watching.ts';
import { inWords } from '../../src/api/writes.ts';
import { shellWord } from '../../src/values/text.ts';
import { printActions } from './actions.ts';
import { idArgument, ofRun, runOption, withId } from './ids.ts';
import { errorCodeOption, jsonArgument, jsonOption } from './options.ts';
import { collect, connect, listCommand, type RemoteOptions, remoteCommand, showList, watchedOption } from './remote.ts';
import { addRetryCommand } from './retry.ts';
import { brief, print, printFields, printPiece, printTable, relativeTime, show } from './terminal.ts';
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
  const runs = program.command('runs').description('start, list, inspect, cancel and retry runs');

  listCommand(runs, 'list runs, newest first')
    .option('--flow <name>', 'only runs of this flow')
    .addOption(new Option('--status <status>', 'only runs with this status').choices(RUN_STATUSES))
    .addOption(errorCodeOption())
    .option('--subject <subject>', 'only runs about this subject, such as a ticket')
    .option('--search <words>', 'only runs that mention these words, such as an order id or an email address')
    .addOption(watchedOption())
    .option('--reads', 'also list the tool calls of outside agents that succeeded')
    .addOption(
      runOption("only an outside agent's calls in the same conversation as this run", '--conversation-of <run>'),
    )
    .action(async (options: ListOptions) => {
      const { flow, status, code, subject, search: q, limit, watched, conversationOf } = options;
      const reads = Boolean(options.reads ?? conversationOf ?? q ?? watched);
      const client = await connect(options);
      const filter = { flow, status, code, subject, q, watched, reads };
      const page = await ofRun(client, conversationOf, (run) =>
        collect((query) => client.runs.list({ ...query, ...filter, conversationOf: run }), limit),
      );
      showList(options, page, 'runs', printRuns);
    });

  remoteCommand(runs, 'show', "print a run's status, its cost, its writes and a timeline of what happened")
    .addArgument(idArgument('run'))
    .option('--full', 'print long values whole')
    .action(async (id: string, options: RemoteOptions & { full?: boolean }) => {
      const client = await connect(options);
      const run = await withId(client, 'run', id, (whole) => client.runs.get(whole));
      const { items: trace } = await collect((query) => client.runs.trace(run.id, query));
      show(options, { ...run, trace }, () => {
        printRun(run);
        if (run.actions.length > 0) {
          print('');
          printActions(run.actions);
        }
        print('', timeline(trace, { full: options.full === true }));
      });
    });

  remoteCommand(runs, 'start', 'start a run, and print its id')
    .argument('<flow>', 'the name of the flow to run')
    .requiredOption(
      '--input <json>',
      `the run's input as JSON. Text needs its own quotes, as in '"Hello"'`,
      jsonArgument,
    )
    .option('--id <id>', 'an id of your own for the run. Repeating the command with the same id starts no second run')
    .option('--subject <subject>', 'what the run is about, such as a ticket')
    .option(
      '--actor <json>',
      'whom the run works for, such as {"id":"ada","roles":["customer"]} (default: you)',
      jsonArgument,
    )
    .option('--read-only', 'deny every write that the run asks for')
    .option('--wait', 'wait until the run has ended or waits for someone, and then print it')
    .action(async (flow: string, options: StartOptions) => {
      const { input, id, subject, actor, readOnly } = options;
      const client = await connect(options);
      const started = await client.runs.start({ flow, input, id, subject, actor, readOnly });
      if (options.wait) show(options, await client.runs.wait(started.id, { timeoutMs: Infinity }), printRun);
      else show(options, started, () => print(started.id));
    });

  const asLines = jsonOption('print each event as one line of JSON');
  remoteCommand(runs, 'follow', "print a run's replies as the model writes them, until the run ends or waits", asLines)
    .addArgument(idArgument('run'))
    .action(async (given: string, options: RemoteOptions) => {
      const client = await connect(options);
      const { id } = await withId(client, 'run', given, (whole) => client.runs.get(whole));
      const printEvent = options.json ? (event: ReplyEvent) => print(JSON.stringify(event)) : replyPrinter();
      for await (const event of client.runs.replies(id)) {
        printEvent(event);
        if (event.type === 'run' && event.run.status !== 'running') return;
      }
    });

  remoteCommand(runs, 'send', 'send a run the next message of its user')
    .addArgument(idArgument('run'))
    .argument('<text>', 'what the user says')
    .action(async (given: string, text: string, options: RemoteOptions) => {
      const client = await connect(options);
      await withId(client, 'run', given, async (id) =>
        show(options, await client.runs.send(id, { text }), () => print(`Sent to run ${id}.`)),
      );
    });

  remoteCommand(runs, 'cancel', 'stop a run, so that it begins no further write')
    .addArgument(idArgument('run'))
    .option('--undo', 'also undo what the run has written')
    .action(async (given: string, { undo, ...options }: RemoteOptions & { undo?: boolean }) => {
      const client = await connect(options);
      show(options, await withId(client, 'run', given, (id) => client.runs.cancel(id, { undo })), ({ id, status }) => {
        print(status === 'running' ? `Cancelling run ${id}.` : `Run ${id} had closed already: ${status}.`);
        if (undo)
          print(`What can be undone will be. "belay actions list --run ${shellWord(id)}" shows how far that has come.`);
      });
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
