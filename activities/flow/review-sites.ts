import { armed, siteAt } from '../../runtime/invoke/invoke.ts';
import { openReviewsOf } from '../../runtime/store/reviews/reviews.ts';
import { readKinds } from '../../runtime/store/runs/journal.ts';
import { ofKind, placeKey } from '../../src/record/entries.ts';
import type { Strand } from './strand.ts';

/**
 * In a drill, makes a site of each approval and escalation that the strand is about to wait for. The drill's script
 * decides only once the run waits, so a fault's cue is always there before the decision.
 */
export async function passReviewSites({ runtime: { db }, run, row }: Strand): Promise<void> {
  const injector = armed.getStore();
  if (!injector) return;
  for (const review of await openReviewsOf(db, run.id, row.name)) {
    const { id, kind, topic, strand, input, deadline } = review;
    if (strand !== row.name || (kind !== 'approval' && kind !== 'escalation') || topic.on === 'run') continue;
    const opened = ofKind(await readKinds(db, run.id, ['review-opened']), 'review-opened');
    const nth = opened.filter((one) => placeKey(one) === placeKey(review)).findIndex(({ data }) => data.id === id) + 1;
    const name = 'name' in topic ? topic.name : topic.step;
    const at = siteAt({ ...review, agent: 'agent' in topic ? topic.agent : '' }, 1, `${nth}`);
    await injector.around({ ...at, kind: 'review', name, input, expires: deadline !== null }, async () => {});
  }
}
