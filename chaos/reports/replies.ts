import type { ReplyCounts } from '../../src/api/drills.ts';

/** One line, or none without a recording. */
export function repliesLine({ replies }: { replies?: ReplyCounts }): string[] {
  if (!replies) return [];
  const { replayed, asked, missing } = replies;
  return [
    `Replies: ${replayed} replayed at no cost, ${asked} asked of a model${missing > 0 ? `, ${missing} missing` : ''}`,
  ];
}
