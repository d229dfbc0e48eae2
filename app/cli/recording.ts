// The options by which `belay test` and `belay drill` record and replay their models' replies.
import { type Command, Option } from 'commander';
import type { Owner } from '../../chaos/recording/file.ts';
import type { Recording } from '../../chaos/recording/recording.ts';
import { BelayError } from '../../src/errors/errors.ts';
import { checkWritable } from './report-output.ts';
import { printError } from './terminal.ts';

export interface RecordingChoices {
  recording?: string;
  record?: boolean;
  recordAnew?: boolean;
}

export function withRecordingOptions(command: Command): Command {
  return command
    .option('--recording <file.yaml>', "replay the models' replies from this file, and call no model")
    .option('--record', 'call the models for the replies that the recording lacks, and add those to it')
    .addOption(
      new Option('--record-anew', 'call the models for every reply, and save those in the recording').conflicts(
        'record',
      ),
    );
}

/** Before the config is loaded, so that it can tell that it needs no key. */
export async function openRecording(
  { recording: file, record, recordAnew }: RecordingChoices,
  { needsFile }: { needsFile: boolean },
): Promise<Recording | undefined> {
  const mode = recordAnew ? 'anew' : record ? 'record' : 'replay';
  if (file === undefined && mode === 'replay') return undefined;
  if (file === undefined && (needsFile || recordAnew))
    throw new BelayError('invalid_usage', '--recording is missing.', { fix: 'Add --recording replies.yaml.' });
  if (mode === 'replay') process.env.BELAY_REPLAYING = 'true';
  else await checkWritable(file);
  const command = ['belay', ...process.argv.slice(2), '--record'].map(shellWord).join(' ');
  const { Recording: loaded } = await import('../../chaos/recording/recording.ts');
  return loaded.open({ file, mode, command });
}

/** `isGone` is left out after an interruption, which has not shown what is of no use. */
export async function saveRecording(recording?: Recording, isGone?: (owner: Owner) => boolean): Promise<void> {
  const saved = await recording?.save(isGone);
  if (!saved) return;
  const dropped = saved.dropped > 0 ? ` Dropped as unused: ${saved.dropped}.` : '';
  printError(`${recording?.options.file} holds ${saved.kept} ${saved.kept === 1 ? 'reply' : 'replies'}.${dropped}`);
}

function shellWord(word: string): string {
  return /^[\w./:=,@-]+$/.test(word) ? word : `'${word.replaceAll("'", String.raw`'\''`)}'`;
}
