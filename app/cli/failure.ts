// How every command ends when it fails: the cause, the next step, and an exit code.

import { CommanderError } from 'commander';
import { BelayError, describeError } from '../../src/errors/errors.ts';
import { inTermsOfCommands } from './remote.ts';
import { printError } from './terminal.ts';

const FAILED = 1;
const WRONG_USAGE = 2;

/** Returns the exit code. Standard output is for results, so under --json the error's JSON ends standard error. */
export function reportFailure(thrown: unknown, args: string[]): number {
  if (thrown instanceof CommanderError && thrown.exitCode === 0) return 0;
  const error = printed(thrown);
  if (args.includes('--json')) printError(JSON.stringify({ error }));
  // Finding a fault in the definitions or the policy is what `check` is for, so there it is a failed check.
  const isFailedCheck = args[0] === 'check' && ['invalid_definition', 'invalid_policy'].includes(error.code);
  return error.class === 'configuration' && !isFailedCheck ? WRONG_USAGE : FAILED;
}

function printed(thrown: unknown): BelayError {
  // Commander has printed its own message.
  if (thrown instanceof CommanderError) return new BelayError('invalid_usage', thrown.message.replace(/^error: /, ''));
  if (thrown instanceof BelayError) {
    const error = inTermsOfCommands(thrown);
    printError(...error.message.split('\n'), `[${error.code}] ${error.fix}`);
    return error;
  }
  console.error(thrown);
  const fix = 'Look at the stack trace. If it points into Belay and not into your own code, report it as a bug.';
  printError(`[internal_error] ${fix}`);
  return new BelayError('internal_error', describeError(thrown), { fix });
}
