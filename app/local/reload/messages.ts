// What `belay dev` and the process that runs one version of the config say to each other.
import type { Failure } from '../../../src/errors/errors.ts';
import type { FoundServers } from '../dev.ts';
import type { DevAccess } from '../dev-access.ts';

export interface Start {
  servers: FoundServers;
  dataDir: string;
  worker: boolean;
  allowChaos?: boolean;
  hasMetrics: boolean;
  frontUrl: string;
}

export interface Loaded {
  is: 'loaded';
  sources: string[];
  /** What it took from `.env`, in words. */
  envNotice: string;
  watchNotice?: string;
}

export interface Started {
  is: 'started';
  access: DevAccess;
  signInUrl: string;
  /** Its own ports, to which the fronts lead. */
  url: string;
  metricsUrl?: string;
}

export type Report = Loaded | Started | { is: 'failed'; failure: Failure };
