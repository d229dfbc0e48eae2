import { useEffect, useState } from 'preact/hooks';
import type { Run, RunEvent, TraceEntry } from '../../../src/api/resources.ts';
import { pathOf } from './api.ts';
import { Freshness } from './freshness.ts';
import { follow } from './streams.ts';

const BATCH_MS = 50;

/** A run and its journal, as they change. The run comes after the entries so far. */
export function useLiveRun(id: string): { run?: Run; entries: TraceEntry[] } {
  const [state, setState] = useState<{ run?: Run; entries: TraceEntry[] }>({ entries: [] });
  useEffect(() => {
    // A new connection may send entries again.
    const entries = new Map<string, TraceEntry>();
    let run: Run | undefined;
    let batch: ReturnType<typeof setTimeout> | undefined;
    const stop = follow<RunEvent>(`${pathOf('runs', id)}/events`, {
      types: ['entry', 'run'],
      freshness: new Freshness(),
      onEvent(event) {
        if (event.type === 'run') run = event.run;
        else entries.set(event.entry.id, event.entry);
        batch ??= setTimeout(() => {
          batch = undefined;
          setState({ run, entries: [...entries.values()] });
        }, BATCH_MS);
      },
    });
    return () => {
      stop();
      clearTimeout(batch);
    };
  }, [id]);
  return state;
}
