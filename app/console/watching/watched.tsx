import { Eye } from 'lucide-preact';
import type { VNode } from 'preact';
import { WATCHED_WORDS, type Watched, type WatchedVerdict } from '../../../src/api/watching.ts';
import { Badge } from '../parts/badge.tsx';
import { label, plainMessage } from '../text/values.ts';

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
          <strong>{label(code)}:</strong> <bdi>{plainMessage(message)}</bdi>
        </p>
      ))}
    </div>
  );
}
