import type { ClientOptions } from '../../src/api/client.ts';
import type { Fault } from '../../src/define/fault.ts';
import type { FindingOptions } from '../findings/findings.ts';
import type { Recording } from '../recording/recording.ts';
import type { Checkpoint } from '../search/checkpoint.ts';
import type { Stage } from '../search/coverage.ts';
import type { OwnServers } from '../timing/outages.ts';
import type { DrillReport } from './report.ts';
import type { Budget } from './spending.ts';

export interface SearchOptions {
  /** The last stage. Default: all of them. */
  depth?: Stage;
  /** End at the first run that is wrong or stuck. */
  first?: boolean;
  /** Default true. */
  prune?: boolean;
  /** Take the tries in an order that the seed draws, and prune none. */
  random?: boolean;
  /** The calls that the flow defines. The report names those that no run made. */
  defined?: readonly string[];
  /** Keeps each run's result. A run that it holds is not made again. */
  checkpoint?: Checkpoint;
}

export interface DrillOptions extends ClientOptions, FindingOptions {
  /** Default 1. */
  seed?: number;
  /** Default: one for each rule of the packs, and 20 for the drill's own rules. */
  runs?: number;
  /** Default 5. */
  concurrency?: number;
  /** CEL over the report, such as `success_rate > 0.9`. */
  thresholds?: readonly string[];
  /** An earlier report, against which this one must not have regressed. */
  baseline?: DrillReport;
  /** Only the run of this number. */
  replay?: number;
  /** With `replay`: also find the fewest faults that still break it. */
  shrink?: boolean;
  /** Try every fault at every point, in place of a sample. `runs` is then the most that it makes. */
  search?: SearchOptions;
  /** Default one hour. */
  expiresInMs?: number;
  /** The config's own faults. */
  faults?: readonly Fault[];
  budget?: Budget;
  /** The drill has started the workers itself, so all of them take every fault. */
  ownWorkers?: boolean;
  /** Answers the models, and takes what they reply. */
  recording?: Recording;
  /** @internal Those that were started for this drill alone, which its outages crash. */
  servers?: OwnServers;
  signal?: AbortSignal;
  /** Is told what the next runs will take. */
  onNotice?: (sentence: string) => void;
  onProgress?(
    this: void,
    progress: {
      phase: 'baseline' | 'faults' | 'shrink' | 'surveys' | 'findings' | Stage;
      done: number;
      total: number;
      bad: number;
    },
  ): void;
}
