// How a value differs from the one that stood in its place in the baseline.
import { fingerprint, isRecord, type Json } from '../../src/values/json.ts';
import { clip } from '../../src/values/text.ts';

export interface Difference {
  /** A dotted path, without the positions in lists. Empty for the value as a whole. */
  field: string;
  value?: Json;
  usual?: Json;
}

export function differences(value: Json | undefined, usual: Json | undefined, field = ''): Difference[] {
  if (isRecord(value) && isRecord(usual)) {
    return Object.keys({ ...usual, ...value }).flatMap((key) =>
      differences(value[key], usual[key], field ? `${field}.${key}` : key),
    );
  }
  if (Array.isArray(value) && Array.isArray(usual) && value.length === usual.length)
    return value.flatMap((item, index) => differences(item, usual[index], field));
  return fingerprint([value]) === fingerprint([usual]) ? [] : [{ field, value, usual }];
}

/** A schema that describes the usual value would refuse this one. A new field breaks none, and a null shows no type. */
export function isMalformed({ value, usual }: Difference): boolean {
  if (usual == null) return false;
  if (value == null || typeof value !== typeof usual || Array.isArray(value) !== Array.isArray(usual)) return true;
  if (typeof value === 'number') return (usual as number) > 0 && value < 0;
  return value === '';
}

/** Words, which a model may put differently each time, as against an id, a name or an address. */
export function isProse({ value, usual = value }: Difference): boolean {
  return typeof usual === 'string' && (usual.split(/\s+/).length > 8 || /\s.*[.!?]$/s.test(usual));
}

export function keyOf(field: string): string {
  return field.replace(/.*\./, '');
}

export function show(value: Json | undefined): string {
  if (value === undefined) return 'nothing';
  return typeof value === 'string' ? JSON.stringify(clip(value, 60)) : clip(JSON.stringify(value), 100);
}
