import type { Drill } from '../../../chaos/drill/definition.ts';
import { drillSource, inputName } from '../../../chaos/recording/recorder.ts';
import type { Recording } from '../../../chaos/recording/recording.ts';
import { saveRecording } from '../recording.ts';

/** Without the replies of inputs that the drill does not have any more. */
export function saveDrillRecording(recording: Recording | undefined, drill: Drill): Promise<void> {
  const names = new Set(drill.inputs.map(inputName));
  return saveRecording(
    recording,
    ({ from, name }) => from === drillSource(drill.name ?? drill.flow) && !names.has(name),
  );
}
