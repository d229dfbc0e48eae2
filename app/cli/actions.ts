import { type Command, Option } from 'commander';
import type { Client } from '../../src/api/client.ts';
import { ACTION_STATUSES, type ActionRecord, type ActionStatus, type UndoReport } from '../../src/api/resources.ts';
import { type WatchedFilter, watchedSummary } from '../../src/api/watching.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { isUnsent } from '../../src/record/action-row.ts';
import { idArgument, ofRun, runOption, withId } from './ids.ts';
import { collect, connect, listCommand, type RemoteOptions, remoteCommand, showList, watchedOption } from './remote.ts';
import { brief, print, printFields, printTable, relativeTime, show } from './terminal.ts';
import { type Period, periodFor, sinceOption } from './time.ts';

interface Selection extends RemoteOptions {
  run?: string;
  subject?: string;
  name?: string;
  tenant?: string;
}

interface ListOptions extends Selection, Period {
  limit: number;
  status?: ActionStatus;
  undoable?: boolean;
  search?: string;
  watched?: WatchedFilter;
  check?: string;
}

export function addActionCommands(program: Command): void {
  const actions = program.command('actions').description('list the writes that runs have asked for, and undo them');

  listCommand(actions, 'list writes, newest first')
    .addOption(runOption('only the writes of this run'))
    .option('--subject <subject>', 'only the writes of runs about this subject, such as a ticket')
    .option('--name <action>', 'only the writes of this action')
    .addOption(new Option('--status <status>', 'only writes with this status').choices(ACTION_STATUSES))
    .addOption(sinceOption('only writes that were asked for'))
    .option('--search <words>', 'only writes that mention these words, such as an order id or an email address')
    .option('--undoable', 'only writes that can still be undone')
    .addOption(watchedOption())
    .option('--check <name>', 'only writes that this rule or guard, in watch mode, would have stopped')
    .action(async (options: ListOptions) => {
      const { subject, name, status, undoable, search: q, limit, watched, check } = options;
      const client = await connect(options);
      const filter = { subject, name, status, undoable, q, watched, check, ...(await periodFor(client, options)) };
      const page = await ofRun(client, options.run, (run) =>
        collect((query) => client.actions.list({ ...query, ...filter, run }), limit),
      );
      showList(options, page, 'actions', printActions);
    });

  remoteCommand(actions, 'show', 'print a write with its input, its status and its result')
    .addArgument(idArgument('action'))
    .action(async (given: string, options: RemoteOptions) => {
      const client = await connect(options);
      show(options, await withId(client, 'action', given, (id) => client.actions.get(id)), printAction);
    });

  remoteCommand(actions, 'undo', 'undo one write, or all the writes of a run or a subject')
    .addArgument(idArgument('action', '[id]'))
    .addOption(runOption('undo the writes of this run'))
    .option('--subject <subject>', 'undo the writes of every run about exactly this subject')
    .option('--name <action>', 'with --run or --subject: only writes of this action')
    .option('--tenant <tenant>', "with --subject: the subject's tenant")
    .action(async (id: string | undefined, options: Selection) => {
      show(options, await undo(await connect(options), id, options), ({ actions: taken, skipped }) =>
        print(
          taken.map(
            ({ id: whole, status, title }) =>
              `${status === 'applied' ? 'undo requested' : status}: ${title} (${whole})`,
          ),
          skipped.map(({ action, error }) => `${isUnsent(action) ? 'not stopped' : 'stands'}: ${error.message}`),
        ),
      );
    });
}

async function undo(
  client: Client,
  id: string | undefined,
  { run, subject, name: action, tenant }: Selection,
): Promise<UndoReport> {
  if ([id, run, subject].filter((given) => given !== undefined).length !== 1) {
    throw new BelayError('invalid_usage', "Name exactly one of an action's id, --run and --subject.");
  }
  // Passed over in silence, either would undo what the caller meant to leave.
  if (action !== undefined && id !== undefined)
    throw new BelayError('invalid_usage', '--name needs --run or --subject.');
  if (tenant !== undefined && subject === undefined) throw new BelayError('invalid_usage', '--tenant needs --subject.');
  if (run !== undefined) return withId(client, 'run', run, (whole) => client.runs.undo(whole, { action }));
  if (subject !== undefined) return client.subjects.undo(subject, { action, tenant });
  return {
    actions: [await withId(client, 'action', id as string, (whole) => client.actions.undo(whole))],
    skipped: [],
  };
}

export function printActions(actions: ActionRecord[]): void {
  const ifWatched = (cell = ''): string[] => (actions.some(({ watched }) => watched) ? [cell] : []);
  printTable(
    ['ACTION', 'STATUS', ...ifWatched('WATCHED'), 'UNDO', 'TITLE'],
    actions.map((action) => [
      action.id,
      action.status,
      ...ifWatched(action.watched && watchedSummary(action.watched)),
      undoState(action),
      brief(action.title, 100),
    ]),
  );
}

function undoState({ status, undoId, undoBy, undoUntil, holdUntil }: ActionRecord): string {
  if (undoBy && status !== 'applied') return `asked for by ${undoBy}`;
  if (status === 'held') return `hold ends ${relativeTime(holdUntil)}`;
  if (status !== 'applied') return '';
  if (undoId) return 'under way';
  return undoUntil
    ? `window ${Date.parse(undoUntil) > Date.now() ? 'closes' : 'closed'} ${relativeTime(undoUntil)}`
    : 'never';
}

function printAction(action: ActionRecord): void {
  printFields([
    ['Action', action.id],
    ['Title', action.title],
    ['Run', action.runId],
    ['Status', action.status],
    ['Watched', action.watched && watchedSummary(action.watched)],
    ...(action.watched?.reasons ?? []).map(({ message }): [string, string] => ['', message]),
    ['Attempts', action.attempts],
    ['Input', action.input],
    ['Before', action.before],
    ['Result', action.result],
    ['Error', action.error && `${action.error.code} (${action.error.class}): ${action.error.message}`],
    ['Fix', action.error?.fix],
    ['Repeats', action.duplicateOf],
    ['Follows', action.writeId],
    ['Undo', action.writeId ? undefined : [undoState(action), action.undoId].filter(Boolean).join(' ')],
  ]);
}
