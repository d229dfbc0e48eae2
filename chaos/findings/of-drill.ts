import { BelayError } from '../../src/errors/errors.ts';
import type { Drill } from '../drill/definition.ts';
import type { Judged } from '../drill/measured.ts';
import type { DrillOptions } from '../drill/options.ts';
import { RefusedInput } from '../drill/session.ts';
import { nameOf, type Trials } from '../drill/trials.ts';
import type { Finding } from './finding.ts';
import { findingsOf } from './findings.ts';

/** Makes a few more runs for the reproductions, unless the drill has ended or is a replay of one run. */
export function findingsOfDrill(
  drill: Drill,
  trials: Trials,
  judged: readonly Judged[],
  { catalog, commandArguments, replay, signal, onProgress }: DrillOptions,
): Promise<Finding[]> {
  return findingsOf(judged, {
    ...{ catalog, commandArguments, baselines: trials.baselines, inputs: drill.inputs.map(nameOf) },
    onProgress: (done, total) => onProgress?.({ phase: 'findings', done, total, bad: 0 }),
    async again({ number, input }, rules) {
      if (replay !== undefined || signal?.aborted) return undefined;
      try {
        return await trials.try({ number, input, rules });
      } catch (error) {
        // What was found stands without a confirmed reproduction.
        const isEnd = signal?.aborted || (error instanceof BelayError && error.code === 'drill_ended');
        if (isEnd || error instanceof RefusedInput) return undefined;
        throw error;
      }
    },
  });
}
