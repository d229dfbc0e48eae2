import { readerOf } from '../../../policies/access.ts';
import { askedView } from '../../../runtime/outside/answer.ts';
import { readWhenIdle } from '../../../runtime/runs/idle.ts';
import { screenAll } from '../../../runtime/runs/screening.ts';
import { found } from '../../../runtime/runs/search.ts';
import { actionView } from '../../../runtime/runs/views.ts';
import { listActions, readableRun } from '../../../runtime/store/runs/listings.ts';
import { getAction } from '../../../runtime/store/writes/ledger.ts';
import { undoAction, undoRun, undoSubject } from '../../../runtime/writes/undo.ts';
import type { UndoReport } from '../../../src/api/resources.ts';
import { type ActionRow, isBeingUndone, isOpen } from '../../../src/record/action-row.ts';
import { answers } from '../answers.ts';
import { type Call, endpoint } from '../endpoint.ts';
import { bodies, queries } from '../requests.ts';
import { shown, shownPage } from './showing.ts';

async function shownReport({ runtime, caller }: Call, { actions, skipped }: UndoReport): Promise<UndoReport> {
  return {
    actions: await screenAll(runtime, caller, actions, ({ runId }) => runId),
    skipped: await screenAll(runtime, caller, skipped, ({ action }) => action.runId),
  };
}

function isPending(row: ActionRow): boolean {
  return isOpen(row) || isBeingUndone(row);
}

export const actionEndpoints = [
  endpoint({
    name: 'listActions',
    route: 'GET /actions',
    needs: ['reader'],
    summary: 'List writes, newest first.',
    query: queries.actions,
    answer: answers.actionPage,
    handle: (call) =>
      shownPage(call, {
        read: (query) => found(call, query, (page) => listActions(call.runtime.db, readerOf(call.caller), page)),
        view: actionView,
        runIdOf: ({ runId }) => runId,
      }),
  }),
  endpoint({
    name: 'getAction',
    route: 'GET /actions/:id',
    needs: ['reader'],
    summary: 'Read one row of the ledger.',
    query: queries.action,
    answer: answers.action,
    async handle(call) {
      const { runtime, poller, query } = call;
      const first = await getAction(runtime.db, call.id);
      const run = await readableRun(runtime.db, readerOf(call.caller), first.runId);
      const read = async () => {
        const row = await getAction(runtime.db, call.id);
        return { row, status: isPending(row) ? 'running' : row.status };
      };
      const wait = query.waitMs && isPending(first) && { id: run.id, waitMs: query.waitMs, signal: poller.stopping };
      return shown(
        call,
        run.id,
        await askedView(runtime, run, wait ? (await readWhenIdle(runtime, wait, read)).row : first),
      );
    },
  }),
  endpoint({
    name: 'undoAction',
    route: 'POST /actions/:id/undo',
    needs: ['undo'],
    summary: 'Undo a write, or withdraw it during its hold.',
    answer: answers.action,
    status: 202,
    async handle(call) {
      const action = await undoAction(call.runtime, call.caller, call.id);
      return shown(call, action.runId, action);
    },
  }),
  endpoint({
    name: 'undoRun',
    route: 'POST /runs/:id/undo',
    needs: ['undo'],
    summary: "Undo a run's writes, latest first.",
    body: bodies.undoRun,
    answer: answers.undoReport,
    status: 202,
    handle: async (call) => shownReport(call, await undoRun(call.runtime, call.caller, call.id, call.body.action)),
  }),
  endpoint({
    name: 'undoSubject',
    route: 'POST /subjects/:id/undo',
    needs: ['undo'],
    summary: 'Undo the writes of every run on a subject, latest first.',
    body: bodies.undoSubject,
    answer: answers.undoReport,
    status: 202,
    handle: async (call) =>
      shownReport(call, await undoSubject(call.runtime, call.caller, { ...call.body, subject: call.id })),
  }),
];
