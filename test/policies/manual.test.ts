// The examples in the policy's guide and reference are checked and judged as they stand there.
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { judge } from '../../policies/verdict.ts';
import { visibleResult } from '../../policies/visibility/views.ts';
import { read } from '../docs/pages.ts';
import { compile, problemsOf } from './shop.ts';

const manual = read('docs/guides/policy.md') + read('docs/reference/policy.md');
const examplesIn = (text: string) => [...text.matchAll(/```yaml\n(.*?)```/gs)].map(([, yaml]) => parse(yaml));
const recipe = (title: string) => compile(examplesIn(manual.split(`## ${title}`)[1])[0]).policy;

test.each(examplesIn(manual))('example %# passes the check', (content) => {
  expect(problemsOf(content)).toEqual([]);
});

test.each(
  [
    ...manual
      .split('### Expressions')[1]
      .split('Unlike')[0]
      .matchAll(/`(.*?)`/g),
  ].map(([, when]) => when),
)('%s passes the check, with no note', (when) => {
  expect(compile({ rules: [{ id: 'a', on: 'refund', when, deny: 'No.' }] }).notes).toEqual([]);
});

test('a customer sees and refunds only their own orders, and support all of them', () => {
  const policy = recipe('Keep customers to their own orders');
  const orders = [{ customerId: 'ada' }, { customerId: 'ben' }];
  const reach = (roles: string[]) => {
    const actor = { id: 'ada', roles };
    return [
      visibleResult(policy, { actor, runInput: {}, subject: null }, 'listOrders', { orders }).orders,
      orders.filter((before) => !judge(policy, 'refund', { actor, before }).denial),
    ];
  };
  expect(reach([])).toEqual([[orders[0]], [orders[0]]]);
  expect(reach(['support'])).toEqual([orders, orders]);
});
