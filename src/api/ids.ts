export const ID_KINDS = ['run', 'review', 'action', 'drill'] as const;
export type IdKind = (typeof ID_KINDS)[number];

export interface IdMatch {
  id: string;
  /** The flow of a run, the kind of a review, or the name of an action or a drill. */
  name: string;
  createdAt: string;
}

export interface IdMatches {
  /** The stored id, if the prefix is a whole id. */
  exact?: string;
  /** Up to ten. */
  items: IdMatch[];
  hasMore: boolean;
}
