/** What a ready-made guard refers to by name, so that a misspelling can stop start-up. */
export interface Names {
  /** Those whose values it judges, which then need no other source. */
  fields: readonly string[];
  otherFields: readonly string[];
  tools: readonly string[];
}

const NAMES = Symbol.for('belay.guard-names');

export function naming<Guard extends object>(names: Partial<Names>, guard: Guard): Guard {
  return Object.assign(guard, { [NAMES]: names });
}

export function namesIn(guard: unknown): Names {
  const { fields = [], otherFields = [], tools = [] } = (guard as { [NAMES]?: Partial<Names> })[NAMES] ?? {};
  return { fields, otherFields, tools };
}

export function isReadyMade(guard: object): boolean {
  return NAMES in guard;
}
