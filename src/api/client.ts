import type { BulkDecision, BulkReport } from './bulk.ts';
import type { DecisionPreview } from './deciding.ts';
import type { DrillRecord } from './drills.ts';
import type { ErasureReport } from './erasure.ts';
import type { ScriptedEvent, SendEvent, SentEvent } from './events.ts';
import type { Forecast, ForecastQuery } from './forecast.ts';
import type { IdKind, IdMatches } from './ids.ts';
import type { OfferedTools, OutsideCall, ReadRecord } from './outside.ts';
import type { CandidateState, MonitorCount, Rollback, RollbackPreview, ShadowReport } from './releases.ts';
import type {
  ActionRecord,
  ActionStatus,
  AuditRecord,
  Decision,
  Identity,
  Page,
  QueueEvent,
  QueueSummary,
  ReplyEvent,
  Review,
  ReviewKind,
  ReviewStatus,
  Run,
  RunEvent,
  RunMode,
  RunStatus,
  RunSummary,
  StartRun,
  TraceEntry,
  UndoReport,
  UserMessage,
} from './resources.ts';
import type { RetryQuery, RetryReport } from './retries.ts';
import { type ClientOptions, type RequestOptions, Transport } from './transport.ts';
import { type CallOptions, sendCall, type WaitOptions, waitForRun, waitForWrite } from './waiting.ts';
import type { WatchedFilter, WatchReport } from './watching.ts';

export { BelayError } from '../errors/errors.ts';
export type { FileContent } from '../files/content.ts';
export type { FilePart } from '../files/parts.ts';
export type { BulkDecision, BulkReport } from './bulk.ts';
export type { Cause } from './causes.ts';
export type { RunCost, RunUsage } from './cost.ts';
export type { DecisionPreview, PlanStepState, ReviewerNote } from './deciding.ts';
export type { DrillRecord } from './drills.ts';
export type { ErasureReport } from './erasure.ts';
export type { ScriptedEvent, SendEvent, SentEvent } from './events.ts';
export type { Forecast, ForecastQuery } from './forecast.ts';
export type { IdMatch, IdMatches } from './ids.ts';
export {
  hasEnded,
  type OfferedTool,
  type OfferedTools,
  type OutsideCall,
  type ReadRecord,
  type Told,
  toldOf,
} from './outside.ts';
export type { CandidateState, RollbackPreview, ShadowReport } from './releases.ts';
export type {
  ActionRecord,
  AuditRecord,
  Decision,
  Identity,
  Page,
  QueueEvent,
  QueueSummary,
  ReplyEvent,
  Review,
  Run,
  RunEvent,
  RunSummary,
  StartRun,
  TraceEntry,
  UndoReport,
  UserMessage,
} from './resources.ts';
export type { RetryQuery, RetryReport } from './retries.ts';
export type { CallOptions, WaitOptions } from './waiting.ts';

import type { FileContent } from '../files/content.ts';
import { type FilePart, fileIdsIn } from '../files/parts.ts';

export type { ClientOptions, RequestOptions } from './transport.ts';
export type { Watched, Watching, WatchReport } from './watching.ts';
export type { RunWrites, WriteSummary } from './writes.ts';

export interface PageQuery {
  after?: string;
  limit?: number;
}

export interface ReviewQuery extends PageQuery {
  run?: string;
  status?: ReviewStatus;
  kind?: ReviewKind;
  /** The role. */
  by?: string;
  action?: string;
  flow?: string;
  /** A rule, a guard or an error code that opened it, or `outage` for any outage. */
  cause?: string;
  claimed?: 'me' | 'none';
  q?: string;
  /** Default `oldest`. */
  sort?: 'oldest' | 'newest' | 'deadline';
}

/** Every method throws a `BelayError` with the server's code. None retries. */
export interface Client {
  me(): Promise<Identity>;
  /** The ids that begin with a prefix, among those that you may see. Every other method takes only a whole id. */
  ids(query: { kind: IdKind; prefix: string }): Promise<IdMatches>;
  /** The tools and actions of an allow-list, to offer to a model. */
  tools(query?: { agent?: string }): Promise<OfferedTools>;
  /** Calls a tool. A denial or a failure is a status, and is not thrown. */
  read(call: OutsideCall, options?: CallOptions): Promise<ReadRecord>;
  runs: {
    start(run: StartRun, options?: RequestOptions): Promise<{ id: string; status: RunStatus }>;
    get(id: string): Promise<Run>;
    list(
      query?: PageQuery & {
        flow?: string;
        status?: RunStatus;
        subject?: string;
        q?: string;
        mode?: RunMode;
        variant?: string;
        /** Of the run's error. */
        code?: string;
        /** The run of an outside agent's call. Only the calls of its conversation. */
        conversationOf?: string;
        /** False leaves out the reads of outside agents that need nobody's attention. */
        reads?: boolean;
        watched?: WatchedFilter;
      },
    ): Promise<Page<RunSummary>>;
    trace(id: string, query?: PageQuery & { kinds?: string[] }): Promise<Page<TraceEntry>>;
    /** With no `until`, the server answers as soon as the run closes or waits. With one, this polls. */
    wait(id: string, options?: WaitOptions): Promise<Run>;
    /** Its journal from the start, and its state as that changes. Ends once the run has closed. */
    watch(id: string, options?: { signal?: AbortSignal }): AsyncIterable<RunEvent>;
    /** Its agents' replies from the start, and the one being written. Ends once the run has closed. */
    replies(id: string, options?: { signal?: AbortSignal }): AsyncIterable<ReplyEvent>;
    send(id: string, message: UserMessage, options?: RequestOptions): Promise<{ id: string }>;
    /** Reads a file that stands in one of the run's values. */
    file(id: string, file: FilePart): Promise<FileContent>;
    cancel(id: string, options?: RequestOptions & { undo?: boolean }): Promise<{ id: string; status: RunStatus }>;
    /** Lets a failed run go on from the step that failed. Throws `not_retryable` where that would not be safe. */
    retry(id: string, options?: RequestOptions): Promise<{ id: string; status: RunStatus }>;
    /** The same for one page of the failed runs that match. */
    retryAll(query: RetryQuery, options?: RequestOptions): Promise<RetryReport>;
    undo(id: string, options?: RequestOptions & { action?: string }): Promise<UndoReport>;
    /** What a cancel, an undo or a retry would do. It changes nothing. */
    forecast(id: string, query?: ForecastQuery): Promise<Forecast>;
  };
  events: {
    /** Ends the `to.wait` of every run that waits for its name, and is kept for runs that are about to. */
    send(event: SendEvent, options?: RequestOptions): Promise<SentEvent>;
  };
  actions: {
    /** Puts a write through the gate, and answers once it has ended or waits for someone. A denial is a status. */
    propose(call: OutsideCall, options?: CallOptions): Promise<ActionRecord>;
    /** Until the write has ended, and any undo of it, however long that takes. An outage throws; wait again. */
    wait(id: string, options?: { signal?: AbortSignal; timeoutMs?: number }): Promise<ActionRecord>;
    get(id: string): Promise<ActionRecord>;
    list(
      query?: PageQuery & {
        run?: string;
        subject?: string;
        name?: string;
        status?: ActionStatus;
        undoable?: boolean;
        /** An ISO date or time. */
        since?: string;
        watched?: WatchedFilter;
        /** Those that this watched rule or guard would have stopped. */
        check?: string;
        q?: string;
      },
    ): Promise<Page<ActionRecord>>;
    undo(id: string): Promise<ActionRecord>;
  };
  subjects: {
    undo(subject: string, options?: RequestOptions & { action?: string; tenant?: string }): Promise<UndoReport>;
    /** For good. Safe to repeat, which also tells how far it has come. */
    erase(subject: string, options?: RequestOptions & { tenant?: string }): Promise<ErasureReport>;
  };
  reviews: {
    get(id: string): Promise<Review>;
    list(query?: ReviewQuery): Promise<Page<Review>>;
    summary(): Promise<QueueSummary>;
    watch(options?: { signal?: AbortSignal }): AsyncIterable<QueueEvent>;
    decide(id: string, decision: Decision, options?: RequestOptions): Promise<Review>;
    /** Retries, rejects or sends back each of these. One that cannot be is skipped. */
    decideAll(decision: BulkDecision, options?: RequestOptions): Promise<BulkReport>;
    /** Checks a decision as `decide` would, and stores nothing. */
    preview(id: string, decision: Decision): Promise<DecisionPreview>;
    claim(id: string, options?: { takeOver?: boolean }): Promise<Review>;
    release(id: string): Promise<Review>;
  };
  candidates: {
    list(): Promise<Page<CandidateState>>;
    shadowReport(flow: string, query?: { limit?: number }): Promise<ShadowReport>;
    previewRollback(flow: string): Promise<RollbackPreview>;
    rollBack(flow: string, options?: Rollback & RequestOptions): Promise<CandidateState>;
  };
  watching: {
    /** What each watched rule and guard would have held or denied. `since` is an ISO date or time. */
    report(query?: { since?: string }): Promise<WatchReport>;
  };
  monitors: {
    list(): Promise<Page<MonitorCount>>;
  };
  drills: {
    get(id: string): Promise<DrillRecord>;
    list(query?: PageQuery & { status?: DrillRecord['status']; name?: string }): Promise<Page<DrillRecord>>;
    /** Disarms it, cancels its runs and closes its reviews. */
    abort(id: string): Promise<DrillRecord>;
    /** Sends an event to one run of a drill, or lets that run's wait time out. */
    endWait(runId: string, end: ScriptedEvent): Promise<{ id: string }>;
  };
  decisions: {
    /** `since` and `until` are ISO dates or times. */
    list(query?: PageQuery & { since?: string; until?: string }): Promise<Page<AuditRecord>>;
  };
}

/** Makes a client for the HTTP API. It retries no request, and every failure is a `BelayError`. */
export function createClient(options: ClientOptions): Client {
  const http = new Transport(options);
  const part = encodeURIComponent;
  const post = <T>(path: string, { idempotencyKey, ...body }: RequestOptions = {}): Promise<T> =>
    http.post(path, body, { idempotencyKey });

  return {
    me: () => http.identity(),
    ids: (query) => http.get('ids', query),
    tools: (query) => http.get('tools', query),
    read: (call, request) => sendCall(http, 'reads', call, request),
    runs: {
      start: (run, request) => http.post('runs', run, request),
      get: (id) => http.get(`runs/${part(id)}`),
      list: (query) => http.get('runs', query),
      trace: (id, query) => http.get(`runs/${part(id)}/trace`, query),
      wait: (id, request) => waitForRun(http, id, request),
      watch: (id, { signal } = {}) =>
        untilClosed(entriesOnce(http.events(`runs/${part(id)}/events`, signal, { idsRecur: true }))),
      replies: (id, { signal } = {}) =>
        untilClosed(http.events(`runs/${part(id)}/replies`, signal, { idsRecur: true })),
      send: (id, message, request) => http.post(`runs/${part(id)}/messages`, message, request),
      file: (id, file) => http.file(`runs/${part(id)}/files/${fileIdsIn(file)[0] ?? 'none'}`),
      cancel: (id, request) => post(`runs/${part(id)}/cancel`, request),
      retry: (id, request) => post(`runs/${part(id)}/retry`, request),
      retryAll: (query, request) => http.post('runs/retry', query, request),
      undo: (id, request) => post(`runs/${part(id)}/undo`, request),
      forecast: (id, query) => http.get(`runs/${part(id)}/forecast`, query),
    },
    events: { send: (event, request) => http.post('events', event, request) },
    actions: {
      propose: (call, request) => sendCall(http, 'actions', call, request),
      wait: (id, request) => waitForWrite(http, id, request),
      get: (id) => http.get(`actions/${part(id)}`),
      list: (query) => http.get('actions', query),
      undo: (id) => post(`actions/${part(id)}/undo`),
    },
    subjects: {
      undo: (subject, request) => post(`subjects/${part(subject)}/undo`, request),
      erase: (subject, request) => post(`subjects/${part(subject)}/erase`, request),
    },
    reviews: {
      get: (id) => http.get(`reviews/${part(id)}`),
      list: (query) => http.get('reviews', query),
      summary: () => http.get('reviews/summary'),
      watch: ({ signal } = {}) => http.events('reviews/events', signal),
      decide: (id, decision, request) => http.post(`reviews/${part(id)}/decision`, decision, request),
      decideAll: (decision, request) => http.post('reviews/decisions', decision, request),
      preview: (id, decision) => http.post(`reviews/${part(id)}/preview`, decision),
      claim: (id, body) => http.post(`reviews/${part(id)}/claim`, body),
      release: (id) => http.delete(`reviews/${part(id)}/claim`),
    },
    candidates: {
      list: () => http.get('candidates'),
      shadowReport: (flow, query) => http.get(`candidates/${part(flow)}/shadow`, query),
      previewRollback: (flow) => http.get(`candidates/${part(flow)}/rollback`),
      rollBack: (flow, options) => post(`candidates/${part(flow)}/rollback`, options),
    },
    watching: { report: (query) => http.get('watching', query) },
    monitors: { list: () => http.get('monitors') },
    drills: {
      get: (id) => http.get(`drills/${part(id)}`),
      list: (query) => http.get('drills', query),
      abort: (id) => post(`drills/${part(id)}/end`),
      endWait: (runId, end) => http.post(`runs/${part(runId)}/end-wait`, end),
    },
    decisions: { list: (query) => http.get('decisions', query) },
  };
}

async function* untilClosed<Event extends RunEvent | ReplyEvent>(events: AsyncIterable<Event>): AsyncIterable<Event> {
  for await (const event of events) {
    yield event;
    if (event.type === 'run' && event.run.closedAt) return;
  }
}

/** The server sends the journal again if an entry has appeared behind the place where a connection ended. */
async function* entriesOnce(events: AsyncIterable<RunEvent>): AsyncIterable<RunEvent> {
  const seen = new Set<string>();
  for await (const event of events) {
    if (event.type === 'entry' && seen.has(event.entry.id)) continue;
    if (event.type === 'entry') seen.add(event.entry.id);
    yield event;
  }
}
