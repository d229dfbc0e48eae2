import { expect, test } from 'vitest';
import { placesOfItems, withoutOtherItems } from '../../../src/record/items.ts';

const orders = ['A1', 'A2', 'A3'].map((id) => ({ id, status: 'late' }));
const [first, second, third] = orders;
const input = { note: 'Be kind.', batch: { orders }, countries: ['DE', 'FR', 'NL'] };
const onlySecond = { ...input, batch: { orders: [second] } };

test.each([
  ['is the list', orders, orders, [second]],
  ['holds the list', input, orders, onlySecond],
  ['holds the records whose ids are the items', input, ['A1', 'A2', 'A3'], onlySecond],
  ['holds the records that the items add to', input, orders.map((order) => ({ ...order, rank: 1 })), onlySecond],
  ['holds more records than were picked', input, [third, second], onlySecond],
  ['holds the same item twice', [first, first], [first, first], [first]],
])('an item sees no other item in an input that %s', (_, given, items, seen) => {
  expect(withoutOtherItems(given, placesOfItems(given, items)[1])).toEqual(seen);
});

test.each([
  ['plain values, some of which are the items', ['DE', 'FR']],
  ['as many records, which share only what all items have', ['B1', 'B2', 'B3'].map((id) => ({ id, status: 'late' }))],
  ['only some of the items', [first, { id: 'B2' }]],
])('a list stays whole if it has %s', (_, items) => {
  expect(placesOfItems(input, items).flat()).toEqual([]);
});
