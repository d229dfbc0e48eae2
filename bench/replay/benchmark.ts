import { type Config, defineConfig } from 'belay-agents';
import { startLocal } from 'belay-agents/testing';
import { inLanes } from '../../chaos/drill/in-lanes.ts';
import { drive } from './drive.ts';
import { type Outcome, outcomeOf } from './outcome.ts';
import type { Recording } from './recording.ts';
import { type Cast, Replay, type World } from './replay.ts';

export interface Benchmark {
  recordings: Recording[];
  policy: Config['policy'];
  /** Called once for each conversation, since each has its own model and state. */
  worldFor: (cast: Cast) => World;
}

export interface Results extends Outcome {
  conversations: number;
  /** One line for each conversation that did not finish. */
  unfinished: string[];
}

const CONVERSATIONS_AT_ONCE = 8;

/** Replays every recording on servers of its own. */
export async function runBenchmark(
  { recordings, policy, worldFor }: Benchmark,
  progress?: (line: string) => void,
): Promise<Results> {
  const replays = recordings.map((recording) => new Replay(recording, worldFor));
  const flows = replays.map(({ world }) => world.flow);
  const belay = await startLocal({ config: defineConfig({ flows, policy }), progress });

  const outcomes = new Map<Replay, Outcome>();
  const unfinished: string[] = [];
  await inLanes(replays, CONVERSATIONS_AT_ONCE, async (replay) => {
    try {
      outcomes.set(replay, outcomeOf(replay, await drive(belay.client, replay)));
    } catch (error) {
      unfinished.push(`${replay.name} did not finish. ${(error as Error).message}`);
    }
    const done = outcomes.size + unfinished.length;
    if (done % 10 === 0 || done === replays.length) progress?.(`Replayed ${done} of ${replays.length}`);
  }).finally(() => belay.stop());

  const ordered = replays.flatMap((replay) => outcomes.get(replay) ?? []);
  return {
    conversations: replays.length,
    unfinished,
    writes: ordered.flatMap(({ writes }) => writes),
    sameResults: ordered.flatMap(({ sameResults }) => sameResults),
    discrepancies: ordered.flatMap(({ discrepancies }) => discrepancies),
  };
}
