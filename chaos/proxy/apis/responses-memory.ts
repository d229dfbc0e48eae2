// With the Responses API the provider keeps the conversation, and a request names earlier replies and items by id.
// The proxy keeps a copy, for two reasons. Conditions and faults need the earlier turns. And the provider has stored a
// reply as it was before a fault changed it, so it would refuse the result of a call that it never made.
import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { limits } from '../../../src/limits.ts';
import type { Item } from './responses-reply.ts';

/** A conversation up to and with one reply, as the client has seen it. */
export interface History {
  items: Item[];
  opening: string;
  turn: number;
  /** The response that came before `items`, if the proxy did not see the conversation begin. */
  after?: string;
  /** Whether the provider has stored another last reply than the client saw. */
  isChanged: boolean;
}

interface Seen {
  item: Item;
  /** `orphaned` is reasoning that has lost the item that it led to. The provider refuses that. */
  fate: 'kept' | 'changed' | 'made' | 'orphaned';
}

const BOUNDS = {
  maxSize: limits.proxyMemoryBytes / 2,
  sizeCalculation: (value: object) => JSON.stringify(value).length,
};

export class ResponsesMemory {
  /** By the id of a response, or of a conversation. */
  readonly histories = new LRUCache<string, History>(BOUNDS);
  readonly #items = new LRUCache<string, Seen>(BOUNDS);

  noteOutput(answered: Item[], delivered: Item[]): void {
    const fateOf = (item: Item): Seen['fate'] => {
      const at = answered.findIndex(({ id }) => id === item.id);
      if (at < 0) return 'made';
      const next = item.type === 'reasoning' && answered.slice(at).find(({ type }) => type !== 'reasoning');
      if (next && !delivered.some(({ id }) => id === next.id)) return 'orphaned';
      return isDeepStrictEqual(item, answered[at]) ? 'kept' : 'changed';
    };
    for (const item of delivered) if (item.id) this.#items.set(item.id, { item, fate: fateOf(item) });
  }

  /** The item itself, for a reference to one. */
  resolve(item: Item): Item {
    const isReference = item.type === 'item_reference' || !(item.type || item.role);
    return (isReference && this.#items.get(item.id ?? '')?.item) || item;
  }

  /** What to send for an item, so that the provider takes it, and the model reads what the client was given. */
  forProvider(item: Item): Item[] {
    switch (this.#items.get(item.id ?? '')?.fate) {
      case 'orphaned':
        return [];
      case 'made':
        return [{ ...this.resolve(item), id: undefined }];
      case 'changed':
        return [this.resolve(item)];
      default:
        return [item];
    }
  }
}
