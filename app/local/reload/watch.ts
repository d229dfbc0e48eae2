// Polls, since file events miss an editor's rename, a file that does not exist yet, and mounted folders.
import { type Dirent, readdirSync, type Stats, statSync } from 'node:fs';
import { join } from 'node:path';

/** Where the mend of a broken config may lie: a file that never loaded, or a package that was missing. */
const MAY_MEND = /\.([cm]?[jt]sx?|ya?ml)$|^package\.json$/;
const MOST_ENTRIES = 2000;

function stat(file: string): Stats | undefined {
  try {
    const stats = statSync(file);
    // A pipe changes whenever it is read.
    return stats.isFile() ? stats : undefined;
  } catch {
    return undefined;
  }
}

export class Watch {
  /** When each file had last been changed, as of the last look. */
  #seen = new Map<string, number | undefined>();

  /** Watches these and no others. One that is new here counts as changed if that happened after `readFromMs`. */
  follow(files: string[], readFromMs: number): void {
    const seenAt = (file: string): number | undefined => {
      if (this.#seen.has(file)) return this.#seen.get(file);
      const changedAt = stat(file)?.ctimeMs;
      return changedAt && changedAt > readFromMs ? 0 : changedAt;
    };
    this.#seen = new Map(files.map((file) => [file, seenAt(file)]));
  }

  /** The files that were changed, made or deleted since the last call. */
  changes(): string[] {
    const now = [...this.#seen.keys()].map((file) => [file, stat(file)?.ctimeMs] as const);
    const changed = now.filter(([file, time]) => this.#seen.get(file) !== time).map(([file]) => file);
    this.#seen = new Map(now);
    return changed;
  }
}

/** Nearest first, and not all of a huge tree. */
export function possibleMendsIn(root: string): string[] {
  const files: string[] = [];
  const folders = [root];
  let entries = 0;
  for (const folder of folders) {
    if (entries > MOST_ENTRIES) break;
    for (const entry of list(folder)) {
      entries++;
      if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
      if (entry.isDirectory()) folders.push(join(folder, entry.name));
      else if (MAY_MEND.test(entry.name)) files.push(join(folder, entry.name));
    }
  }
  return files;
}

function list(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}
