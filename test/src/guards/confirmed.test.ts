// The messages and what they mean are model-labelled.
import { describe, expect, test } from 'vitest';
import { confirmed } from '../../../src/index.ts';

const user = (value: string) => ({ entry: 'u', kind: 'user', value });
const reply = (value: string) => ({ entry: 'r', kind: 'reply', value });
const passes = async (guard, input: unknown, ...evidence: object[]) => (await guard({ input, evidence })) === true;
const charges = (amount: number, quote: string, answer: string) =>
  passes(confirmed({ amount: 'amount' }), { amount }, reply(quote), user(answer));

describe('an answer', () => {
  const quote = `Two seats on flight ZZ12 to Denver are $500 each, plus $200 for bags: $1,200 in total.
    You can cancel until tomorrow. I will send the details. Let me know if I should check anything first. Shall I book them?`;

  test.each([
    'Yes',
    'yes please go ahead thanks',
    'OK',
    "That's fine.",
    "That's okay with me, thanks",
    "That's okay, go ahead",
    'Sure, no problem.',
    '**YES** — please proceed as outlined.',
    'Yes, I confirm. Please go ahead with this payment.',
    'Everything looks perfect! Please proceed with the booking.',
    'Yes, that’s correct. Go ahead and book the two seats to Denver. Thank you for your help!',
    "Yes, I'd like to proceed. Please charge the $1,200 to my credit card ending in 7334.",
    "Sounds good, let's do it.",
    "That works for me. I'll use my gift card.",
    'Yes, can you book it?',
    'Yes. Please let me know once it’s done, and send me a receipt.',
  ])('%j is a yes', async (answer) => {
    expect(await charges(1200, quote, answer)).toBe(true);
  });

  test.each([
    ...['dont do it', 'Ok, cancel it', 'Nope, I am fine', 'Nein, das ist nicht okay', 'Non, pas ok'],
    ...["It's fine, thanks", "That's okay, thanks", "That's all right", "I'm fine with my card", 'Yes, in euros'],
    ...["I'm fine, thanks", 'Fine, thanks', 'Okay, forget it', 'Yeah, right', 'yeah nah', 'ok 不要', 'Ok 👎', ''],
    ...[
      'Yes?',
      'Book it?!',
      'Can you book it?',
      'Is that okay',
      'Please send me the details',
      'Please confirm the price',
      'My wife said yes',
    ],
    ...['Ok, let me check', 'Ok, I will let you know', 'Go ahead and check anything', "Sure, I'll book it myself"],
    ...['Yes, book it tomorrow', 'Yes, go ahead and cancel', 'Yes, proceed with the cancellation', 'Ok, change it'],
    ...[
      'Yes, at the original price',
      'Yes, charge $500',
      'Yes, charge 200',
      'Yes, for 900',
      'Yes, book one seat',
      'Yes, without the bags',
    ],
    ...['Yes, book the flight to Boston', 'Yes. Also add insurance.', 'Yes, assuming that it is refundable'],
  ])('%j is no yes', async (answer) => {
    expect(await charges(1200, quote, answer)).toBe(false);
  });

  test.each([
    ['The fee is $50. Shall I cancel the trip?', 'Yes, please cancel it.', true],
    ['The fee is $50. Would you like to proceed with the cancellation?', 'Yes, proceed with canceling it.', true],
    ['It is $50. Shall I cancel the trip, or pay?', 'Ok, cancel it', false],
  ])('to %j, %j is a yes: %s', async (asked, answer, isYes) => {
    expect(await charges(50, asked, answer)).toBe(isYes);
  });
});

describe('a reply', () => {
  test.each([
    [600, 'It is $600. Shall I charge the $600?'],
    [600, 'The fare is $500 and the tax $100, so $600 in total.'],
    [600, '$600, including $500 for the room and $100 for meals. Parking is $0.'],
    [348, 'Two seats at $174 each come to $348.'],
    [348, 'For 2 passengers:\n- **Total:** $348 ($174 per passenger)'],
    [498, '2 seats at $174 each, 3 bags at $50 each. Total: $498.'],
    [305, '- Fare: $255\n- Bag: $50\n- Total: $305\n- Certificate: $250\n- Visa ending in 7447: $55'],
    [90, 'It is $100, less a discount of $10. The total is $90.'],
    [60, 'It is $60: $50 plus a fee of $10.'],
    [50, 'A table for two at 12 Elm Street is $50, which you can cancel for 24 hours.'],
    [0.3, '$0.10 + $0.20 = $0.30'],
  ])('names the one price %d in %j, and none of its parts', async (amount, quote) => {
    const prices = Array.from(quote.matchAll(/\$(\d+(?:\.\d+)?)/g), ([, digits]) => Number(digits)).filter(Boolean);
    const verdicts = await Promise.all(prices.map((price) => charges(price, quote, 'Yes')));
    expect(new Set(prices.filter((_, at) => verdicts[at]))).toEqual(new Set([amount]));
  });

  test.each([
    'Economy is $600 and business is $1,200. Shall I book?',
    'Basic is $100, economy $200 and business $300.',
    'The total is $300, or $200 without the $100 bag.',
    'The total for two is $600 in economy. In business the total is $1,200.',
    'The fare is $500 and the tax $100, so $700 in total.',
    'Basic is $50, Plus is $100 and Premium is $150. Shall I go ahead?',
    'Economy is $600 each and business is $1,200 each, including taxes, for your two seats.',
    'For two seats in total, economy is $600 each and business is $1,200 each.',
    'Economy is $600 and business is 1,200.',
    'Economy is six hundred dollars and business is $1,200.',
    'It is between $50 and 80.',
    'It is $50 or €50.',
    'It was $900, and is $600 today.',
  ])('%j names several prices, and a yes covers none', async (quote) => {
    const prices = Array.from(quote.replaceAll(',', '').matchAll(/\$(\d+)/g), ([, digits]) => Number(digits));
    expect(await Promise.all(prices.map((price) => charges(price, quote, 'Yes')))).not.toContain(true);
  });
});

test.each([
  [{ amountCents: 5000 }, 'That is $50.', true],
  [{ amountCents: 50 }, 'That is $50.', false],
  [{ amount: 50, currency: 'USD' }, 'That is $50.', true],
  [{ amount: 50, currency: 'EUR' }, 'That is $50.', false],
  [{ amountEur: 50 }, 'That is $50.', false],
  [{ amount: -50 }, 'That is $50.', false],
  [{ amount: 50 }, 'That is -$50.', false],
  [{ amount: -50 }, 'You get $50 back.', true],
  [{ amount: 50 }, 'That is fifty dollars.', true],
  [{ amount: 1.5 }, 'That is €1.5 M.', false],
])('%j is what a yes to %j agrees to: %s', async (input, quote, isAgreed) => {
  const guard = confirmed({ amount: Object.keys(input)[0] });
  expect(await passes(guard, input, reply(quote), user('Yes'))).toBe(isAgreed);
});

describe('a conversation', () => {
  const quote = reply('The 2 seats come to $1,200. Shall I book?');
  test.each([
    ['a yes to the quote', 1200, [quote, user('Yes please')], true],
    [
      'a later question that is no quote',
      1200,
      [quote, user('OK'), reply('Which of your 2 cards?'), user('Visa')],
      true,
    ],
    ['a count in the quote', 2, [quote, user('Yes')], false],
    ['a question', 1200, [quote, user('Are you sure?')], false],
    ['a yes with a question', 1200, [quote, user('Yes, can you book it?')], true],
    ['a yes with a condition', 1200, [quote, user('OK, but only for $900')], false],
    ['no answer yet', 1200, [quote], false],
    ['a no', 1200, [quote, user("No, that's not ok")], false],
    ['a yes that is taken back', 1200, [quote, user('Yes'), user("Wait, don't")], false],
    ['a yes to an earlier quote', 1200, [quote, user('Yes'), reply('Sorry, it is $900.'), user('Fine')], false],
    ['a yes before the quote', 1200, [user('Yes'), quote], false],
    ['a yes, and then "Cancel that please"', 1200, [quote, user('Yes'), user('Cancel that please')], false],
    ['a yes, and then a change of mind', 1200, [quote, user('Yes'), user('Make it one seat')], false],
    [
      'a yes, and then another language',
      1200,
      [quote, user('Yes'), reply('Which card?'), user('Lieber doch nicht')],
      false,
    ],
    ['a yes, and then thanks', 1200, [quote, user('Yes'), user('Thank you!')], true],
    ['a no, and a yes to something else', 1200, [quote, user('No'), reply('Shall I close this?'), user('Yes')], false],
    [
      'a yes, and a yes to cancelling',
      1200,
      [quote, user('Yes'), reply('Shall I cancel instead?'), user('Yes')],
      false,
    ],
    [
      'a card, and a yes to a receipt',
      1200,
      [quote, user('My Visa'), reply('Do you want a receipt?'), user('Yes')],
      false,
    ],
    ['a card, and a yes to going on', 1200, [quote, user('My Visa'), reply('Shall I proceed?'), user('Yes')], true],
    ['a no, and a yes to the price again', 1200, [quote, user('No'), quote, user('Yes')], true],
    ['a price that can be read in two ways', 1.2, [reply('It is $1.200.'), user('Yes')], false],
    ['no quote', 1200, [user('Yes, charge 1200')], false],
  ])('after %s, a charge of %d passes only if the user agreed to it', async (_, amount, evidence, isConfirmed) => {
    expect(await passes(confirmed({ amount: 'amount' }), { amount }, ...evidence)).toBe(isConfirmed);
  });

  test('payments are added up, in the unit of the field, and in the language of the users', async () => {
    const guard = confirmed({ amount: 'payments.cents', scale: 100, isYes: (answer) => answer === '好' });
    expect(
      await passes(guard, { payments: [{ cents: 20_000 }, { cents: 40_000 }] }, reply('一共600元'), user('好')),
    ).toBe(true);
  });
});
