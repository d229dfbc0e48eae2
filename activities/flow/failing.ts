// How a strand ends as failed: with advice that fits its run, and with the place in the user's code.
import { join, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { framesOf } from '../../runtime/telemetry/error-text.ts';
import type { Failure } from '../../src/errors/errors.ts';
import { limits } from '../../src/limits.ts';
import { cleanText, clip } from '../../src/values/text.ts';
import type { Move, Strand } from './strand.ts';

/** The stack stays out of the `Failure`, which also goes to models, webhooks and Temporal. */
export function fail({ isMain, run }: Strand, error: Failure, thrown?: unknown): Move {
  const mayBeRetried = isMain && run.mode === 'live' && !run.caller;
  const fix = mayBeRetried ? `${error.fix} Then retry the run, which repeats no write.` : error.fix;
  return { do: 'end', ending: { status: 'failed', error: { ...error, fix }, stack: usersFrames(thrown) } };
}

/** Of the source, or of the build. */
const ROOT = fileURLToPath(new URL('../../', import.meta.url));
const NOT_USERS = [
  ...['src', 'policies', 'runtime', 'activities', 'chaos', 'app'].map((layer) => ROOT + layer + sep),
  `${sep}node_modules${sep}`,
];

/** Innermost first, with paths from the working directory. Undefined if none is the user's. */
function usersFrames(thrown: unknown): string[] | undefined {
  const here = join(process.cwd(), sep);
  try {
    const frames = (framesOf(thrown) ?? [])
      .map((frame) => frame.replace(/file:\/\/.+?(?=:\d+:\d+\)?$)/, (url) => fileURLToPath(url)))
      .filter((frame) => /:\d+:\d+\)?$/.test(frame) && !/(^|[ (])node:/.test(frame))
      .filter((frame) => !NOT_USERS.some((path) => frame.includes(path)))
      .map((frame) => clip(cleanText(here === sep ? frame : frame.replace(here, '')), limits.errorChars));
    return frames.length > 0 ? frames : undefined;
  } catch {
    // Anything can be thrown, and the run has to end without its stack if that cannot be read.
    return undefined;
  }
}
