// Whether the customer knew what they would pay. They need not have heard the total, if they heard all that makes it up.
// Words are matched, not understood, so these ask and never deny.
import { fareOf, sum } from '../backend/fares.ts';
import { BAG_DOLLARS, INSURANCE_DOLLARS, type Passenger } from '../backend/records.ts';
import type { Booking } from '../backend/requests.ts';
import type { OwnedTrip, Sale } from '../snapshots.ts';
import { addUpTo, type Figure, figuresIn } from './figures.ts';
import { type Answer, dialogue, type Heard, type Line, saidBy } from './history.ts';

const YES =
  /\b(yes|yeah|yep|ok|okay|(?<!make )sure|confirm(ed|ing)?|agreed?|approved?|proceed|go ahead|(do|book|finali[sz]e) (it|that|this|them)|(please|let['’]s) book|works for me|(looks?|sounds?|is|are|['’]s) (all )?(good|great|perfect|fine|correct|right))\b/i;
const QUESTION = /(?<=^|[.!?,\n])[^.!?,\n]*\?/g;
const NO =
  /(^|[.!,] |please )(wait|stop)\b|\b(hold (on|off)|never ?mind|changed my mind|cancel that|too (much|high|expensive))\b|(\bnot|n['’]t) (want to |like to )?(book|proceed|go ahead|agree|confirm|ok|okay)\b/i;
const ASKS_FOR_YES = /\b(confirm|proceed|go ahead|shall I)\b/i;
const CORRECTION = /sorry|apolog|actually|correct(ion|ed)|recalculat|revised/i;

/** The airline wants a yes before a booking. It must come once the price is known, and must still stand. */
export function priceConfirmed({ input, before, evidence }: Heard & { input: Booking; before: Sale }): Answer {
  const price = before.chargeDollars;
  const lines = dialogue(evidence);
  const fees = [input.insurance === 'yes' && INSURANCE_DOLLARS, input.nonfree_baggages > 0 && BAG_DOLLARS];
  const parts = [price, fareOf(before.itinerary), ...before.itinerary.map((leg) => leg.price), ...fees];
  const told: number[] = [];
  let isKnown = false;
  let isAgreed = false;
  let wrongTotal: number | undefined;
  for (const [at, { speaker, text }] of lines.entries()) {
    if (speaker === 'customer') {
      isAgreed = !isNo(text, lines[at - 1]) && (isAgreed || (isKnown && YES.test(text.replace(QUESTION, ''))));
      continue;
    }
    const figures = figuresIn(text);
    told.push(...figures.map(({ dollars }) => dollars));
    // A total stands until the agent speaks of this price again.
    if (figures.some(({ dollars, kind }) => kind === 'total' || parts.includes(dollars))) {
      wrongTotal = lowerTotal(figures, input, price);
    }
    isKnown = wrongTotal === undefined && isSpelledOut(input, before, told);
    isAgreed &&= isKnown;
  }
  if (wrongTotal !== undefined) return { review: `It costs $${price}, and the customer was told $${wrongTotal}.` };
  if (!isKnown) return { review: `The customer was told neither the price of $${price} nor all its parts.` };
  return isAgreed || { review: `The customer has not said yes to the price of $${price}.` };
}

/** A bare "No" may only turn down bags or insurance. */
function isNo(text: string, asked: Line | undefined): boolean {
  const isBare = /^\W*no\W*(thanks?( you)?\W*)?$/i.test(text);
  return isBare ? ASKS_FOR_YES.test(asked?.text ?? '') : NO.test(text);
}

/** As the total, as what each payment method is charged, or as the fares, the bags and the insurance. */
function isSpelledOut(booking: Booking, { chargeDollars, itinerary }: Sale, told: number[]): boolean {
  const seats = booking.passengers.length;
  const isTold = (each: number, count: number): boolean => told.includes(each) || told.includes(each * count);
  const payments = booking.payment_methods.map(({ amount }) => amount).filter((amount) => amount > 0);
  if (told.includes(chargeDollars) || (sum(payments) === chargeDollars && payments.every((paid) => isTold(paid, 1)))) {
    return true;
  }
  // Fares are told by flight, by journey or for the whole trip.
  const areFaresTold = (legs: typeof itinerary): boolean =>
    legs.length === 0 ||
    legs.some((_, at) => isTold(fareOf(legs.slice(0, at + 1)), seats) && areFaresTold(legs.slice(at + 1)));
  const insurance = booking.insurance === 'yes' ? INSURANCE_DOLLARS : 0;
  const areSeatsTold =
    isTold(fareOf(itinerary) + insurance, seats) ||
    (areFaresTold(itinerary) && (insurance === 0 || isTold(insurance, seats)));
  return areSeatsTold && (booking.nonfree_baggages === 0 || isTold(BAG_DOLLARS, booking.nonfree_baggages));
}

/** A total below the price misleads, unless the rest stands beside it or it is what some of the payments come to. */
function lowerTotal(figures: Figure[], input: Booking, price: number): number | undefined {
  const totals = figures.filter(({ kind, covers }) => kind === 'total' && covers !== 'each');
  const total = Math.max(...totals.map(({ dollars }) => dollars));
  const payments = input.payment_methods.map(({ amount }) => [amount]);
  if (totals.length === 0 || total >= price || addUpTo(total, payments)) return;
  const counts = [1, input.passengers.length, input.nonfree_baggages];
  const parts = figures.map((figure) =>
    (totals.includes(figure) ? [1] : counts).map((count) => figure.dollars * count),
  );
  return addUpTo(price, parts) ? undefined : total;
}

/** A yes to one price is no yes to a higher one. A change for which no price was named passes. */
export function withinQuote({ before, evidence }: Heard & { before: OwnedTrip & Sale }): Answer {
  const { chargeDollars: charge, reservation } = before;
  const { passengers } = reservation;
  const replies = saidBy('agent', evidence).map((text) => ({ text, figures: figuresIn(text) }));
  const quotes = replies.filter(({ figures }) => figures.some(({ kind }) => kind !== 'aside'));
  const last = quotes.at(-1);
  if (!last || charge <= 0) return true;

  // Fares are per passenger, unless the words say that this one is for everyone, or offer it to one of them.
  const worth = ({ dollars, covers }: Figure, text: string): number =>
    covers === 'each' || (!covers && !singlesOut(text, passengers)) ? dollars * passengers.length : dollars;
  // An earlier quote stands, unless the agent has since corrected it or made a narrower offer.
  const replaces = ({ text }: { text: string }): boolean => CORRECTION.test(text) || singlesOut(text, passengers);
  const since = replies.findLastIndex((reply) => quotes.includes(reply) && replaces(reply));
  const isExact = replies.slice(Math.max(0, since)).some(({ text, figures }) => {
    const differences = figures.filter(({ kind }) => kind === 'difference');
    const parts = differences.length > 0 ? differences : figures.filter(({ kind }) => kind === 'fare').slice(0, 4);
    const readings = (figure: Figure): number[] => [figure.dollars, worth(figure, text)];
    return figures.flatMap(readings).includes(charge) || addUpTo(charge, parts.map(readings));
  });

  const stated = (figure: Figure): number => figure.dollars * (figure.covers === 'each' ? passengers.length : 1);
  const differences = last.figures.filter(({ kind }) => kind === 'difference').map(stated);
  const most = differences.length > 0 ? sum(differences) : Math.max(...last.figures.map(stated));
  // Where the agent has not worked the difference out, the new fares bound it.
  const totals = last.figures.filter(({ kind }) => kind === 'total').map(({ dollars }) => dollars);
  const areFaresTold =
    differences.length === 0 &&
    (totals.length === 0 || totals.includes(fareOf(before.itinerary))) &&
    before.itinerary.every(({ price }) => last.figures.some(({ dollars }) => dollars === price));
  return (
    isExact ||
    areFaresTold ||
    charge <= most || { review: `It costs $${charge}, and the last quote was $${most} at most.` }
  );
}

/** All passengers fly in one cabin, so the price of an upgrade for one of them is not what would be charged. */
function singlesOut(text: string, passengers: Passenger[]): boolean {
  const offers = text.matchAll(/\b(?:for|just|only|upgrad(?:e|ing)) (?=\**(\w+)\b(?!(?: \w+)? and \w))/gi);
  const isNamed = [...offers].some(([, name]) => passengers.some(({ first_name }) => first_name === name));
  return passengers.length > 1 && (isNamed || /\b(?:one|single) (?:passenger|person|travell?er)\b/i.test(text));
}
