#!/usr/bin/env node
import { readEnvFileFor } from './env-file.ts';
import { reportFailure } from './failure.ts';
import { program } from './program.ts';

// A closed pipe, as after "| head", is no error.
process.stdout.on('error', () => {});
program.hook('preAction', (_program, command) => readEnvFileFor(command));
const exitCode = await program.parseAsync().then(
  () => process.exitCode ?? 0,
  (error: unknown) => reportFailure(error, process.argv.slice(2)),
);
// A user's config may hold connections open. Output to a pipe has to drain first.
process.stdout.write('', () => process.exit(exitCode));
