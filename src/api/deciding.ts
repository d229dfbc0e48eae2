// What helps a person to foresee what a decision will do.

import type { Json } from '../values/json.ts';
import type { ActionStatus } from './writes.ts';

/** The answer to a decision that was tried and not given. */
export interface DecisionPreview {
  /** For an edit of a write: what the action's `title` makes of the new input. */
  title?: string;
}

/** A step of a plan as it stands now, which may be later than the review that shows it. */
export interface PlanStepState {
  /** Of its row in the ledger. */
  id: string;
  action: string;
  title: string;
  input: Json;
  status: ActionStatus;
  /** It was written before an earlier step was edited or withdrawn, and nobody has approved it since. */
  stale: boolean;
  /** It has been written, and would be taken back if the plan stopped now. */
  undoable: boolean;
}

/** What a reviewer told the agent earlier in the run. `title` is that of the review that they decided. */
export interface ReviewerNote {
  decision: 'send_back' | 'answer' | 'reject';
  by: string;
  reason: string;
  title: string;
  at: string;
}
