import { afterAll, beforeAll } from 'vitest';
import { loadDeployment } from '../../app/process/load-config.ts';
import { type BelayProcess, startProcess } from '../../app/process/start.ts';
import { createLog } from '../../app/telemetry/log.ts';
import { temporalClient, temporalSettings } from '../../app/temporal/client.ts';
import { passTime } from '../../app/testing/pass-time.ts';
import { workflowId } from '../../runtime/background/relay.ts';
import type { AtPoint, Deployment } from '../../runtime/runtime.ts';
import { newToken, saveToken } from '../../runtime/store/access/tokens.ts';
import { type Client, createClient } from '../../src/api/client.ts';
import type { Decision, Review, StartRun, TraceEntry } from '../../src/api/resources.ts';
import type { Config } from '../../src/define/config.ts';
import { flow } from '../../src/define/flow.ts';
import { eventually, freshEnvironment } from './environment.ts';

const log = createLog('warn');
const NOTHING_YET: Config = { flows: [flow({ name: 'none', steps: { none() {} }, start: 'none' })] };

/** An API and a worker on the real servers, as two parts that share nothing but those servers. */
export class Stage {
  env!: Awaited<ReturnType<typeof freshEnvironment>>;
  api!: BelayProcess;
  worker?: BelayProcess;
  temporal!: ReturnType<typeof temporalClient>;
  client!: Client;
  token!: string;
  /** Is called at every injection point, until the next `deploy`. */
  atPoint?: AtPoint;
  /** Set it before the worker starts. */
  chaos?: { kill: boolean };
  /** Set it before the stage opens. Each part then serves its own. */
  metrics?: { port: number };
  #deployment!: Deployment;

  async open(env?: Stage['env'], config = NOTHING_YET) {
    this.env = env ?? (await freshEnvironment());
    this.#deployment = await loadDeployment(config);
    this.api = await this.startApi();
    this.temporal = temporalClient(temporalSettings(this.env));
    this.token = await this.tokenFor('tester', '*');
    this.client = createClient({ url: this.api.url, token: this.token });
    await this.startWorker();
  }

  async close() {
    await Promise.all([this.api.stop(), this.worker?.stop(), this.temporal.close()]);
  }

  get db() {
    return this.api.runtime.db;
  }

  /** Swaps the code and the policy under the running processes, which is all that a deploy means to an open run. */
  async deploy(config: Config) {
    this.#deployment = await loadDeployment(config);
    this.atPoint = undefined;
    // A run that an earlier test left in an outage would try again after a minute, and call this test's models.
    await this.db.rows(`UPDATE belay.reviews SET claimed_by = 'an earlier test', claimed_until = deadline
      WHERE status = 'open' AND kind = 'escalation' AND details ->> 'retryAt' IS NOT NULL`);
    for (const running of [this.api, this.worker]) Object.assign(running?.runtime ?? {}, this.#deployment);
  }

  startApi(env = {}, port = 0) {
    const api = { host: '127.0.0.1', port };
    return startProcess({
      deployment: this.#deployment,
      env: { ...this.env, ...env },
      log,
      api,
      worker: false,
      metrics: this.metrics,
    });
  }

  /** One beside `worker`, on the code that is deployed now. Its caller stops it. */
  anotherWorker({ env = {}, ...options } = {}) {
    return startProcess({ deployment: this.#deployment, env: { ...this.env, ...env }, log, worker: true, ...options });
  }

  async startWorker() {
    const { chaos, metrics } = this;
    const atPoint: AtPoint | undefined = chaos ? undefined : (point, at) => this.atPoint?.(point, at);
    this.worker = await startProcess({
      deployment: this.#deployment,
      env: this.env,
      log,
      worker: true,
      atPoint,
      chaos,
      metrics,
    });
  }

  async stopWorker() {
    await this.worker?.stop();
    this.worker = undefined;
  }

  async tokenFor(name: string, ...roles: string[]) {
    const token = newToken();
    await saveToken(this.db, token, { name, roles });
    return token;
  }

  async clientFor(name: string, ...roles: string[]) {
    return createClient({ url: this.api.url, token: await this.tokenFor(name, ...roles) });
  }

  /** Starts a run of the first flow. */
  async start(input: unknown = 'Please help.', request: Partial<StartRun> = {}) {
    const [name = ''] = this.#deployment.catalog.flows.keys();
    return (await this.client.runs.start({ flow: name, input, ...request })).id;
  }

  /** Starts a run, and waits until it has closed or waits for someone. */
  async run(input?: unknown, request?: Partial<StartRun>) {
    return this.rested(await this.start(input, request));
  }

  rested(id: string) {
    return this.client.runs.wait(id, { timeoutMs: 90_000 });
  }

  async closed(id: string) {
    // The server tells of a rest, where `until` has to poll.
    const rested = await this.rested(id);
    if (rested.closedAt !== undefined) return rested;
    return this.client.runs.wait(id, { until: (run) => run.closedAt !== undefined, timeoutMs: 90_000 });
  }

  async openReviews(run: string) {
    return (await this.client.reviews.list({ run, status: 'open' })).items;
  }

  /** Waits for the run to have an open review. */
  review(run: string): Promise<Review> {
    return eventually(async () => (await this.openReviews(run))[0], `a review of run ${run}`);
  }

  /** Decides the run's oldest open review, and waits for what follows. */
  async decide(run: string, decision: Decision['decision'], rest: Omit<Decision, 'decision'> = {}) {
    await this.client.reviews.decide((await this.review(run)).id, { decision, ...rest });
    return this.rested(run);
  }

  actionBecomes(id: string, status: string) {
    const read = async () => {
      const action = await this.client.actions.get(id);
      return action.status === status ? action : undefined;
    };
    return eventually(read, `action ${id} is ${status}`);
  }

  async trace(id: string, kind?: string) {
    const entries: TraceEntry[] = [];
    let after: string | undefined;
    do {
      const page = await this.client.runs.trace(id, { after });
      entries.push(...page.items);
      after = page.next;
    } while (after);
    return entries.filter((entry) => (kind ?? entry.kind) === entry.kind);
  }

  passTime(duration: string) {
    return passTime(this.api.runtime, duration);
  }

  workflow(runId: string, actionId?: string) {
    return this.temporal.client.workflow.getHandle(workflowId(this.temporal.taskQueue, { runId, actionId }));
  }

  /** A request as any HTTP client would send it. A string is sent as it is. */
  async http(method: string, path: string, body?: unknown, headers: Record<string, string> = {}) {
    const response = await fetch(this.api.url + path, {
      method,
      headers: { authorization: `Bearer ${this.token}`, ...headers },
      ...(body === undefined ? {} : { body: typeof body === 'string' ? body : JSON.stringify(body) }),
    });
    return { status: response.status, headers: response.headers, body: await response.json() };
  }
}

/** One stage for the test file. Its tests run one after another, and each deploys its own config. */
export function useStage(options: Pick<Stage, 'chaos' | 'metrics'> = {}): Stage {
  const stage = Object.assign(new Stage(), options);
  beforeAll(() => stage.open());
  afterAll(() => stage.close());
  return stage;
}
