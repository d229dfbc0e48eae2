import { Eye } from 'lucide-preact';
import type { VNode } from 'preact';
import { WATCHED_WORDS, type Watched, type WatchedVerdict } from '../../../src/api/watching.ts';
import type { Listing } from '../data/use-listing.ts';
import { Badge } from '../parts/badge.tsx';
import { Filter } from '../parts/listing.tsx';
import { label, reasonText } from '../text/values.ts';

const TONES = { allow: 'plain', review: 'warn', deny: 'bad' } as const;

export function WatchedBadge({ verdict }: { verdict: WatchedVerdict }): VNode {
  return <Badge icon={Eye} status={[`Watched: ${WATCHED_WORDS[verdict]}`, TONES[verdict]]} />;
}

/** What would have stopped a write, had it been enforced. */
export function WatchedNote({ watched }: { watched: Watched | undefined }): VNode | null {
  if (!watched) return null;
  return (
    <div class="watched-note">
      <WatchedBadge verdict={watched.verdict} />
      {watched.reasons.map(({ code, message }, index) => (
        <p key={index} class="caption">
          <strong>{label(code)}:</strong> <bdi>{reasonText({ code, message })}</bdi>
        </p>
      ))}
    </div>
  );
}

const CHOICES: Record<string, string> = { review: 'Would be held', deny: 'Would be denied' };

export function WatchedFilter({ listing }: { listing: Listing }): VNode {
  const show = (verdict: string): string => CHOICES[verdict] ?? label(verdict);
  return <Filter listing={listing} name="watched" noun="verdict" values={Object.keys(CHOICES)} show={show} />;
}
