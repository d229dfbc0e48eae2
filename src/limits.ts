import { apiLimits } from './limits/api.ts';
import { integrationLimits } from './limits/integrations.ts';
import { operationLimits } from './limits/operations.ts';
import { runLimits } from './limits/runs.ts';
import { tuning } from './limits/tuning.ts';

/**
 * Every fixed limit. Apart from `tuning`, their comments become docs/reference/limits.md: the first sentence says what is
 * limited, and the rest what happens past the limit. A name's ending gives its unit.
 */
export const limits = { ...apiLimits, ...runLimits, ...integrationLimits, ...operationLimits, ...tuning } as const;
