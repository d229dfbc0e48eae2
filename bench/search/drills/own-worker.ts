import { existsSync, readFileSync } from 'node:fs';
import { defineDrill } from 'belay-agents/chaos';
import { orderTotals } from '../../../examples/own-worker/shop.ts';

const book = `.belay/search/own-worker-${process.pid}.txt`;
process.env.SHOP_FILE = book;

const complaint = { input: { orderId: '{{run}}', text: 'It arrived broken.' }, actor: { id: '{{run}}', roles: [] } };

export default defineDrill({
  flow: 'ticket',
  inputs: [
    { name: 'small refund', ...complaint, given: 1200 },
    { name: 'large refund', ...complaint, given: 48_000, reviews: ['approve'] },
  ],
  setup({ run, scenario }) {
    orderTotals[run] = Number(scenario.given);
    return {};
  },
  observe: ({ values: { run } }) =>
    (existsSync(book) ? readFileSync(book, 'utf8').split('\n') : [])
      .map((line) => line.split('\t')[0] ?? '')
      .filter((line) => line.includes(run)),
});
