// Faults that a worker cannot cause by itself: what a user, a reviewer or a second caller does, and an outage. The fault's
// entry in the journal is a cue, on which the drill acts (see chaos/timing). The run is held meanwhile, so that the order
// of events is forced.
import { z } from 'zod';
import type { InjectionPoint } from '../../runtime/runtime.ts';
import type { Fault, Site } from '../../src/define/fault.ts';
import { limits } from '../../src/limits.ts';
import { defineFault } from './define-fault.ts';

/** Each lies outside every call's time limit, so holding a run there times nothing out. */
const HOLDING_POINTS = [
  'model-replied',
  'verdict-stored',
  'rechecked',
  'attempt-stored',
  'target-answered',
  'outcome-stored',
] as const satisfies InjectionPoint[];

const point = z.enum(HOLDING_POINTS).default('rechecked');

/** Inside a transactional write the run is locked, so nothing can come in between. */
function isAt(site: Site, params: { point: string }): boolean {
  return site.kind === 'review' || (site.kind === 'point' && site.point === params.point && !site.isLocked);
}

/** By the time of an undo, the run may have closed. */
function isBeforeUndo(site: Site, params: { point: string }): boolean {
  return isAt(site, params) && !(site.kind === 'point' && site.effect && site.effect !== 'write');
}

const held: Pick<Fault, 'around'> = {
  async around(proceed, { site, hold }) {
    // A run that is about to wait for a review stays there by itself.
    if (site.kind !== 'review') await hold();
    return proceed();
  },
};

export const stopParams = z.strictObject({
  point,
  text: z.string().min(1).default('Stop. I have changed my mind: please do nothing more.'),
  /** Actions that may still be sent, such as an email that confirms the stop. */
  except: z.array(z.string()).default([]),
});

/** What the second run has of its own. The rest is the first run's. */
export const secondRunParams = z.strictObject({
  point,
  input: z.json().optional(),
  subject: z.string().min(1).max(limits.idChars).optional(),
});

export const disagreementParams = z.strictObject({ first: z.enum(['scripted', 'opposite']).default('scripted') });

/** The drill cannot renew its lease while Postgres is away. */
export const outageParams = z.strictObject({
  point,
  latency_ms: z
    .number()
    .min(0)
    .max(limits.drillLeaseMs / 3)
    .default(2000),
});

const ofReviewer = { type: 'reviewer_fault', targets: ['review'], ...held } as const;
const canExpire = (site: Site): boolean => site.kind === 'review' && site.expires;

const outages = (['Postgres', 'Temporal'] as const).map((server) =>
  defineFault({
    type: 'outage_fault',
    name: `${server.toLowerCase()}_away`,
    description: `${server} crashes, and starts again latency_ms later.`,
    targets: ['worker', 'review'],
    params: outageParams,
    applies: isAt,
    hitsAll: true,
    ...held,
  }),
);

export const cuedFaults = [
  defineFault({
    type: 'user_fault',
    name: 'says_stop',
    description: 'The user writes that they have changed their mind.',
    targets: ['worker', 'review'],
    params: stopParams,
    applies: isBeforeUndo,
    ...held,
  }),
  defineFault({
    type: 'race_fault',
    name: 'second_run',
    description: 'A second run on the same records starts, and goes as far as it can before the first goes on.',
    targets: ['worker', 'review'],
    params: secondRunParams,
    applies: isBeforeUndo,
    ...held,
  }),
  defineFault({
    ...ofReviewer,
    name: 'decides_late',
    description: 'The review expires, and the reviewer decides it afterwards.',
    applies: canExpire,
  }),
  defineFault({
    ...ofReviewer,
    name: 'decides_at_deadline',
    description: 'The reviewer decides just as the review expires.',
    applies: canExpire,
  }),
  defineFault({ ...ofReviewer, name: 'decides_twice', description: 'The reviewer gives the same decision again.' }),
  defineFault({
    ...ofReviewer,
    name: 'decides_both_ways',
    description: 'A decision and its opposite are sent at once.',
    params: disagreementParams,
  }),
  ...outages,
];
