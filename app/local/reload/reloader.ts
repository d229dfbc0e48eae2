// A reload is a rolling deploy: the new version starts beside the old one, which is stopped once the new one works.
import { dirname, relative, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { BelayError } from '../../../src/errors/errors.ts';
import type { Front } from './front.ts';
import type { Loaded, Start, Started } from './messages.ts';
import { Version } from './version.ts';
import { possibleMendsIn, Watch } from './watch.ts';

interface Setting {
  config: string;
  json?: boolean;
  start: Start;
  api: Front;
  metrics?: Front;
  progress: (...lines: string[]) => void;
}

const POLL_MS = 250;

export class Reloader {
  /** Resolves if the version that is in use ends unasked. */
  readonly failed: Promise<BelayError>;
  readonly #setting: Setting;
  readonly #watch = new Watch();
  #fail?: (reason: BelayError) => void;
  #current?: { version: Version; loaded: Loaded };
  /** It has taken no work, so a later change may simply end it. */
  #loading?: Version;
  #reloading?: Promise<void>;
  #isStopping = false;

  constructor(setting: Setting) {
    this.#setting = setting;
    this.failed = new Promise((fail) => (this.#fail = fail));
  }

  async begin(first: Version): Promise<Started> {
    const started = await this.#use(first);
    void this.#reloadOnChanges();
    return started;
  }

  async stop(): Promise<void> {
    this.#isStopping = true;
    await this.#finishReload();
    await this.#current?.version.stop();
  }

  async #use(version: Version): Promise<Started> {
    const { start, api, metrics } = this.#setting;
    const loaded = await version.loaded;
    this.#watch.follow(loaded.sources, version.madeAtMs);
    const started = await version.start(start);
    api.leadTo(started.url);
    if (started.metricsUrl) metrics?.leadTo(started.metricsUrl);
    this.#current = { version, loaded };
    void version.ended.then((reason) => this.#current?.version === version && this.#fail?.(reason));
    return started;
  }

  async #reloadOnChanges(): Promise<void> {
    const changed = new Set<string>();
    while (!this.#isStopping) {
      await sleep(POLL_MS);
      const latest = this.#watch.changes();
      for (const file of latest) changed.add(relative('.', file));
      // An editor or a checkout may be halfway through its files.
      if (latest.length > 0 || changed.size === 0) continue;
      await this.#finishReload();
      if (!this.#isStopping) this.#reloading = this.#reload([...changed].join(', '));
      changed.clear();
    }
  }

  async #finishReload(): Promise<void> {
    const abandoned = this.#loading;
    this.#loading = undefined;
    await Promise.all([abandoned?.stop(), this.#reloading]);
  }

  async #reload(changed: string): Promise<void> {
    const { config, progress } = this.#setting;
    const old = this.#current;
    const version = new Version(this.#setting);
    progress(`Reloading for ${changed}`);
    this.#loading = version;
    const loaded = await version.loaded.catch(() => undefined);
    if (this.#loading !== version) return;
    this.#loading = undefined;
    try {
      await this.#use(version);
    } catch (error) {
      const { message, code, fix } = error as BelayError;
      const sources = [old?.loaded.sources ?? [], loaded?.sources ?? [], possibleMendsIn(resolve(dirname(config)))];
      this.#watch.follow(sources.flat(), version.madeAtMs);
      return progress(
        ...message.split('\n'),
        `[${code}] ${fix}`,
        'Not reloaded. The earlier version is still running.',
      );
    }
    await old?.version.stop();
    const news = (['envNotice', 'watchNotice'] as const).filter((key) => loaded?.[key] !== old?.loaded[key]);
    progress(...news.flatMap((key) => loaded?.[key] || []), 'Reloaded.');
  }
}
