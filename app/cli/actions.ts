import type { Command } from 'commander';
import type { Client } from '../../src/api/client.ts';
import type { ActionRecord, ActionStatus, UndoReport } from '../../src/api/resources.ts';
import { type WatchedFilter, watchedSummary } from '../../src/api/watching.ts';
import { BelayError } from '../../src/errors/errors.ts';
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
import { brief, print, printFields, printTable, relativeTime } from './terminal.ts';

interface Selection extends RemoteOptions {
  run?: string;
  subject?: string;
  name?: string;
  tenant?: string;
}

interface ListOptions extends Selection {
  limit: number;
  status?: ActionStatus;
  undoable?: boolean;
  search?: string;
  watched?: WatchedFilter;
  check?: string;
}

export function addActionCommands(program: Command): void {
  const actions = program.command('actions').description('read the ledger, and take writes back');

  listCommand(actions, 'list writes, newest first')
    .option('--run <id>')
    .option('--subject <subject>')
    .option('--name <action>')
    .option('--status <status>')
    .option('--search <words>', 'such as an order id or an email address')
    .option('--undoable', 'only those that can still be taken back')
    .addOption(watchedOption())
    .option('--check <name>', 'only those that this watched rule or guard would have stopped')
    .action(async (options: ListOptions) => {
      const { run, subject, name, status, undoable, search: q, limit, watched, check } = options;
      const client = await connect(options);
      const page = await collect(
        (query) => client.actions.list({ ...query, run, subject, name, status, undoable, q, watched, check }),
        limit,
      );
      showList(options, page, 'actions', printActions);
    });

  remoteCommand(actions, 'show <id>', 'print one write').action(async (id: string, options: RemoteOptions) => {
    const client = await connect(options);
    show(options, await client.actions.get(id), printAction);
  });

  remoteCommand(actions, 'undo [id]', 'undo one write, or those of a run or a subject')
    .option('--run <id>')
    .option('--subject <subject>')
    .option('--name <action>', 'with --run or --subject: only writes of this action')
    .option('--tenant <tenant>', "with --subject: the subject's tenant")
    .action(async (id: string | undefined, options: Selection) => {
      show(options, await undo(await connect(options), id, options), ({ actions: taken, skipped }) =>
        print(
          ...taken.map(({ status, title }) => `${status === 'applied' ? 'undo requested' : status}: ${title}`),
          ...skipped.map(({ error }) => `stands: ${error.message}`),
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
  if (run !== undefined) return client.runs.undo(run, { action });
  if (subject !== undefined) return client.subjects.undo(subject, { action, tenant });
  return { actions: [await client.actions.undo(id as string)], skipped: [] };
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
