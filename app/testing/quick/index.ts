import type { QuickGate, QuickOptions } from './types.ts';

/**
 * Asks the gate and the routes of a config what they would do, in memory. It starts no server, asks no model and calls
 * no `execute`. Your guards and routes do run. Throws if the config or its policy is invalid.
 */
export async function quickGate(options: QuickOptions): Promise<QuickGate> {
  // Loaded late, so that `startLocal` can start its servers before the gate has loaded.
  const { openQuickGate } = await import('./gate.ts');
  return openQuickGate(options);
}
