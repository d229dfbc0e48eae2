/** Gives `holder` a field whose value is made when it is first read. A getter and not a proxy, which `structuredClone` would refuse. */
export function withLazyField<Holder extends object, Field extends string, Value>(
  holder: Holder,
  field: Field,
  make: () => Value,
): Holder & Record<Field, Value> {
  let made: { value: Value } | undefined;
  return Object.defineProperty(holder, field, {
    get: () => (made ??= { value: make() }).value,
    set(value: Value) {
      made = { value };
    },
    enumerable: true,
    configurable: true,
  }) as Holder & Record<Field, Value>;
}
