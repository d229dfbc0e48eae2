// A point is a call in a run, or a moment beside one, at which a fault can be injected. Its name is the same in every
// run that takes the same path: the kind of call, what is called, and the place, as in "write refund main/3/1/0/write".
import type { Site } from '../../src/define/fault.ts';

export interface Point {
  kind: Exclude<Site['kind'], 'point'> | 'worker';
  name: string;
  place: string;
}

export function pointOf(site: Site): string {
  return [site.kind === 'point' ? 'worker' : site.kind, nameAt(site), site.place].join(' ');
}

function nameAt(site: Site): string {
  switch (site.kind) {
    case 'model':
      return site.agent;
    case 'message':
      return `${site.agent}>${site.to}`;
    case 'write':
      return site.effect === 'write' ? site.name : `${site.name}.${site.effect}`;
    case 'guard':
      return `${site.name}.${site.guard}`;
    case 'point':
      return `${site.name ?? site.agent}.${site.point}`;
    case 'decision':
      return 'wake-up';
    default:
      return site.name;
  }
}

/** The name of a guard or an event may hold spaces. A kind and a place do not. */
export function readPoint(point: string): Point {
  const [kind, ...words] = point.split(' ');
  return { kind: kind as Point['kind'], place: words.pop() ?? '', name: words.join(' ') };
}

/** A rule's `at` names one point, or with the place left out, every point of that call. */
export function isAt(point: string, at: string): boolean {
  return point === at || point.slice(0, point.lastIndexOf(' ')) === at;
}
