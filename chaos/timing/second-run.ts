// The second of two runs on one record. It is played beside the first, and either may have to wait for the other.
import type { Client } from '../../src/api/client.ts';
import type { Run } from '../../src/api/resources.ts';
import { type Played, type PlayOptions, play } from '../drill/play.ts';

export class SecondRun {
  readonly played: Promise<Played>;
  /** Resolves, with words for the journal, once it has gone as far as it can while the first run stands still. */
  readonly hasGoneFar: Promise<string>;
  /** Each is set once its script has nothing left to do. */
  #first?: Played;
  #second?: Played;

  constructor(client: Client, options: PlayOptions) {
    let onBlocked = (_how: string): void => {};
    const blocked = new Promise<string>((resolve) => {
      onBlocked = resolve;
    });
    const look = async (run: Run): Promise<false | undefined> => {
      if (isBlocked(run)) onBlocked('had to wait for this one');
      return isBlockedForGood(run, this.#first) ? false : undefined;
    };
    this.played = play(client, { ...options, director: { look, skips: (step) => step === 'undo' } });
    const ended = this.played.then((played) => {
      this.#second = played;
      return played.run.closedAt ? `ended as ${played.run.status}` : 'went as far as its script does';
    });
    this.hasGoneFar = Promise.race([blocked, ended]).then((how) => `A second run, ${options.runId}, ${how}.`);
    // The first run may fail before it asks for either.
    this.hasGoneFar.catch(() => {});
  }

  holdsUp(first: Run): boolean {
    return isBlockedForGood(first, this.#second);
  }

  /** Plays it to its end, now that the first run has come to rest. */
  after(first: Played): Promise<Played> {
    this.#first = first;
    return this.played;
  }
}

/** It waits for a business key or a resource. A hold, or a pause between attempts, ends by itself. */
function isBlocked({ waitingFor, actions }: Run): boolean {
  return waitingFor === 'action' && actions.every(({ status }) => !['held', 'unknown', 'executing'].includes(status));
}

/** A run that waits behind a review which nobody will decide is at rest, and not stuck. */
function isBlockedForGood(run: Run, other: Played | undefined): boolean {
  return isBlocked(run) && other?.reviews.some(({ status, kind }) => status === 'open' && kind !== 'audit') === true;
}
