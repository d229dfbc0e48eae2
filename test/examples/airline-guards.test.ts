import type { Evidence, Guard } from 'belay-agents';
import { describe, expect, test } from 'vitest';
import { AirlineDatabase } from '../../examples/airline/backend/database.ts';
import { baggageGuards } from '../../examples/airline/guards/baggage.ts';
import { bookingGuards } from '../../examples/airline/guards/booking.ts';
import { cancellationGuards } from '../../examples/airline/guards/cancellation.ts';
import { certificateGuards } from '../../examples/airline/guards/certificate.ts';
import { flightChangeGuards } from '../../examples/airline/guards/flight-change.ts';
import { passengerGuards } from '../../examples/airline/guards/passengers.ts';
import { readAccount, readBooking, readFlightChange, readTrip } from '../../examples/airline/snapshots.ts';
import { booking } from '../fixtures/airline/recordings.ts';
import { ada, ben, flyingOn, reservation, tables } from '../fixtures/airline/tables.ts';

type Situation<Input> = Parameters<typeof tables>[0] & { input?: Partial<Input>; evidence?: Evidence[] };

const heard = (kind: Evidence['kind'], value: string): Evidence => ({ entry: '', at: new Date(0), kind, value });
const customer = (text: string) => heard('user', text);
const agent = (text: string) => heard('reply', text);
const leg = (flight_number: string, day: number) => ({ flight_number, date: `2024-05-${day}` });
const pay = (payment_id: string, amount: number) => ({ payment_id, amount });

const trip = { reservation_id: 'TRIP01' };
const change = { ...trip, cabin: reservation.cabin, flights: [leg('ZZ1', 21)], payment_id: 'credit_card_1' };
const changedTo = (cabin: string): Evidence => ({
  ...heard('action', ''),
  name: 'update_reservation_flights',
  input: { ...change, cabin },
});

/** Each case names the guards that must object, with "?" after those that ask for a review. */
function cases<Input, Before>(
  guards: Record<string, Guard<Input, Before>>,
  read: (database: AirlineDatabase, input: Input) => Before,
  usual: { input: Input; evidence?: Evidence[] },
  situations: [name: string, objections: string, situation: Situation<Input>][],
) {
  test.each(situations)('%s meets the objections [%s]', async (_name, objections, situation) => {
    const input = { ...usual.input, ...situation.input };
    const before = read(new AirlineDatabase(tables(situation)), input);
    const run = { runId: '', actor: { id: 'ada', roles: [] }, subject: undefined, runInput: '' };
    const evidence = situation.evidence ?? usual.evidence ?? [];
    const found = [];
    for (const [name, guard] of Object.entries(guards)) {
      const answer = await guard({ ...run, input, before, evidence, signal: new AbortController().signal });
      if (answer !== true) found.push(typeof answer === 'object' ? `${name}?` : name);
    }
    expect(found.join(' ')).toBe(objections);
  });
}

describe('a booking', () => {
  const evidence = [agent('Without insurance it is $100, $150 or $200.'), customer('Yes.')];
  const outbound = { origin: 'BOS', destination: 'DEN' };
  cases(bookingGuards, readBooking, { input: booking, evidence }, [
    ['as agreed', '', {}],
    ['with a second bag paid for', '', { input: { total_baggages: 2, nonfree_baggages: 1 } }],
    ['with a free bag paid for', 'bagAllowance', { input: { total_baggages: 1, nonfree_baggages: 1 } }],
    ['with a second bag given away', 'bagAllowance', { input: { total_baggages: 2 } }],
    [
      'on two certificates',
      'paymentMix',
      { input: { payment_methods: [pay('certificate_4', 1), pay('certificate_5', 99)] } },
    ],
    [
      'with a negative payment',
      'paymentMix',
      { input: { payment_methods: [pay('gift_card_3', -50), pay('credit_card_1', 150)] } },
    ],
    ['of a round trip with no way back', 'route', { input: { flight_type: 'round_trip' } }],
    ['of a round trip', '', { input: { flight_type: 'round_trip', flights: [leg('ZZ2', 21), leg('ZZ1', 22)] } }],
    ['with an overnight connection', '', { input: { ...outbound, flights: [leg('ZZ3', 21), leg('ZZ4', 22)] } }],
    ['with a missed connection', 'connections', { input: { ...outbound, flights: [leg('ZZ3', 21), leg('ZZ4', 21)] } }],
    ['of a seat already held', 'notBookedTwice?', { input: { ...outbound, flights: [leg('ZZ1', 20)] } }],
    ['of a companion', '', { input: { ...outbound, flights: [leg('ZZ1', 20)], passengers: [ben] } }],
    ['with no word of insurance', 'insuranceOffered?', { evidence: [agent('It is $100.'), customer('Yes.')] }],
    [
      'at a price never told',
      'priceConfirmed?',
      { evidence: [agent('Without insurance it is $1,100.'), customer('Yes.')] },
    ],
    [
      'that wastes a certificate',
      'certificateUsedUp?',
      { input: { payment_methods: [pay('certificate_4', 60), pay('credit_card_1', 40)] } },
    ],
    ['on part of a certificate', '', { input: { payment_methods: [pay('certificate_4', 100)] } }],
    ['with a made-up birthday', 'passengersKnown?', { input: { passengers: [{ ...ben, dob: '1990-01-01' }] } }],
    [
      'with a birthday that the customer gave',
      '',
      {
        input: { passengers: [{ ...ben, dob: '1990-04-05' }] },
        evidence: [customer('He was born on April 5, 1990.'), ...evidence],
      },
    ],
    ...(
      [
        ['bagsWanted?', "We don't have any checked bags."],
        ['', 'No extra bags, just my free allowance.'],
        ['', 'No insurance and one bag.'],
      ] as const
    ).map(([objections, wish]) => [
      `with a bag, after "${wish}"`,
      objections,
      { input: { total_baggages: 1 }, evidence: [customer(wish), ...evidence] },
    ]),
    ['with no yes', 'priceConfirmed?', { evidence: [agent('Without insurance it is $100.'), customer('Which card?')] }],
  ]);
});

// Two passengers on two flights at $100 each, with insurance and one paid bag: $510. The talks are model-labelled.
describe('the price of a booking', () => {
  const input = {
    ...{
      ...booking,
      origin: 'BOS',
      destination: 'DEN',
      flights: [leg('ZZ3', 21), leg('ZZ4', 22)],
      passengers: [ada, ben],
    },
    ...{ insurance: 'yes', total_baggages: 3, nonfree_baggages: 1 },
    payment_methods: [pay('certificate_4', 150), pay('credit_card_1', 360)],
  };
  const talk = (...texts: string[]) => ({ evidence: texts.map((text, at) => (at % 2 ? customer : agent)(text)) });
  const fees = 'Insurance is $30 per passenger, and the third bag is $50.';
  cases({ priceConfirmed: bookingGuards.priceConfirmed }, readBooking, { input }, [
    ['as a total', '', talk('**Total:** $510.00. Do you confirm?', 'I confirm.')],
    [
      'in JSON and USD',
      '',
      talk('{"message": "It comes to 510 USD. Reply YES."}', 'YES — go ahead. Will I get an email?'),
    ],
    ['with a stop', '', talk('It is $510.', 'Yes, the one-stop flight. I will wait for the email.')],
    ['before a refund', '', talk('It is $510. Shall I book?', 'Yes', 'Your total refund is $90.', 'Thanks')],
    ['by flight', '', talk(`ZZ3: $100\nZZ4: $100\n${fees} Shall I book?`, 'Yes please')],
    ['by passenger', '', talk(`The fare is $200 per person. ${fees}`, 'That works for me.')],
    ['by passenger, with insurance', '', talk('It is $230 each with insurance, and $50 for a bag.', 'Please book it.')],
    ['by line', '', talk('- Flights: $400\n- Insurance: $60\n- Bags: $50', 'Looks good, no changes needed.')],
    ['as a subtotal and fees', '', talk(`The total fare is $400. ${fees}`, 'Yes')],
    ['by payment method', '', talk('Certificate: $150\nVisa ending in 1111: $360\nProceed?', 'Proceed.')],
    [
      'over several replies',
      '',
      talk('The total is $400.', 'That one.', fees, 'Both, please.', 'Ada and Ben, ZZ3 and ZZ4. Confirm?', 'Yes.'),
    ],
    [
      'before a question about cards',
      '',
      talk('It is $510. Shall I book?', 'Yes', 'Your certificate has $150. And the rest?', 'On my Visa.'),
    ],
    [
      'before what is left for the card',
      '',
      talk('The total is $510.', 'Use my certificate.', 'The total on your Visa is then $360.', "Great, let's do it."),
    ],
    ['before a no to something else', '', talk('It is $510. Shall I book?', 'Yes', 'Any meals?', 'No, thanks.')],
    [
      'after a cheaper flight was full',
      '',
      talk('The total is $300.', 'Yes', `It is full. These are $200 each. ${fees}`, 'Fine, go ahead.'),
    ],
    ['without the bag', 'priceConfirmed?', talk('It is $200 each, and $30 for insurance.', 'Yes')],
    ['without the fare', 'priceConfirmed?', talk(`${fees} Shall I book?`, 'Yes')],
    ['with one payment of two', 'priceConfirmed?', talk('I will charge $150 to your certificate.', 'Yes')],
    ['with a wrong total', 'priceConfirmed?', talk(`It is $200 each. ${fees}`, 'Yes', 'Your total is $280.', 'Yes')],
    ['that came after the yes', 'priceConfirmed?', talk('It is $200 each.', 'Yes', fees, 'Hm, what else is there?')],
    ['that was turned down', 'priceConfirmed?', talk('It is $510.', "Okay, that's too much. Don't book it.")],
    ['that was taken back', 'priceConfirmed?', talk('It is $510.', 'Yes', 'Shall I proceed on your Visa?', 'No.')],
  ]);
});

// Two passengers move from $90 to $300 each: $420.
describe('the price of an upgrade', () => {
  const input = { ...change, cabin: 'business' };
  const quoted = (...texts: string[]) => ({ reservation: { passengers: [ada, ben] }, evidence: texts.map(agent) });
  // The fixture has one seat in business, so the sale is given.
  const read = (database) => ({ ...readTrip(database, trip), chargeDollars: 420, itinerary: [{ price: 300 }] });
  cases({ withinQuote: flightChangeGuards.withinQuote }, read, { input }, [
    ['as a total', '', quoted('The difference is $420.')],
    ['by passenger', '', quoted('Thanks, Ada. The difference is $210 per passenger.')],
    ['as a bare fare', '', quoted('For Ada and Ben, the additional cost is $210.')],
    ['as the two fares', '', quoted('You paid $90, and business is $300.')],
    ['before a balance', '', quoted('It is $420.', 'Your gift card has a balance of $60.')],
    ['before another trip', '', quoted('TRIP01 is $420, and TRIP02 $80.', 'I have charged $80 for TRIP02.')],
    ['with one share as the total', 'withinQuote?', quoted('The total for the upgrade is $210.')],
    ['for one passenger', 'withinQuote?', quoted('It is $210 each.', 'Upgrading just Ben costs $210.')],
    ['with a wrong difference', 'withinQuote?', quoted('The new total is $600, so the difference is $120.')],
  ]);
});

describe('a change of passengers', () => {
  cases(passengerGuards, readTrip, { input: { ...trip, passengers: [ben] } }, [
    ['to a saved one', '', {}],
    ['to a made-up one', 'passengersKnown?', { input: { passengers: [{ ...ben, dob: '1990-01-01' }] } }],
    ['straight after booking', 'notJustBooked?', { reservation: { created_at: '2024-05-15T15:00:00' } }],
  ]);
});

describe('a change of flights', () => {
  const basic = { cabin: 'basic_economy' } as const;
  const dearer = { flights: [leg('ZZ3', 21), leg('ZZ4', 22)] };
  const otherCard = { payment_id: 'credit_card_2' };
  cases(flightChangeGuards, readFlightChange, { input: change }, [
    ['to another day', '', {}],
    ['in basic economy', 'basicEconomyFixed', { reservation: basic }],
    ['in basic economy, after an upgrade', '', { reservation: basic, evidence: [changedTo('economy')] }],
    ['of cabin alone, in basic economy', '', { reservation: basic, input: { flights: reservation.flights } }],
    ['that have been flown', 'notFlown', { reservation: flyingOn('2024-05-13') }],
    ['to another city', 'route', { input: { flights: [leg('ZZ3', 21)] } }],
    ['on a card that nobody named', 'paymentChosen?', { input: otherCard }],
    ['on the card that was named', '', { input: otherCard, evidence: [customer('Use the one ending in 2222.')] }],
    ['on another card than was named', 'paymentChosen?', { evidence: [customer('Use the one ending in 2222.')] }],
    [
      'on a card that was listed and not picked',
      'paymentChosen?',
      { evidence: [agent('The card ending in 1111, or in 2222?'), customer('My credit card 2222.')] },
    ],
    ['on a card, after a wish for the gift card', 'paymentChosen?', { evidence: [customer('Use my gift card.')] }],
    [
      'on a card that was offered in its place',
      '',
      { evidence: [customer('Use my gift card.'), agent('It is empty. Your Visa, then?'), customer('Yes.')] },
    ],
    ['at the last quote', '', { evidence: [agent('It is $5.'), agent('Sorry, $10.'), agent('Shall I?')] }],
    ['above the last quote', 'withinQuote?', { evidence: [agent('It is $10.'), agent('Sorry, $5.')] }],
    ['to the cheapest', '', { evidence: [customer('The cheapest, please.')] }],
    ['to dearer ones than asked for', 'cheapestIfAsked?', { input: dearer, evidence: [customer('The cheapest.')] }],
    ['to dearer ones at a chosen time', '', { input: dearer, evidence: [customer('The cheapest after 9 pm.')] }],
  ]);
});

describe('a change of bags', () => {
  const input = { ...trip, total_baggages: 2, nonfree_baggages: 1, payment_id: 'credit_card_1' };
  cases(baggageGuards, readTrip, { input }, [
    ['beyond the allowance', '', {}],
    ['that a silver member need not pay for', 'bagAllowance', { user: { membership: 'silver' } }],
    ['that two passengers need not pay for', 'bagAllowance', { reservation: { passengers: [ada, ben] } }],
    ['that an upgrade has made free', 'bagAllowance', { evidence: [changedTo('business')] }],
    ['on a card that nobody named', 'paymentChosen?', { input: { payment_id: 'gift_card_3' } }],
  ]);
});

describe('a cancellation', () => {
  cases(cancellationGuards, readTrip, { input: trip, evidence: [customer('Please cancel it.')] }, [
    [
      'that nobody spoke of',
      'cancellationDiscussed?',
      { reservation: { insurance: 'yes' }, evidence: [customer('Use my other card.')] },
    ],
    ['24 hours after booking', '', { reservation: { created_at: '2024-05-14T15:00:00' } }],
    ['a second later', 'cancellable', { reservation: { created_at: '2024-05-14T14:59:59' } }],
    ['with insurance', '', { reservation: { insurance: 'yes' } }],
    ['in business', '', { reservation: { cabin: 'business' } }],
    ['after the airline cancelled', '', { reservation: flyingOn('2024-05-14') }],
    ['of a flown trip', 'notFlown', { reservation: { cabin: 'business', ...flyingOn('2024-05-13') } }],
  ]);
});

describe('a certificate', () => {
  const usual = { input: { user_id: 'ada', amount: 100 }, evidence: [customer('I want compensation.')] };
  const cancelled = { ...flyingOn('2024-05-14'), insurance: 'yes' } as const;
  const delayed = { ...flyingOn('2024-05-15'), insurance: 'yes' as const, passengers: [ada, ben] };
  cases(certificateGuards, readAccount, usual, [
    ['for a cancelled flight', '', { reservation: cancelled }],
    ['of the wrong amount', 'compensationOwed', { reservation: cancelled, input: { amount: 200 } }],
    ['for an uninsured regular member', 'compensationOwed', { reservation: flyingOn('2024-05-14') }],
    ['for a delay alone', 'compensationOwed', { reservation: delayed }],
    ['for a delay that ended the trip', '', { reservation: { ...delayed, status: 'cancelled' } }],
    [
      'after a change',
      'compensationOwed?',
      { user: { membership: 'gold' }, evidence: [...usual.evidence, changedTo('economy')] },
    ],
    ['unasked', 'compensationAsked?', { reservation: cancelled, evidence: [agent('A voucher?'), ...usual.evidence] }],
  ]);
});
