// How `belay drill` and `belay test` show their progress and write their reports.
import { constants } from 'node:fs';
import { access, mkdir, stat, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { SECOND_MS } from '../../src/time/duration.ts';
import { printError } from './terminal.ts';

/** Before the work whose result would be lost. It leaves a file that is there as it is. */
export async function checkWritable(...paths: (string | undefined)[]): Promise<void> {
  for (const path of paths) {
    await atPath(path, async (file) => {
      const found = await stat(file).catch(() => undefined);
      if (found?.isDirectory()) throw new Error('it is a folder');
      await access(found ? file : dirname(file), constants.W_OK);
    });
  }
}

export function writeOut(path: string | undefined, content: () => string): Promise<void> {
  return atPath(path, (file) => writeFile(file, content()));
}

async function atPath(path: string | undefined, work: (path: string) => Promise<void>): Promise<void> {
  if (path === undefined) return;
  try {
    await mkdir(dirname(path), { recursive: true });
    await work(path);
  } catch (error) {
    throw new BelayError('invalid_usage', `${path} cannot be written: ${describeError(error)}.`, {
      fix: 'Name another file.',
    });
  }
}

const LOGGED_EVERY_MS = 10 * SECOND_MS;

/** One line that is rewritten on a terminal. In a log, a line now and then, and each that is marked as a milestone. */
export function progressLine(): { show(text: string, isMilestone: boolean): void; end(): void } {
  let loggedAt = Date.now();
  return {
    show(text, isMilestone) {
      if (process.stderr.isTTY) process.stderr.write(`\r\x1b[K${text}`);
      else if (isMilestone || Date.now() - loggedAt > LOGGED_EVERY_MS) {
        loggedAt = Date.now();
        printError(text);
      }
    },
    end() {
      if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
    },
  };
}
