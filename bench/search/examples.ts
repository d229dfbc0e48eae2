// How each example is searched. Paths are from the project's root.
import { DEFAULT_PACKS } from '../../chaos/rules/packs.ts';

export interface Example {
  config: string;
  /** The other arguments of `belay drill search`. */
  args: string[];
  /** This folder is copied and the search runs in the copy, since the example writes files beside itself. */
  copy?: string;
}

/** Workers that can be killed are processes of their own, which do not see a world that is kept in memory. */
const IN_MEMORY = ['--pack', DEFAULT_PACKS.filter((pack) => pack !== 'crashes').join()];

export const EXAMPLES: Record<string, Example> = {
  starter: {
    config: 'belay.config.ts',
    args: ['--flow', 'support', '--inputs', 'inputs.jsonl'],
    copy: 'examples/starter',
  },
  'mcp-files': {
    config: 'belay.config.ts',
    args: ['--drill', '../../../bench/search/drills/mcp-files.ts'],
    copy: 'examples/mcp-files',
  },
  'own-worker': {
    config: 'bench/search/drills/own-worker.config.ts',
    args: ['--drill', 'bench/search/drills/own-worker.ts', ...IN_MEMORY],
  },
  airline: {
    config: 'bench/search/drills/airline.config.ts',
    args: ['--drill', 'bench/search/drills/airline.ts', ...IN_MEMORY],
  },
  alerts: {
    config: 'examples/alerts/cases/belay.config.ts',
    args: ['--drill', 'bench/search/drills/alerts.ts', ...IN_MEMORY],
  },
  claim: { config: 'examples/claim/belay.config.ts', args: ['--drill', 'examples/claim/drill.ts'] },
  support: { config: 'examples/support/belay.config.ts', args: ['--drill', 'examples/support/drill.ts'] },
  refund: { config: 'bench/search/drills/refund.config.ts', args: ['--drill', 'bench/search/drills/refund.ts'] },
};
