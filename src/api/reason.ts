import type { Json } from '../values/json.ts';

export interface ReviewReason {
  /** A rule's id, a guard's name or an error code. */
  code: string;
  message: string;
  fix?: string;
  /** A rule's expression, and the value of each field that it read. */
  when?: string;
  values?: Record<string, Json>;
}
