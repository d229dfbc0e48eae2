// The options that several commands take, and the parsers of their values.

import { InvalidArgumentError, Option } from 'commander';
import { errorCodes } from '../../src/errors/codes.ts';
import { describeError } from '../../src/errors/errors.ts';
import { DURATION_HINT, parseDuration } from '../../src/time/duration.ts';
import { roundingIn } from '../../src/values/exact-numbers.ts';
import { suggest } from '../../src/values/text.ts';
import { DEFAULT_DATA_DIR } from '../local/dev-access.ts';

export function configOption(description = 'the config file'): Option {
  return new Option('--config <file>', description).default('belay.config.ts');
}

export function dataDirOption(description = 'the folder in which "belay dev" keeps its data'): Option {
  return new Option('--data-dir <dir>', description).default(DEFAULT_DATA_DIR);
}

export function jsonOption(description = 'print the result as one JSON value'): Option {
  return new Option('--json', description);
}

export function limitOption(usual: number, most = 100_000): Option {
  return new Option('--limit <count>', 'list at most this many').argParser(wholeNumber(1, most)).default(usual);
}

export function errorCodeOption(): Option {
  return new Option('--code <code>', 'only runs that ended with this error code').argParser((text) => {
    if (Object.hasOwn(errorCodes, text)) return text;
    throw new InvalidArgumentError(`It is no error code. ${suggest(text, Object.keys(errorCodes))}`);
  });
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`It must be a whole number from ${min} to ${max}.`);
  };
}

export function jsonArgument(text: string): unknown {
  const rounding = roundingIn(text);
  if (rounding) throw new InvalidArgumentError(`${rounding}.`);
  try {
    // Text from a file may start with a byte-order mark, which trim() drops.
    return JSON.parse(text.trim());
  } catch (error) {
    throw new InvalidArgumentError(`It is not JSON (${describeError(error)}). Text needs its own quotes: '"text"'.`);
  }
}

/** In milliseconds. */
export function durationArgument(text: string): number {
  const ms = parseDuration(text);
  if (ms === undefined) throw new InvalidArgumentError(DURATION_HINT);
  return ms;
}

export function positiveDuration(text: string): number {
  const ms = durationArgument(text);
  if (ms === 0) throw new InvalidArgumentError(DURATION_HINT);
  return ms;
}

/** For an option that may be given more than once. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

/** For an option that takes some of the `known` names, separated by commas or given one by one. */
export function namesFrom(known: readonly string[]): (text: string, earlier?: string[]) => string[] {
  return (text, earlier = []) => {
    const names = text.split(',').map((name) => name.trim());
    const unknown = names.find((name) => !known.includes(name));
    if (unknown !== undefined) throw new InvalidArgumentError(suggest(unknown, known));
    return [...earlier, ...names];
  };
}
