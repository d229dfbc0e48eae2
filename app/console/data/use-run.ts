import { createContext } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import type { Run, RunEvent, TraceEntry } from '../../../src/api/resources.ts';
import { asProblem, get, pathOf } from './api.ts';
import { Freshness } from './freshness.ts';
import { useMe } from './identity.ts';
import { follow } from './streams.ts';
import { useLoad } from './use-load.ts';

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

/** False around a review whose run its reader may not open, as when a customer is asked. Nothing then links to that run. */
export const MayReadRun = createContext(true);

/** False until the server has said so. It is asked once. */
export function useMayReadRun(id: string): boolean {
  const readsAll = useMe().permissions.includes('read');
  const { data } = useLoad<boolean>(pathOf('runs', id), async (path, known) => known ?? (readsAll || isFound(path)));
  return data ?? readsAll;
}

async function isFound(path: string): Promise<boolean> {
  try {
    await get(path);
    return true;
  } catch (error) {
    if (asProblem(error).code === 'not_found') return false;
    throw error;
  }
}
